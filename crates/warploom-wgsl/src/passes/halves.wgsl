// Halves as `f32`, and scalars as words.
//
// Prelude: `T`, the type on the other side of a conversion.

// Rounded to even. `pack2x16float` is only trusted with what it holds exactly.
fn half_bits(x: f32) -> u32 {
    let size = bitcast<u32>(x) & 0x7fffffff;
    let rounded = bitcast<f32>((size + 0xfff + ((size >> 13) & 1)) & 0xffffe000);
    let normal = select(pack2x16float(vec2(rounded, 0)), 0x7c00u | (u32(size > 0x7f800000) << 9), size >= 0x477ff000);
    return select(normal, u32(round(abs(x) * 0x1p24)), size < 0x38800000) | ((bitcast<u32>(x) >> 16) & 0x8000);
}

fn round_half(x: f32) -> f32 { return unpack2x16float(half_bits(x)).x; }

// The mask of the half at the offset `at` within its word, and `x` in that place.
fn placed(x: f32, at: u32) -> vec2<u32> { return vec2(0xffff, half_bits(x)) << vec2((at & 2) * 8); }

fn pair(v: vec2<f32>) -> u32 { return half_bits(v.x) | (half_bits(v.y) << 16); }

fn from_halves2(v: vec2<f32>) -> T { return bitcast<T>(pair(v)); }

fn from_halves4(v: vec4<f32>) -> T { return bitcast<T>(vec2(pair(v.xy), pair(v.zw))); }

fn to_halves2(x: T) -> vec2<f32> { return unpack2x16float(bitcast<u32>(x)); }

fn to_halves4(x: T) -> vec4<f32> {
    let words = bitcast<vec2<u32>>(x);
    return vec4(unpack2x16float(words.x), unpack2x16float(words.y));
}

fn from_bytes2(word: u32, at: u32) -> f32 { return unpack2x16float(word >> ((at & 2) * 8)).x; }

fn from_bytes4(word: u32, at: u32) -> T { return bitcast<T>(word); }

fn from_bytes8(low: u32, high: u32) -> T { return bitcast<T>(u64(low) | (u64(high) << 32)); }

fn to_bytes4(x: T) -> vec2<u32> { return vec2(bitcast<u32>(x), 0); }

fn to_bytes8(x: T) -> vec2<u32> { return vec2<u32>(vec2(bitcast<u64>(x)) >> vec2(0, 32)); }
