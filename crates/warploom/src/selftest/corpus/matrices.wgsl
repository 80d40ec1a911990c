const TURN = mat2x2<f32>(0, 1, -1, 0);

var<workgroup> kept: mat3x3<f32>;

@compute @workgroup_size(1)
fn main() {
    var m = mat2x3(f3(1, 2, 3), f3(4, 5, 6));
    check(all(m * f2(1, 10) == vec3(41, 52, 63)) && all(f3(1, 10, 100) * m == vec2(321, 654)));
    let t = transpose(m);
    check(all(t[0] == vec2(1, 4)) && all(t[2] == vec2(3, 6)) && t[u(1)][u(1)] == 5);
    let small = t * m;
    check(all(small[0] == vec2(14, 32)) && all(small[1] == vec2(32, 77)));
    kept = m * t;
    check(all(kept[0] == vec3(17, 22, 27)) && all(kept[u(2)] == vec3(27, 36, 45)));
    check(all((m + m)[1] == vec3(8, 10, 12)) && all((m - 3 * m)[0] == vec3(-2, -4, -6)) && (m * f(2))[1].z == 12);
    m[u(1)] = vec3(7, 8, 9);
    m[0][u(2)] = -1;
    check(all(m[0] == vec3(1, 2, -1)) && m[1].x == 7 && all(mat4x2<f32>()[u(3)] == vec2(0)));
    check(all(TURN * f2(2, 3) == vec2(-3, 2)) && TURN[u(1)].x == -1);

    check(near(determinant(small), 54));
    check(near(determinant(mat3x3(f3(2, 0, 1), f3(1, 3, 2), f3(1, 1, 4))), 18));
    check(near(determinant(mat4x4(f4(1, 0, 2, -1), f4(3, 0, 0, 5), f4(2, 1, 4, -3), f4(1, 0, 5, 0))), 30));
    check(near(determinant(mat4x4(f4(2, 3, 1, 5), f4(1, 7, 4, 2), f4(6, 1, 8, 3), f4(4, 9, 2, 7))), -570));
}
