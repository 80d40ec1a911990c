// Exponentials and logarithms, for either float type. The series have as many terms as it needs.

const wl_ln2 = 0.6931471805599453;

const wl_log2e = 1.4426950408889634;

// Taylor's series, for x within 0.35.
fn wl_small_expm1_T(x: T) -> T {
    var sum = T(1);
    for (var term = wl_terms_T; term > 1; term--) {
        sum = fma(x * (1 / T(term)), sum, 1);
    }
    return x * sum;
}

// e^x times 2^power, where power is whole.
fn wl_scaled_exp_T(x: T, power: T) -> T {
    const FAR = T(2 * wl_max_exponent_T - 2);
    let bounded = clamp(x, -FAR, FAR);
    let whole = round(bounded * wl_log2e);
    // ln 2 in two parts, so that the first product is exact.
    let rest = fma(whole, -1.4286068203094173e-6, fma(whole, -0.693145751953125, bounded));
    // In two steps, since the power itself may be out of range.
    let total = i32(clamp(whole + power, -FAR, FAR));
    let half = (1 + wl_small_expm1_T(rest)) * wl_power_of_two_T(total >> 1);
    return half * wl_power_of_two_T(total - (total >> 1));
}

fn wl_exp_T(x: T) -> T { return select(wl_scaled_exp_T(x, 0), x, wl_isnan_T(x)); }

fn wl_expm1_T(x: T) -> T {
    return select(wl_exp_T(x) - 1, wl_small_expm1_T(x), wl_isfinite_T(x) & (abs(x) < 0.35));
}

fn wl_sigmoid_T(x: T) -> T { return wl_rough_reciprocal_T(1 + wl_exp_T(-x)); }

fn wl_tanh_T(x: T) -> T {
    let grown = wl_expm1_T(2 * min(abs(x), 20));
    return select(wl_with_sign_T(wl_divide_T(grown, grown + 2), x), x, wl_isnan_T(x));
}

// The series of 2 atanh(x / (2 + x)), for 1 + x within a factor of sqrt(2) of one.
fn wl_small_log1p_T(x: T) -> T {
    let s = wl_divide_T(x, 2 + x);
    var sum = T(0);
    for (var term = wl_terms_T - 2; term >= 0; term--) {
        sum = fma(s * s, sum, 2 / T(2 * term + 1));
    }
    return s * sum;
}

// A power and a rest such that ln x is power * ln 2 + rest.
fn wl_split_log_T(x: T) -> vec2<T> {
    if wl_iszero_T(x) { return vec2(0, -wl_infinity_T()); }
    if wl_isnan_T(x) || x < 0 { return vec2(0, wl_nan_T()); }
    if !wl_isfinite_T(x) { return vec2(0, x); }
    let carry = i32(wl_with_exponent_T(x, 0) > 1.4142135623730951);
    return vec2(T(wl_exponent_T(x) + carry), wl_small_log1p_T(wl_with_exponent_T(x, -carry) - 1));
}

fn wl_log_T(x: T) -> T {
    let split = wl_split_log_T(x);
    return fma(split.x, wl_ln2, split.y);
}

fn wl_log2_T(x: T) -> T {
    let split = wl_split_log_T(x);
    return fma(split.y, wl_log2e, split.x);
}

fn wl_log1p_T(x: T) -> T {
    if wl_isfinite_T(x) && abs(x) < 0.29 { return wl_small_log1p_T(x); }
    return wl_log_T(1 + x);
}

// For a base that is not negative, and no NaN.
fn wl_positive_pow_T(base: T, power: T) -> T {
    if base == 1 { return 1; }
    if wl_iszero_T(base) || !wl_isfinite_T(base) || !wl_isfinite_T(power) {
        return select(T(0), wl_infinity_T(), (base > 1) == (power > 0));
    }
    // Small whole powers by squaring, so that 3^2 is 9.
    if power > 0 && power <= 16 && floor(power) == power {
        var result = T(1);
        var square = base;
        for (var rest = u32(power); rest != 0; rest >>= 1) {
            result *= select(T(1), square, (rest & 1) == 1);
            square *= square;
        }
        return result;
    }
    // The large part of the product, with the base's own exponent, is made exact.
    let split = wl_split_log_T(base);
    let bounded = clamp(power, -0x1p100, 0x1p100);
    let upper = wl_upper_half_T(bounded);
    let whole = round(upper * split.x);
    let fraction = fma(bounded - upper, split.x, fma(upper, split.x, -whole));
    return wl_scaled_exp_T(fma(fraction, wl_ln2, bounded * split.y), whole);
}

fn wl_pow_T(a: T, b: T) -> T {
    if wl_iszero_T(b) || (!wl_isnan_T(a) && a == 1) { return 1; }
    let whole = floor(b) == b;
    if !wl_ordered_T(a, b) || (a < 0 && wl_isfinite_T(a) && !whole) { return wl_nan_T(); }
    let size = wl_positive_pow_T(abs(a), b);
    return select(size, wl_with_sign_T(size, a), whole && floor(b * 0.5) != b * 0.5);
}
