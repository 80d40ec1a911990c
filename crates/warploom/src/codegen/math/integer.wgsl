// Functions of any integer type.

fn wl_lowest_T() -> T { return ~wl_highest_T(); }

fn wl_isnan_T(x: T) -> bool { return false; }

fn wl_min_T(a: T, b: T) -> T { return min(a, b); }

fn wl_max_T(a: T, b: T) -> T { return max(a, b); }

// Without `%`, which some drivers get wrong for negative operands.
fn wl_floor_divide_T(a: T, b: T) -> T {
    if b == 0 { return 0; }
    // The lowest value over -1 would overflow.
    if b < 0 && b + 1 == 0 { return T(0) - a; }
    let quotient = a / b;
    let rest = a - quotient * b;
    return quotient - T(rest != 0 && (rest < 0) != (b < 0));
}

fn wl_remainder_T(a: T, b: T) -> T {
    return select(a - wl_floor_divide_T(a, b) * b, T(0), b == 0);
}

// A negative power truncates, to zero unless the base is 1 or -1.
fn wl_pow_T(a: T, b: T) -> T {
    if b < 0 && abs(a) != 1 { return 0; }
    var result = T(1);
    var square = a;
    for (var rest = select(b, b & 1, b < 0); rest != 0; rest >>= 1) {
        result *= select(T(1), square, (rest & 1) == 1);
        square *= square;
    }
    return result;
}
