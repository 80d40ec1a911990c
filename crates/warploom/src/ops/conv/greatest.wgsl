// A maximum for direct.wgsl.

fn weights(down: u32, across: u32, channel: Index) -> array<T, LANES> { return array<T, LANES>(); }

fn fold(greatest: T, value: T, weight: T) -> T { return wl_max_T(greatest, value); }

fn finish(greatest: array<T, LANES>, window: vec2<u32>) -> array<T, LANES> { return greatest; }
