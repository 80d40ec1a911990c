// Built-in functions that take or give a whole vector or matrix, under naga's names for them. Those
// that differ by size have it as a suffix.
//
// Prelude: `V`, the type of the first operand, and `T`, that of its components.

fn Dot2(a: V, b: V) -> T { return a.x * b.x + a.y * b.y; }

fn Dot3(a: V, b: V) -> T { return a.x * b.x + a.y * b.y + a.z * b.z; }

fn Dot4(a: V, b: V) -> T { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

fn Cross(a: V, b: V) -> V { return a.yzx * b.zxy - a.zxy * b.yzx; }

fn Length(v: V) -> T { return sqrt(dot(v, v)); }

fn Distance(a: V, b: V) -> T { return length(a - b); }

fn Normalize(v: V) -> V { return v / length(v); }

fn FaceForward(v: V, incident: V, normal: V) -> V { return select(-v, v, dot(incident, normal) < 0); }

fn Reflect(incident: V, normal: V) -> V { return incident - 2 * dot(normal, incident) * normal; }

fn Refract(incident: V, normal: V, ratio: T) -> V {
    let along = dot(normal, incident);
    let k = 1 - ratio * ratio * (1 - along * along);
    return select(ratio * incident - (ratio * along + sqrt(max(k, 0))) * normal, V(), k < 0);
}

fn Determinant2(m: V) -> T { return m[0].x * m[1].y - m[0].y * m[1].x; }

fn Determinant3(m: V) -> T { return dot(m[0], cross(m[1], m[2])); }

// By the minors of the first three rows, along the last.
fn Determinant4(m: V) -> T {
    let front = cross(m[0].xyz, m[1].xyz);
    let back = cross(m[2].xyz, m[3].xyz);
    return dot(front, m[2].xyz * m[3].w - m[3].xyz * m[2].w)
        + dot(back, m[0].xyz * m[1].w - m[1].xyz * m[0].w);
}

fn Pack4xU8(v: vec4<u32>) -> u32 {
    let bytes = (v & vec4(0xff)) << vec4(0, 8, 16, 24);
    return bytes.x | bytes.y | bytes.z | bytes.w;
}

fn Pack4xI8(v: vec4<i32>) -> u32 { return pack4xU8(vec4<u32>(v)); }

fn Pack4xU8Clamp(v: vec4<u32>) -> u32 { return pack4xU8(min(v, vec4(255))); }

fn Pack4xI8Clamp(v: vec4<i32>) -> u32 { return pack4xI8(clamp(v, vec4(-128), vec4(127))); }

fn Pack4x8unorm(v: vec4<f32>) -> u32 { return pack4xU8(vec4<u32>(0.5 + 255 * saturate(v))); }

fn Pack4x8snorm(v: vec4<f32>) -> u32 {
    return pack4xI8(vec4<i32>(floor(0.5 + 127 * clamp(v, vec4(-1), vec4(1)))));
}

fn Pack2x16unorm(v: vec2<f32>) -> u32 {
    let halves = vec2<u32>(0.5 + 65535 * saturate(v));
    return halves.x | (halves.y << 16);
}

fn Pack2x16snorm(v: vec2<f32>) -> u32 {
    let halves = vec2<u32>(vec2<i32>(floor(0.5 + 32767 * clamp(v, vec2(-1), vec2(1)))));
    return (halves.x & 0xffff) | (halves.y << 16);
}

fn Unpack4xU8(word: u32) -> vec4<u32> { return (vec4(word) >> vec4(0, 8, 16, 24)) & vec4(0xff); }

fn Unpack4xI8(word: u32) -> vec4<i32> { return (vec4(i32(word)) << vec4(24, 16, 8, 0)) >> vec4(24); }

fn Unpack4x8unorm(word: u32) -> vec4<f32> { return vec4<f32>(unpack4xU8(word)) / 255; }

fn Unpack4x8snorm(word: u32) -> vec4<f32> { return max(vec4<f32>(unpack4xI8(word)) / 127, vec4(-1)); }

fn Unpack2x16unorm(word: u32) -> vec2<f32> { return vec2<f32>(vec2(word & 0xffff, word >> 16)) / 65535; }

fn Unpack2x16snorm(word: u32) -> vec2<f32> {
    return max(vec2<f32>(vec2(i32(word << 16), i32(word)) >> vec2(16)) / 32767, vec2(-1));
}

fn Dot4U8Packed(a: u32, b: u32) -> u32 { return dot(unpack4xU8(a), unpack4xU8(b)); }

fn Dot4I8Packed(a: u32, b: u32) -> i32 { return dot(unpack4xI8(a), unpack4xI8(b)); }
