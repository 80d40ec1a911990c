// Folds keys into the greatest. If it LIFTS, a weight is first added to its pixel.

const IS_UNWEIGHTED = LIFTS == 0;

fn nothing() -> T { return wl_lowest_T(); }

// Integers saturate.
fn lifted(pixel: Pixel, weight: Pixel) -> Pixel {
    let within = clamp(pixel, Pixel(wl_lowest_T()) - min(weight, 0), Pixel(wl_highest_T()) - max(weight, 0));
    return select(pixel, within, FRACTION == 0) + weight;
}

fn fold(greatest: T, key: T, weight: Pixel) -> T {
    if LIFTS == 1 { return max(greatest, enter(lifted(leave(key), weight))); }
    return max(greatest, key);
}
