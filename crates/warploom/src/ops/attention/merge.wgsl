// Joins the splits of the keys, always in the same order. A thread owns LANES columns of one row, and loads AT_ONCE
// splits at a time. tile.wgsl tells what a split holds.
//
// Prelude: the ports `load`, over [splits, rows, depth + 2 * LANES], and `store`; `args.rows`, `args.depth` and
// `args.splits`.

fn run(group: Index, thread: u32) {
    const AT_ONCE = 8;
    let at = (group * THREADS + Index(thread)) * LANES;
    if at >= args.rows * args.depth { return; }
    let row = at / args.depth;
    let nothing = wl_settled_T(wl_lowest_T());
    var greatest = nothing;
    var total = T(0);
    var sums: array<T, LANES>;
    for (var first = Index(0); first < args.splits; first += AT_ONCE) {
        var parts: array<array<T, LANES>, AT_ONCE>;
        var tallies: array<vec2<T>, AT_ONCE>;
        let before = greatest;
        for (var i = 0u; i < AT_ONCE; i++) {
            let start = (min(first + Index(i), args.splits - 1) * args.rows + row) * (args.depth + 2 * LANES);
            parts[i] = load(start + at % args.depth);
            let own = load(start + args.depth)[0];
            tallies[i] = vec2(select(nothing, own, first + Index(i) < args.splits), load(start + args.depth + LANES)[0]);
            greatest = max(greatest, own);
        }
        let centre = select(T(0), greatest, wl_isfinite_T(greatest));
        let factor = wl_rough_exp_T(wl_settled_T(before - centre));
        total *= factor;
        for (var lane = 0u; lane < LANES; lane++) { sums[lane] *= factor; }
        for (var i = 0u; i < AT_ONCE; i++) {
            let weight = wl_rough_exp_T(wl_settled_T(tallies[i].x - centre));
            total += weight * tallies[i].y;
            for (var lane = 0u; lane < LANES; lane++) { sums[lane] += weight * parts[i][lane]; }
        }
    }
    let factor = select(wl_divide_T(1, total), T(0), wl_iszero_T(total));
    for (var lane = 0u; lane < LANES; lane++) { sums[lane] *= factor; }
    store(at, sums);
}
