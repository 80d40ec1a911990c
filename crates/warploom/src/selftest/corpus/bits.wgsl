@compute @workgroup_size(1)
fn main() {
    check(countOneBits(u(0xf0f1)) == 9 && countOneBits(i(-1)) == 32);
    check(all(countLeadingZeros(vec3(u(0), 1, 0xffffffff)) == vec3(32u, 31, 0)) && countLeadingZeros(i(-1)) == 0);
    check(all(countTrailingZeros(vec2(u(0), 40)) == vec2(32u, 3)) && countTrailingZeros(i(-8)) == 3);
    check(all(firstLeadingBit(vec2(u(0), 0x80000001)) == vec2(0xffffffffu, 31)));
    check(all(firstLeadingBit(vec4(i(0), -1, 5, -6)) == vec4(-1, -1, 2, 2)));
    check(all(firstTrailingBit(vec2(i(0), 12)) == vec2(-1, 2)) && firstTrailingBit(u(0)) == 0xffffffff);
    check(reverseBits(u(0x12345678)) == 0x1e6a2c48 && reverseBits(i(3)) == -0x40000000);
    check(extractBits(u(0xabcd), u(4), u(8)) == 0xbc && extractBits(i(0xabcd), u(4), u(8)) == -0x44);
    check(extractBits(u(0xabcd0000), u(24), u(20)) == 0xab && extractBits(i(-1), u(3), u(0)) == 0);
    check(all(extractBits(vec2(u(7), 9), u(0), u(32)) == vec2(7u, 9)));
    check(insertBits(u(0xffff), u(0x12), u(4), u(8)) == 0xf12f && insertBits(i(5), i(-1), u(40), u(3)) == 5);
    check(insertBits(i(0), i(-1), u(28), u(9)) == -0x10000000 && insertBits(u(1), u(9), u(0), u(32)) == 9);

    check(pack4xU8(vec4(u(1), 2, 3, 0x104)) == 0x04030201 && pack4xI8(vec4(i(-1), 2, -3, 4)) == 0x04fd02ff);
    check(pack4xU8Clamp(vec4(u(300), 2, 3, 4)) == 0x040302ff);
    check(pack4xI8Clamp(vec4(i(-300), 300, -3, 4)) == 0x04fd7f80);
    check(all(unpack4xU8(u(0x04fd02ff)) == vec4(255u, 2, 253, 4)));
    check(all(unpack4xI8(u(0x04fd02ff)) == vec4(-1, 2, -3, 4)));
    check(dot4U8Packed(u(0x04fd02ff), u(0x01020304)) == 1536 && dot4I8Packed(u(0x04fd02ff), u(0x01020304)) == 0);
    check(pack4x8unorm(f4(-1, 0.2, 1, 2)) == 0xffff3300 && pack4x8snorm(f4(-2, -0.2, 0, 1)) == 0x7f00e781);
    check(pack2x16unorm(f2(0.2, 3)) == 0xffff3333 && pack2x16snorm(f2(-1, 0.25)) == 0x20008001);
    check(pack2x16float(f2(1, -2.5)) == 0xc1003c00 && all(unpack2x16float(u(0xc1003c00)) == vec2(1, -2.5)));
    check(near3(unpack4x8unorm(u(0xffff3300)).xyz, vec3(0, 0.2, 1)));
    check(near3(unpack4x8snorm(u(0x7f00e780)).xyw, vec3(-1, -25.0 / 127, 1)));
    check(near3(unpack2x16unorm(u(0xffff3333)).xyy, vec3(0.2, 1, 1)));
    check(near3(unpack2x16snorm(u(0x20008000)).xyy, vec3(-1, 8192.0 / 32767, 8192.0 / 32767)));
}
