// Adds the elements of each row to its `args.bins` counts in the scratch. With SHARED, a workgroup counts among itself first.
//
// Prelude: tally.wgsl; the port `load_edge`; the outer edges `args.low` and `args.high`; and `args.scale`, `args.shift`
// and `args.margin`, by which a value's bin is guessed and then sought. With a scale of zero there is no guess.

// The row's first count.
alias Rule = Index;

fn note(value: T, first: Rule) {
    if wl_isnan_T(value) || value < args.low || value > args.high { return; }
    let guess = fma(value, args.scale, args.shift);
    var least = select(min(u32(max(guess - args.margin, 0)), args.bins - 1), 0u, args.scale == 0);
    var most = select(min(u32(max(guess + args.margin, 0)), args.bins - 1), args.bins - 1, args.scale == 0);
    while least < most {
        let middle = (least + most + 1) / 2;
        if value >= load_edge(Index(middle))[0] { least = middle; } else { most = middle - 1; }
    }
    if SHARED != 0 { count(least); } else { atomicAdd(&scratch[first + Index(least)], 1u); }
}

fn run(group: Index, thread: u32) {
    let first = group / args.parts * Index(args.bins);
    tally(group, thread, first);
    for (var bin = thread; bin < args.bins * SHARED; bin += THREADS) {
        let found = atomicLoad(&tallies[bin]);
        if found > 0 { atomicAdd(&scratch[first + Index(bin)], found); }
    }
}
