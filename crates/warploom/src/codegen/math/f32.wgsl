// What is particular to f32. Special values are made and tested by their bits, because Vulkan
// compilers may assume that none exists.

const wl_max_exponent_f32 = 127;

const wl_fraction_bits_f32 = 23;

const wl_words_f32 = 1;

// The terms of the exponential's series that reach full precision.
const wl_terms_f32 = 7;

// The bits of 2 / pi, after 64 zeros.
const wl_two_over_pi_f32 = array(
    0u, 0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab);

// A function, since a constant expression may not be infinite.
fn wl_with_bits_f32(bits: u32) -> f32 { return bitcast<f32>(bits); }

fn wl_nan_f32() -> f32 { return wl_with_bits_f32(0x7fc00000); }

fn wl_infinity_f32() -> f32 { return wl_with_bits_f32(0x7f800000); }

fn wl_isnan_f32(x: f32) -> bool { return (bitcast<u32>(x) & 0x7fffffff) > 0x7f800000; }

fn wl_exponent_f32(x: f32) -> i32 { return i32((bitcast<u32>(x) >> 23) & 0xff) - 127; }

// |x| under another exponent.
fn wl_with_exponent_f32(x: f32, exponent: i32) -> f32 {
    return bitcast<f32>((bitcast<u32>(x) & 0x7fffff) | (u32(exponent + 127) << 23));
}

// A size that is not negative, with the sign of x.
fn wl_with_sign_f32(size: f32, x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(size) | (bitcast<u32>(x) & 0x80000000));
}

// x, rounded as it stands. Vulkan compilers rearrange sums, but cannot see through an argument.
fn wl_settled_f32(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) | args.zero); }

fn wl_upper_half_f32(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) & 0xfffff000); }

// The low and the high word of the mantissa.
fn wl_mantissa_f32(x: f32) -> vec2<u32> { return vec2((bitcast<u32>(x) & 0x7fffff) | 0x800000, 0); }

// Within two units in the last place.
fn wl_rough_reciprocal_f32(x: f32) -> f32 { return 1 / x; }

fn wl_rough_exp2(x: f32) -> f32 { return exp2(x); }

// As accurate as e^x can be when x is itself a rounded difference.
fn wl_rough_exp_f32(x: f32) -> f32 { return wl_rough_exp2(x * wl_log2e); }

// A driver may multiply by a rough reciprocal. One step of Newton's method makes 49 / 49 be 1.
fn wl_divide_f32(a: f32, b: f32) -> f32 {
    let rough = a / b;
    let refined = fma(fma(-rough, b, a), 1 / b, rough);
    return select(rough, refined, wl_isfinite_f32(refined) & !wl_iszero_f32(rough));
}

fn wl_round_f32(x: f32) -> f32 { return round(x); }

fn wl_rsqrt_f32(x: f32) -> f32 { return select(inverseSqrt(x), wl_nan_f32(), x < 0); }

// The chance that a standard normal variable exceeds |x|, within 1e-7. The polynomial is a
// weighted minimax fit of its base-2 logarithm.
fn wl_normal_tail_f32(x: f32) -> f32 {
    let t = abs(x);
    var sum = fma(t, -1.0000433e-6, 1.722126e-5);
    sum = fma(t, sum, -8.225991e-5);
    sum = fma(t, sum, -0.00037817884);
    sum = fma(t, sum, 0.007356451);
    sum = fma(t, sum, -0.052676942);
    sum = fma(t, sum, -0.45915812);
    sum = fma(t, sum, -1.1511096);
    return wl_rough_exp2(fma(t, sum, -1));
}

fn wl_normal_cdf_f32(x: f32) -> f32 {
    let tail = wl_normal_tail_f32(x);
    return select(tail, 1 - tail, x > 0);
}

fn wl_erf_f32(x: f32) -> f32 {
    if wl_isnan_f32(x) { return x; }
    var sum = 1f;
    for (var term = 6; term > 0; term--) {
        sum = fma(x * x * (f32(1 - 2 * term) / f32(term * (2 * term + 1))), sum, 1);
    }
    let far = wl_with_sign_f32(1 - 2 * wl_normal_tail_f32(x * 1.4142135), x);
    return select(far, 1.1283792 * x * sum, abs(x) < 0.6);
}
