// Narrow types, integer limits and random bits.

fn wl_from_bool(word: u32) -> u32 { return min(word & 255, 1u); }

fn wl_from_u8(word: u32) -> u32 { return word & 0xff; }

fn wl_from_i8(word: u32) -> i32 { return i32(word << 24) >> 24; }

fn wl_from_u16(word: u32) -> u32 { return word & 0xffff; }

fn wl_from_i16(word: u32) -> i32 { return i32(word << 16) >> 16; }

fn wl_from_f16(word: u32) -> f32 { return unpack2x16float(word).x; }

fn wl_from_bf16(word: u32) -> f32 { return bitcast<f32>(word << 16); }

// By bits, since `pack2x16float` promises neither rounding to even nor overflow to infinity.
fn wl_to_f16(x: f32) -> u32 {
    let size = bitcast<u32>(x) & 0x7fffffff;
    var bits = (size - 0x38000000 + 0xfff + ((size >> 13) & 1)) >> 13;
    bits = select(bits, u32(round(abs(x) * 0x1p24)), size < 0x38800000);
    bits = select(bits, 0x7c00u, size >= 0x477ff000);
    bits = select(bits, 0x7e00u, size > 0x7f800000);
    return bits | ((bitcast<u32>(x) >> 16) & 0x8000);
}

fn wl_to_bf16(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    return select((bits + 0x7fff + ((bits >> 16) & 1)) >> 16, 0x7fc0u, wl_isnan_f32(x));
}

// The float of 8 bits that has these bits of fraction. `beyond` is its first code past the finite ones.
fn wl_from_fp8(word: u32, fraction: u32, beyond: u32) -> f32 {
    let bias = (64u >> fraction) - 1;
    let size = word & 0x7f;
    let denormal = f32(size) * bitcast<f32>((128 - bias - fraction) << 23);
    var bits = select((size << (23 - fraction)) + ((127 - bias) << 23), bitcast<u32>(denormal), (size >> fraction) == 0);
    bits = select(bits, select(0x7fc00000u, 0x7f800000u, size == 0x7c), size >= beyond);
    return bitcast<f32>(bits | ((word & 0x80) << 24));
}

fn wl_to_fp8(x: f32, fraction: u32, beyond: u32) -> u32 {
    let bias = (64u >> fraction) - 1;
    let size = bitcast<u32>(x) & 0x7fffffff;
    let dropped = 23 - fraction;
    var bits = min((size - ((127 - bias) << 23) + (1u << (dropped - 1)) - 1 + ((size >> dropped) & 1)) >> dropped, beyond);
    bits = select(bits, u32(round(abs(x) * bitcast<f32>((126 + bias + fraction) << 23))), size < ((128 - bias) << 23));
    return select(bits, 0x7fu, size > 0x7f800000) | ((bitcast<u32>(x) >> 24) & 0x80);
}

fn wl_from_e4m3(word: u32) -> f32 { return wl_from_fp8(word, 3, 0x7f); }

fn wl_from_e5m2(word: u32) -> f32 { return wl_from_fp8(word, 2, 0x7c); }

fn wl_to_e4m3(x: f32) -> u32 { return wl_to_fp8(x, 3, 0x7f); }

fn wl_to_e5m2(x: f32) -> u32 { return wl_to_fp8(x, 2, 0x7c); }

fn wl_pack_f16(low: f32, high: f32) -> u32 { return wl_to_f16(low) | (wl_to_f16(high) << 16); }

fn wl_pack_bf16(low: f32, high: f32) -> u32 { return wl_to_bf16(low) | (wl_to_bf16(high) << 16); }

fn wl_highest_u32() -> u32 { return 0xffffffff; }

fn wl_highest_i32() -> i32 { return 0x7fffffff; }

fn wl_highest_i64() -> i64 { return 0x7fffffffffffffff; }

// The high and the low word of a product.
fn wl_wide_product(a: u32, b: u32) -> vec2<u32> {
    let inner = (a >> 16) * (b & 0xffff) + (((a & 0xffff) * (b & 0xffff)) >> 16);
    let outer = (a & 0xffff) * (b >> 16) + (inner & 0xffff);
    return vec2((a >> 16) * (b >> 16) + (inner >> 16) + (outer >> 16), a * b);
}

fn wl_threefry_rounds(state: vec2<u32>, turns: vec4<u32>, key: vec2<u32>) -> vec2<u32> {
    var x = state;
    for (var round = 0; round < 4; round++) {
        x.x += x.y;
        x.y = ((x.y << turns[round]) | (x.y >> (32 - turns[round]))) ^ x.x;
    }
    return x + key;
}

// The first word of Threefry-2x32-20 (Salmon et al., 2011) for the counter (counter, 0).
fn wl_threefry(counter: u32, key0: u32, key1: u32) -> u32 {
    const ODD = vec4(13u, 15, 26, 6);
    const EVEN = vec4(17u, 29, 16, 24);
    let key2 = 0x1bd11bda ^ key0 ^ key1;
    var x = wl_threefry_rounds(vec2(counter + key0, key1), ODD, vec2(key1, key2 + 1));
    x = wl_threefry_rounds(x, EVEN, vec2(key2, key0 + 2));
    x = wl_threefry_rounds(x, ODD, vec2(key0, key1 + 3));
    x = wl_threefry_rounds(x, EVEN, vec2(key1, key2 + 4));
    return wl_threefry_rounds(x, ODD, vec2(key2, key0 + 5)).x;
}
