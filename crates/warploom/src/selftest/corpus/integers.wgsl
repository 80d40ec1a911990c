const LEAST = i32(-2147483648);

@compute @workgroup_size(1)
fn main() {
    check(i(0x7fffffff) + 1 == LEAST && i(LEAST) - 1 == 0x7fffffff);
    check(i(0x7fffffff) + 1 < i(0x7fffffff));
    check(i(65537) * 65537 == 131073 && u(0) - 1 == 0xffffffff);
    check(-i(LEAST) == LEAST && abs(i(LEAST)) == LEAST && abs(i(-3)) == 3 && abs(u(3)) == 3);
    check(i(-7) / 2 == -3 && i(7) / i(-2) == -3 && u(0xffffffff) / u(2) == 0x7fffffff);
    check(i(-7) % i(3) == -1 && i(7) % i(-3) == 1 && i(-7) % 4 == -3 && u(7) % u(4) == 3);
    check(i(-7) / i(0) == -7 && i(-7) % i(0) == 0 && u(7) / u(0) == 7 && u(7) % u(0) == 0);
    check(i(LEAST) / i(-1) == LEAST && i(LEAST) % i(-1) == 0);
    check(all(vec2(i(-9), 9) % vec2(i(4), i(0)) == vec2(-1, 0)) && all(vec2(i(-9), 9) / 2 == vec2(-4, 4)));
    check((u(1) << u(33)) == 2 && (i(-8) >> u(33)) == -4 && (u(0x80000000) >> u(31)) == 1);
    check((i(3) << u(31)) == LEAST && all((vec2(u(1), 2) << vec2(u(1), u(34))) == vec2(2u, 8)));
    check((~u(5) & 0xf) == 10 && (i(12) ^ 10) == 6 && (i(12) | 3) == 15);
    check(min(i(-1), 1) == -1 && min(u(0xffffffff), 1) == 1 && max(i(-1), 1) == 1);
    check(clamp(i(9), -2, 4) == 4 && clamp(u(1), 2, 4) == 2);
    check(all(sign(vec3(i(-5), 0, 8)) == vec3(-1, 0, 1)));
    check(dot(vec3(i(1), -2, 3), vec3(4, 5, 6)) == 12 && dot(vec2(u(2), 3), vec2(4u, 5)) == 23);

    check(u32(i(-1)) == 0xffffffff && i32(u(0xfffffffe)) == -2);
    check(i32(f(-2.9)) == -2 && u32(f(2.9)) == 2 && u32(f(-5)) == 0);
    check(i32(f(1e20)) == 2147483520 && i32(f(-1e20)) == LEAST && u32(f(1e20)) == 4294967040);
    check(f32(i(16777217)) == 16777216 && f32(u(0xff000000)) == 4278190080);
    check(bool(u(2)) && !bool(f(0)) && i32(u(1) == 1) == 1 && f32(u(1) == 0) == 0);
    check(bitcast<u32>(f(1)) == 0x3f800000 && all(bitcast<vec2<i32>>(f2(-2, 0)) == vec2(-0x40000000, 0)));

    let flags = vec3(u(1) == 1, u(1) == 2, true);
    check(any(flags) && !all(flags) && all(flags | !flags) && !any(flags & !flags) && flags.x != flags.y);
    check(all(select(vec3(1, 2, 3), vec3(4, 5, 6), flags) == vec3(4, 2, 6)));
    check(all(select(vec2(1, 2), vec2(3, 4), flags.x) == vec2(3, 4)));
}
