fn l(value: i64) -> i64 { return value | i64(zero); }

fn ul(value: u64) -> u64 { return value | u64(zero); }

const MOST = 0x7fffffffffffffffli;

@compute @workgroup_size(1)
fn main() {
    check(l(MOST) + 1 == -MOST - 1 && l(0x100000001) * 0x100000001 == 0x200000001 && ul(0) - 1 == ~0lu);
    check(l(-7000000000) / l(2) == -3500000000 && l(-7000000001) % l(10) == -1 && ul(1lu << 63) / ul(2) == 1lu << 62);
    check(l(-7) / l(0) == -7 && l(7) % l(0) == 0 && (-l(MOST) - 1) / l(-1) == -MOST - 1 && ul(7) % ul(0) == 0);
    check((l(1) << u(40)) == 0x10000000000 && (l(-0x10000000000) >> u(104)) == -1 && (ul(1) << u(65)) == 2);
    check(abs(l(-5000000000)) == 5000000000 && min(l(-1), 1) == -1 && max(ul(~0lu), 1) == ~0lu && sign(l(-9)) == -1);
    check(clamp(l(MOST), 0, 5) == 5 && dot(vec2(l(1) << 32, 2), vec2(2li, 3)) == 0x200000006);

    check(i64(u(0xffffffff)) == 0xffffffff && i64(i(-1)) == -1 && u64(i(-1)) == ~0lu && u64(u(0xffffffff)) == 0xffffffff);
    check(i32(l(0x1fffffffe)) == -2 && u32(l(-1)) == 0xffffffff && f32(l(1) << 40) == 0x1p40);
    check(i64(f(-0x1p40)) == -0x10000000000 && i64(f(1e30)) == 0x7fffff8000000000 && u64(f(-1)) == 0);
    check(bitcast<u64>(l(-2)) == ~1lu && all(bitcast<vec2<i64>>(vec2(ul(1), ~0lu)) == vec2(1li, -1)));

    check(countOneBits(l(-1)) == 64 && countLeadingZeros(ul(1)) == 63 && countLeadingZeros(ul(1lu << 40)) == 23);
    check(countTrailingZeros(ul(1lu << 40)) == 40 && countTrailingZeros(l(0)) == 64 && firstTrailingBit(l(0)) == -1);
    check(firstLeadingBit(ul(3lu << 40)) == 41 && firstLeadingBit(l(-0x10000000001)) == 40);
    check(reverseBits(ul(6)) == 3lu << 61 && extractBits(ul(0xab00000000), u(32), u(8)) == 0xab);
    check(array(1, 2, 3)[l(1)] == 2 && array(1, 2, 3)[ul(1lu << 32)] == 3);
}
