fn d(value: f64) -> f64 { return value + f64(zero); }

fn close(a: f64, b: f64) -> bool { return abs(a - b) <= 1e-14 * abs(b); }

var<workgroup> pair: vec2<f64>;

@compute @workgroup_size(1)
fn main() {
    check(d(1) + 1e-15 > 1 && d(0.1) * 3 == 0.30000000000000004 && close(d(1) / d(3), 0.3333333333333333));
    check(close(sqrt(d(2)), 1.4142135623730951) && close(inverseSqrt(d(4)), 0.5) && fma(d(2), 3, 1e300) == 1e300);
    check(floor(d(-1.5)) == -2 && ceil(d(1.2)) == 2 && trunc(d(-1e15 - 0.5)) == -1e15 && round(d(2.6)) == 3);
    check(fract(d(2.25)) == 0.25 && sign(d(-1e-200)) == -1 && clamp(d(9), 0, 4) == 4 && min(d(1), 2) == 1);
    check(f32(d(0.1)) == 0.1f && f64(f(0.1)) == 0.10000000149011612 && f64(u(0xffffffff)) == 4294967295);
    check(i32(d(-2147483647.5)) == -2147483647 && i32(d(1e30)) == 2147483647 && u32(d(1e30)) == 0xffffffff);
    check(bitcast<u64>(d(1)) == 0x3ff0000000000000 && bitcast<f64>(u64(u(0xc0)) << 56) == -2);
    check(ldexp(d(1.5), i(600)) == 0x1.8p600 && frexp(d(0x1.8p600)).exp == 601 && modf(d(-2.5)).fract == -0.5);

    pair += vec2(d(3), 4);
    check(close(length(pair), 5) && dot(pair, pair) == 25 && close(normalize(pair).y, 0.8) && mix(d(0), 8, 0.25) == 2);
    check(determinant(mat2x2(pair, vec2(d(1), 2))) == 2 && all(mat2x2(pair, pair) * pair == 7 * pair));
}
