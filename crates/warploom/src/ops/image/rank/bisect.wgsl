// Finds a rank in any window. A thread takes one result at a time, and halves the range of keys that may have the rank,
// each time to the nearest key that the window really holds.
//
// Prelude: the port `footprint`, over the window, which matters if that is MASKED; `args.rank`.

struct Split {
    // How many keys are at most the pivot, and the greatest of them.
    count: u32,
    under: T,
    // The least of the others.
    over: T,
    least: T,
}

fn split(corner: vec4<i32>, row: u32, column: u32, pivot: T) -> Split {
    var found = Split(0, wl_lowest_T(), wl_highest_T(), wl_highest_T());
    var tap = Index(0);
    for (var a = 0u; a < extent()[0]; a++) {
        for (var b = 0u; b < extent()[1]; b++) {
            for (var y = 0u; y < extent()[2] + args.zero; y++) {
                for (var x = 0u; x < extent()[3]; x++) {
                    let key = pixel(corner, a, b, row + y, column + x);
                    let is_taken = MASKED == 0 || footprint(tap)[0] != 0;
                    let is_under = is_taken & (key <= pivot);
                    found.count += u32(is_under);
                    found.under = select(found.under, max(found.under, key), is_under);
                    found.over = select(found.over, min(found.over, key), is_taken & !is_under);
                    found.least = select(found.least, min(found.least, key), is_taken);
                    tap++;
                }
            }
        }
    }
    return found;
}

fn run(group: Index, thread: u32) {
    let corner = corner_of(group);
    stage_window(corner, thread);
    for (var own = thread; own < HEIGHT * TILE_WIDTH + args.zero; own += THREADS) {
        let place = moved(corner, own / TILE_WIDTH, own % TILE_WIDTH);
        if !is_result(place) { continue; }
        let whole = split(corner, own / TILE_WIDTH, own % TILE_WIDTH, wl_highest_T());
        var high = whole.under;
        var low = select(whole.least, high, FRACTION > 0 && high == wl_highest_T());
        while low < high {
            let halves = split(corner, own / TILE_WIDTH, own % TILE_WIDTH, (low & high) + ((low ^ high) >> 1));
            if halves.count > args.rank { high = halves.under; } else { low = halves.over; }
        }
        store(position_of(place), array(leave(low)));
    }
}
