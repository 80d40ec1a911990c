// Comparison, division and conversion for either float type, with NumPy's special cases.

fn wl_highest_T() -> T { return wl_infinity_T(); }

fn wl_lowest_T() -> T { return -wl_infinity_T(); }

fn wl_isfinite_T(x: T) -> bool { return wl_exponent_T(x) <= wl_max_exponent_T; }

// Denormals count as zero.
fn wl_iszero_T(x: T) -> bool { return wl_exponent_T(x) == -wl_max_exponent_T; }

fn wl_ordered_T(a: T, b: T) -> bool { return !(wl_isnan_T(a) | wl_isnan_T(b)); }

fn wl_min_T(a: T, b: T) -> T { return select(wl_nan_T(), min(a, b), wl_ordered_T(a, b)); }

fn wl_max_T(a: T, b: T) -> T { return select(wl_nan_T(), max(a, b), wl_ordered_T(a, b)); }

fn wl_power_of_two_T(exponent: i32) -> T { return wl_with_exponent_T(1, exponent); }

fn wl_sqrt_T(x: T) -> T {
    let root = select(x, sqrt(x), wl_isfinite_T(x));
    return select(root, wl_nan_T(), x < 0);
}

// The exact remainder of a truncated division, by long division: each subtraction is exact.
fn wl_fmod_T(a: T, b: T) -> T {
    if !wl_isfinite_T(a) || wl_isnan_T(b) || wl_iszero_T(b) { return wl_nan_T(); }
    var rest = abs(a);
    while rest >= abs(b) {
        let aligned = wl_with_exponent_T(b, wl_exponent_T(rest));
        rest -= select(aligned, aligned * 0.5, aligned > rest);
    }
    return wl_with_sign_T(rest, a);
}

// The remainder that has the divisor's sign.
fn wl_remainder_T(a: T, b: T) -> T {
    let rest = wl_fmod_T(a, b);
    if wl_isnan_T(rest) { return rest; }
    if rest == 0 { return wl_with_sign_T(0, b); }
    return select(rest, rest + b, (rest < 0) != (b < 0));
}

// The quotient that goes with the remainder. The floor of a rounded quotient does not.
fn wl_floor_divide_T(a: T, b: T) -> T {
    if wl_iszero_T(b) { return a / b; }
    let rest = wl_fmod_T(a, b);
    if wl_isnan_T(rest) { return rest; }
    return round(wl_divide_T(a - rest, b)) - T(rest != 0 && (rest < 0) != (b < 0));
}

// Out of range gives the nearest integer, and NaN gives zero.
fn wl_saturate_u32_T(x: T) -> u32 {
    return select(select(u32(x), wl_highest_u32(), x >= 0x1p32), 0u, wl_isnan_T(x));
}

fn wl_saturate_i32_T(x: T) -> i32 {
    return select(select(i32(x), wl_highest_i32(), x >= 0x1p31), 0i, wl_isnan_T(x));
}

fn wl_saturate_i64_T(x: T) -> i64 {
    return select(select(i64(x), wl_highest_i64(), x >= 0x1p63), i64(0), wl_isnan_T(x));
}
