// A thread packs one word, and makes each of its runs a root.
//
// Prelude: the port `load`, of LANES that divide `args.width`.

fn run(group: Index, thread: u32) {
    let word = u32(group) * THREADS + thread;
    if word >= args.words { return; }
    let first = word % args.row_words * 32;
    let row = Index(word / args.row_words) * Index(args.width);
    var pixels = 0u;
    for (var bit = 0u; bit < 32; bit += LANES) {
        let flags = load(row + Index(min(first + bit, args.width - LANES)));
        for (var lane = 0u; lane < LANES; lane++) { pixels |= flags[lane] << (bit + lane); }
    }
    pixels &= 0xffffffffu >> (32 - min(args.width - first, 32));
    poke(cell(PIXELS, word), pixels);
    for (var number = 32 * word; number < 32 * word + countOneBits(starts(pixels)); number++) {
        poke(parent_of(number), number);
    }
}
