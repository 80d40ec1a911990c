// Writes [outer, length, inner] into [outer, size, inner], from a start along the middle axis that
// is in device memory. A thread owns LANES neighbouring values. A start out of range sets
// `scratch[0]`, and nothing is written from it.
//
// Prelude: `Position`, the type of the start; the ports `load`, `start` (one lane) and `store`;
// `args.count`, `args.size`, `args.length`; `args.each`, the values that share a start; and `args.inner`,
// a multiple of LANES.

fn run(group: Index, thread: u32) {
    let at = (group * THREADS + Index(thread)) * LANES;
    if at >= args.count { return; }
    var first = start(at / args.each)[0];
    first += select(Position(0), Position(args.size), first < 0);
    if first < 0 || first > Position(args.size - args.length) {
        scratch[0] = 1;
        return;
    }
    let window = args.length * args.inner;
    store((at / window * args.size + Index(first)) * args.inner + at % window, load(at));
}
