// Along the middle axis of [outer, size, inner]: the least of `cost(site) + (spacing * (row - site))^2` over all sites. The
// best site never moves back as the row moves on. So it is found for every `args.stride`th row, between the sites of the
// rows that a coarser launch has done, and searched for outwards until the distance alone costs more. A thread owns one
// row of one line. The scratch holds the site of every RADIXth row, and the last launch stores the costs.
//
// Prelude: the port `load`, of costs or, if it is the FIRST, of flags that are zero at a site; in the LAST launch, `store`;
// `args.threads`, `args.size`, `args.inner`, `args.rows` of this launch in a line, and `args.spacing`.

const FAR = 1e37;

struct Best {
    cost: T,
    site: u32,
}

fn squared(row: u32, site: u32) -> T {
    let distance = args.spacing * T(i32(row) - i32(site));
    return distance * distance;
}

fn offer(best: Best, row: u32, site: u32, loaded: T) -> Best {
    let cost = loaded * select(T(1), FAR, FIRST == 1) + squared(row, site);
    return Best(min(cost, best.cost), select(best.site, site, cost < best.cost));
}

fn run(group: Index, thread: u32) {
    let own = group * THREADS + Index(thread);
    if own >= args.threads { return; }
    let column = own % args.inner;
    let outer = own / args.inner / Index(args.rows);
    let number = u32(own / args.inner % Index(args.rows));
    let row = number * args.stride;
    let line = outer * Index(args.size) * args.inner + column;
    let notes = outer * Index((args.size + RADIX - 1) / RADIX) * args.inner + column;

    var low = 0u;
    var high = args.size - 1;
    if args.rows > RADIX {
        if LAST == 0 && number % RADIX == 0 { return; }
        let earlier = number / RADIX * args.stride;
        let before = scratch[notes + Index(earlier) * args.inner];
        if number / RADIX * RADIX + RADIX < args.rows { high = scratch[notes + Index(earlier + args.stride) * args.inner]; }
        // Rounding may turn a near tie about.
        low = min(before, high);
        high = max(before, high);
    }

    var up = clamp(row, low, high);
    var down = up;
    var best = offer(Best(FAR, up), row, up, load(line + Index(up) * args.inner)[0]);
    while (up > low && squared(row, up - 1) < best.cost) || (down < high && squared(row, down + 1) < best.cost) {
        var sites: array<u32, 2 * STEPS>;
        var costs: array<T, 2 * STEPS>;
        for (var turn = 0u; turn < STEPS; turn++) {
            up = max(up, low + 1) - 1;
            down = min(down + 1, high);
            sites[2 * turn] = up;
            sites[2 * turn + 1] = down;
        }
        for (var at = 0u; at < 2 * STEPS; at++) { costs[at] = load(line + Index(sites[at]) * args.inner)[0]; }
        for (var at = 0u; at < 2 * STEPS; at++) { best = offer(best, row, sites[at], costs[at]); }
    }
    finish(own, notes + Index(row / RADIX) * args.inner, best);
}
