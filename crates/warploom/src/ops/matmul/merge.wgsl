// Adds up the sums over each span of k, always in the same order.
//
// Prelude: the ports `load`, over [splits, count], and `store`; `args.count` and `args.splits`. If it
// MIRRORS, the matrices have `args.side` rows, and a sum in the upper triangle goes to the lower one too.

fn run(group: Index, thread: u32) {
    const AT_ONCE = 4;
    let at = (group * THREADS + Index(thread)) * LANES;
    let row = at / args.side % args.side;
    let column = at % args.side;
    if at >= args.count || (MIRRORS != 0 && column < row) { return; }
    var sums: array<T, LANES>;
    for (var first = Index(0); first < args.splits; first += AT_ONCE) {
        var parts: array<array<T, LANES>, AT_ONCE>;
        for (var i = 0u; i < AT_ONCE; i++) { parts[i] = load(min(first + Index(i), args.splits - 1) * args.count + at); }
        for (var i = 0u; i < AT_ONCE; i++) {
            for (var lane = 0u; lane < LANES; lane++) {
                sums[lane] += select(T(0), parts[i][lane], first + Index(i) < args.splits);
            }
        }
    }
    store(at, sums);
    if MIRRORS != 0 && column > row { store(at + (column - row) * (args.side - 1), sums); }
}
