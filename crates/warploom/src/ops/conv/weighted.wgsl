// A depthwise convolution for direct.wgsl. Prelude: the port `load_weights`, over [rows, columns, channels].

fn weights(down: u32, across: u32, channel: Index) -> array<T, LANES> {
    return load_weights(Index(down * args.taps_x + across) * args.channels + channel);
}

fn fold(sum: T, value: T, weight: T) -> T { return sum + value * weight; }

fn finish(sums: array<T, LANES>, window: vec2<u32>) -> array<T, LANES> { return sums; }
