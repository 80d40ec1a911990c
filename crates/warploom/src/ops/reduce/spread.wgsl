// The mean and the centred squares of one variable, by Welford's update and Chan's merge.
//
// Values are held in units of a power of two near the largest seen, so that no square overflows or
// vanishes. The mean is held apart from a pivot, the first value, so that an offset costs no digits.

struct Spread {
    exponent: i32,
    pivot: T,
    mean: T,
    squares: T,
}

// Both a unit and its reciprocal stay normal.
const EXTREME = wl_max_exponent_T - 7;

// How many binary places a value may be above the unit.
const HEADROOM = 16;

fn no_spread() -> Spread { return Spread(-EXTREME, 0, 0, 0); }

fn outgrows(spread: Spread, x: T) -> bool { return wl_exponent_T(x) > spread.exponent + HEADROOM; }

fn exponent_for(spread: Spread, x: T) -> i32 { return clamp(wl_exponent_T(x), spread.exponent, EXTREME); }

// What a value shrinks by in units of a greater power.
fn shrinkage(spread: Spread, exponent: i32) -> T {
    return wl_power_of_two_T(max(spread.exponent - exponent, -wl_max_exponent_T));
}

fn rescaled(spread: Spread, exponent: i32) -> Spread {
    let factor = shrinkage(spread, exponent);
    return Spread(exponent, spread.pivot * factor, spread.mean * factor, spread.squares * factor * factor);
}

// Takes in x as the last of `count` values. Returns its distance from the mean before and after.
fn absorb(spread: ptr<function, Spread>, x: T, count: T) -> vec2<T> {
    let scaled = x * wl_power_of_two_T(-spread.exponent);
    spread.pivot = select(spread.pivot, scaled, count == 1);
    let shifted = wl_settled_T(scaled - spread.pivot);
    let before = shifted - spread.mean;
    spread.mean = fma(before, wl_rough_reciprocal_T(count), spread.mean);
    let after = shifted - spread.mean;
    spread.squares = fma(before, after, spread.squares);
    return vec2(before, after);
}

// Merges `other`, which has `share` of the values. `weight` is the product of the two counts over
// their sum. Returns the distance between the two means.
fn unite(spread: ptr<function, Spread>, other: Spread, share: T, weight: T) -> T {
    let exponent = max(spread.exponent, other.exponent);
    let a = rescaled(*spread, exponent);
    let b = rescaled(other, exponent);
    let gap = wl_settled_T(b.pivot - a.pivot) + (b.mean - a.mean);
    *spread = Spread(exponent, a.pivot, fma(gap, share, a.mean), a.squares + b.squares + gap * gap * weight);
    return gap;
}
