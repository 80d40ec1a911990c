// A mean for direct.wgsl. Prelude: `args.counts_padding`.

fn weights(down: u32, across: u32, channel: Index) -> array<T, LANES> { return array<T, LANES>(); }

fn fold(sum: T, value: T, weight: T) -> T { return sum + value; }

fn finish(sums: array<T, LANES>, window: vec2<u32>) -> array<T, LANES> {
    // From the start of the padding.
    let before = vec2(args.before_y, args.before_x);
    let start = window * vec2(args.stride_y, args.stride_x);
    let end = before + vec2(args.size_y, args.size_x) + before * args.counts_padding;
    let counts = min(start + vec2(args.taps_y, args.taps_x), end) - max(start, before * (1 - args.counts_padding));
    var means: array<T, LANES>;
    for (var lane = 0u; lane < LANES; lane++) { means[lane] = sums[lane] / (T(counts.x) * T(counts.y)); }
    return means;
}
