// A thread gives each run of one word its root as its parent, and the workgroup counts the roots.

fn run(group: Index, thread: u32) {
    let word = u32(group) * THREADS + thread;
    var roots = 0u;
    if word < args.words {
        let runs = countOneBits(starts(peek(cell(PIXELS, word))));
        for (var place = 0u; place < runs; place++) {
            let number = 32 * word + place;
            let root = root_of(number);
            atomicMin(&scratch[parent_of(number)], root);
            roots |= u32(root == number) << place;
        }
    }
    let earlier = sum_before(countOneBits(roots), thread);
    if word < args.words {
        poke(cell(ROOTS, word), roots);
        poke(cell(EARLIER, word), earlier);
    }
    if thread == THREADS - 1 { poke(total_of(u32(group)), earlier + countOneBits(roots)); }
}
