// Folds keys into the greatest. If it LIFTS, a weight is first added to its pixel.

const IS_UNWEIGHTED = LIFTS == 0;

fn nothing() -> T { return wl_lowest_T(); }

fn fold(greatest: T, key: T, weight: Pixel) -> T {
    if LIFTS == 1 { return max(greatest, enter(leave(key) + weight)); }
    return max(greatest, key);
}
