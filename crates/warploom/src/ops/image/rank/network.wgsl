// Finds a rank by a network of minima and maxima, which a thread runs in its registers for a whole block.
//
// Prelude: `network`, which `network.rs` makes for the window.

fn pack_at(first: u32, plane: u32, row: u32, pack: u32) -> vec4<T> {
    return tile[first + (plane * TALL + row) * PITCH + pack];
}

fn unless_nan(ranked: T, greatest: T) -> T { return select(ranked, greatest, greatest == wl_highest_T()); }

fn run(group: Index, thread: u32) {
    let corner = corner_of(group);
    stage(corner - before(), thread);
    workgroupBarrier();
    for (var block = thread; block < BLOCKS + args.zero; block += THREADS) {
        store_block(corner, block, network(start_of(block)));
    }
}
