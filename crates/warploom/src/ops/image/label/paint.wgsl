// A thread stores the labels of LANES pixels.
//
// Prelude: the port `store`, of LANES that divide `args.width`; `args.count`.

fn run(group: Index, thread: u32) {
    let position = (group * THREADS + Index(thread)) * LANES;
    if position >= args.count { return; }
    let column = u32(position % Index(args.width));
    let word = u32(position / Index(args.width)) * args.row_words + column / 32;
    let pixels = peek(cell(PIXELS, word));
    var labels: array<i32, LANES>;
    for (var lane = 0u; lane < LANES; lane++) {
        let bit = column % 32 + lane;
        if ((pixels >> bit) & 1) == 1 { labels[lane] = i32(peek(parent_of(run_at(word, pixels, bit)))); }
    }
    store(position, labels);
}
