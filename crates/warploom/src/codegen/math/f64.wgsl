// What is particular to f64. See f32.wgsl for the items that both have.

const wl_max_exponent_f64 = 1023;

const wl_fraction_bits_f64 = 52;

const wl_words_f64 = 2;

const wl_terms_f64 = 13;

const wl_two_over_pi_f64 = array(
    0u, 0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041,
    0xfe5163ab, 0xdebbc561, 0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e,
    0xe88235f5, 0x2ebb4484, 0xe99c7026, 0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b,
    0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f, 0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d,
    0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1, 0x1f8d5d08, 0x56033046, 0xfc7b6bab);

fn wl_with_bits_f64(bits: u64) -> f64 { return bitcast<f64>(bits); }

fn wl_nan_f64() -> f64 { return wl_with_bits_f64(0x7ff8000000000000); }

fn wl_infinity_f64() -> f64 { return wl_with_bits_f64(0x7ff0000000000000); }

fn wl_isnan_f64(x: f64) -> bool { return (bitcast<u64>(x) & 0x7fffffffffffffff) > 0x7ff0000000000000; }

fn wl_exponent_f64(x: f64) -> i32 { return i32(u32(bitcast<u64>(x) >> 52) & 0x7ff) - 1023; }

fn wl_with_exponent_f64(x: f64, exponent: i32) -> f64 {
    return bitcast<f64>((bitcast<u64>(x) & 0xfffffffffffff) | (u64(u32(exponent + 1023)) << 52));
}

fn wl_with_sign_f64(size: f64, x: f64) -> f64 {
    return bitcast<f64>(bitcast<u64>(size) | ((bitcast<u64>(x) >> 63) << 63));
}

fn wl_settled_f64(x: f64) -> f64 { return bitcast<f64>(bitcast<u64>(x) | u64(args.zero)); }

fn wl_upper_half_f64(x: f64) -> f64 { return bitcast<f64>((bitcast<u64>(x) >> 26) << 26); }

fn wl_mantissa_f64(x: f64) -> vec2<u32> {
    let bits = bitcast<u64>(x);
    return vec2(u32(bits), (u32(bits >> 32) & 0xfffff) | 0x100000);
}

fn wl_rough_reciprocal_f64(x: f64) -> f64 { return 1 / x; }

fn wl_rough_exp_f64(x: f64) -> f64 { return wl_exp_f64(x); }

fn wl_divide_f64(a: f64, b: f64) -> f64 { return a / b; }

// Some drivers' `round` does not send an f64 half to the even neighbour.
fn wl_round_f64(x: f64) -> f64 {
    if wl_exponent_f64(x) >= wl_fraction_bits_f64 { return x; }
    let below = floor(abs(x));
    let rest = abs(x) - below;
    let odd = floor(below * 0.5) != below * 0.5;
    return wl_with_sign_f64(below + f64(rest > 0.5 || (rest == 0.5 && odd)), x);
}

fn wl_rsqrt_f64(x: f64) -> f64 { return 1 / wl_sqrt_f64(x); }

// For |x| up to 2, by the series whose terms all have one sign.
fn wl_near_erf_f64(x: f64) -> f64 {
    var sum = f64(1);
    for (var term = 32; term > 0; term--) {
        sum = fma(x * x * (2 / f64(2 * term + 1)), sum, 1);
    }
    return 1.1283791670955126 * x * sum * wl_exp_f64(-x * x);
}

// For x from 2, by Laplace's continued fraction.
fn wl_far_erfc_f64(x: f64) -> f64 {
    if x > 28 { return 0; }
    var fraction = x;
    for (var term = 64; term > 0; term--) {
        fraction = x + f64(term) * 0.5 / fraction;
    }
    return 0.5641895835477563 * wl_exp_f64(-x * x) / fraction;
}

fn wl_erf_f64(x: f64) -> f64 {
    if wl_isnan_f64(x) { return x; }
    if abs(x) < 2 { return wl_near_erf_f64(x); }
    return wl_with_sign_f64(1 - wl_far_erfc_f64(abs(x)), x);
}

fn wl_normal_cdf_f64(x: f64) -> f64 {
    let scaled = x * 0.7071067811865476;
    if !wl_isnan_f64(x) && scaled <= -2 { return 0.5 * wl_far_erfc_f64(-scaled); }
    return 0.5 + 0.5 * wl_erf_f64(scaled);
}
