@compute @workgroup_size(1)
fn main() {
    check(f(1.5) + 2 == 3.5 && f(1.5) - 2 == -0.5 && f(1.5) * -2 == -3 && near(f(1) / f(3), 0.33333334));
    check(near(f(-7.5) % f(2), -1.5) && -f(2) < 0 && fma(f(2), 3, 4) == 10);
    check(abs(f(-2)) == 2 && all(sign(f3(-3, 0, 0.1)) == vec3(-1, 0, 1)));
    check(min(f(1), 2) == 1 && max(f(1), 2) == 2 && clamp(f(5), 1, 2) == 2 && all(saturate(f2(-1, 0.5)) == vec2(0, 0.5)));
    check(floor(f(-1.5)) == -2 && ceil(f(-1.5)) == -1 && trunc(f(-1.5)) == -1 && fract(f(-1.25)) == 0.75);
    check(all(round(f4(0.5, 1.5, -2.5, 2.6)) == vec4(0, 2, -2, 3)));
    check(near(sqrt(f(2)), 1.4142135) && near(inverseSqrt(f(4)), 0.5) && near(pow(f(2.5), f(1.5)), 3.952847));
    check(near(exp(f(1)), 2.7182817) && near(exp2(f(-1.5)), 0.35355338));
    check(near(log(f(10)), 2.3025851) && near(log2(f(10)), 3.321928));
    check(roughly(sin(f(1)), 0.84147096) && roughly(cos(f(1)), 0.5403023) && roughly(tan(f(1)), 1.5574077));
    check(roughly(asin(f(0.5)), 0.5235988) && roughly(acos(f(0.5)), 1.0471976) && roughly(atan(f(2)), 1.1071488));
    check(roughly(atan2(f(1), f(-2)), 2.6779451));
    check(roughly(sinh(f(1)), 1.1752012) && roughly(cosh(f(1)), 1.5430807) && roughly(tanh(f(1)), 0.7615942));
    check(roughly(asinh(f(1)), 0.8813736) && roughly(acosh(f(2)), 1.3169579) && roughly(atanh(f(0.5)), 0.54930615));
    check(near(radians(f(180)), 3.1415927) && near(degrees(f(1)), 57.29578));
    check(mix(f(2), 6, 0.25) == 3 && all(mix(f2(0, 4), vec2(8, 8), f(0.5)) == vec2(4, 6)));
    check(all(mix(f2(0, 4), vec2(8, 8), f2(0, 1)) == vec2(0, 8)));
    check(all(step(vec3(1.0), f3(0, 1, 2)) == vec3(0, 1, 1)));
    check(near3(smoothstep(vec3(0.0), vec3(2.0), f3(-1, 0.5, 3)), vec3(0, 0.15625, 1)));
    check(ldexp(f(1.5), i(4)) == 24 && all(ldexp(f2(1, 3), vec2(i(-2), 1)) == vec2(0.25, 6)));
    check(quantizeToF16(f(1.5)) == 1.5 && all(quantizeToF16(f2(2048.25, -0.25)) == vec2(2048, -0.25)));

    let parts = modf(f2(-2.75, 3.5));
    check(all(parts.fract == vec2(-0.75, 0.5)) && all(parts.whole == vec2(-2, 3)) && modf(f(1.25)).fract == 0.25);
    let split = frexp(f4(-24, 0, 0x1.8p-100, 0x1p127));
    check(all(split.fract == vec4(-0.75, 0, 0.75, 0.5)) && all(split.exp == vec4(5, 0, -99, 128)));
    check(frexp(f(0.5)).exp == 0 && frexp(f(1)).fract == 0.5);
}
