@compute @workgroup_size(1)
fn main() {
    var v = f4(1, 2, 3, 4);
    check(all(v.wzyx == vec4(4, 3, 2, 1)) && all(v.bb == vec2(3)) && v[u(2)] == 3);
    check(all(vec4(v.zw, v.x, 9) == vec4(3, 4, 1, 9)) && all(vec3<f32>() == vec3(v.x - 1)));
    v.y = 7;
    v[u(3)] += 1;
    check(all(2 * v - 1 == vec4(1, 13, 5, 9)) && all(-v.xy * v.zw == vec2(-3, -35)));
    check(all((v > vec4(3)) == vec4(false, true, false, true)) && all(vec2<i32>(v.xy) == vec2(1, 7)));

    check(dot(f2(1, 2), vec2(3, 4)) == 11 && dot(f4(1, 2, 3, 4), vec4(1)) == 10);
    check(all(cross(f3(1, 2, 3), vec3(4, 5, 7)) == vec3(-1, 5, -3)));
    check(near(length(f3(2, 3, 6)), 7) && near(length(f(-2)), 2));
    check(near(distance(f2(1, 1), vec2(4, 5)), 5) && near(distance(f(1), 4), 3));
    check(near3(normalize(f3(0, 3, -4)), vec3(0, 0.6, -0.8)));
    check(all(reflect(f3(1, -2, 3), vec3(0, 1, 0)) == vec3(1, 2, 3)));
    check(near3(refract(f3(0.6, -0.8, 0), vec3(0, 1, 0), f(0.5)), vec3(0.3, -0.9539392, 0)));
    check(all(refract(f3(0.8, -0.6, 0), vec3(0, 1, 0), f(2)) == vec3(0)));
    check(all(faceForward(f2(1, 2), vec2(1, 0), vec2(1, 0)) == vec2(-1, -2)));
    check(all(faceForward(f2(1, 2), vec2(-1, 0), vec2(1, 0)) == vec2(1, 2)));
}
