// A thread replaces the root of each run of one word by that root's place among all roots, counted from one.

fn run(group: Index, thread: u32) {
    let word = u32(group) * THREADS + thread;
    if word >= args.words { return; }
    let end = 32 * word + countOneBits(starts(peek(cell(PIXELS, word))));
    for (var number = 32 * word; number < end; number++) {
        let root = peek(parent_of(number));
        let within_word = countOneBits(peek(cell(ROOTS, root / 32)) << (31 - root % 32));
        poke(parent_of(number), peek(total_of(root / 32 / THREADS)) + peek(cell(EARLIER, root / 32)) + within_word);
    }
}
