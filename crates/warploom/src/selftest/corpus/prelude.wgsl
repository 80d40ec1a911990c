// What every program of the corpus ends with. `check(condition)` counts a pass or a failure for its
// line, whose number is put in as a first argument.

var<storage, read_write> verdicts: array<atomic<u32>>;
var<uniform> zero: u32;

fn check(line: u32, holds: bool) { atomicAdd(&verdicts[2 * line + u32(!holds)], 1); }

// Values that no compiler can know, so that the device has to compute with them.
fn u(value: u32) -> u32 { return value | zero; }
fn i(value: i32) -> i32 { return value | i32(zero); }
fn f(value: f32) -> f32 { return bitcast<f32>(bitcast<u32>(value) | zero); }
fn f2(x: f32, y: f32) -> vec2<f32> { return vec2(f(x), f(y)); }
fn f3(x: f32, y: f32, z: f32) -> vec3<f32> { return vec3(f2(x, y), f(z)); }
fn f4(x: f32, y: f32, z: f32, w: f32) -> vec4<f32> { return vec4(f2(x, y), f2(z, w)); }

fn near(a: f32, b: f32) -> bool { return abs(a - b) <= 2e-6 * max(abs(b), 1); }
fn near3(a: vec3<f32>, b: vec3<f32>) -> bool { return near(a.x, b.x) && near(a.y, b.y) && near(a.z, b.z); }

// For the circular and hyperbolic functions, which WGSL only asks to be within about 2^-11.
fn roughly(a: f32, b: f32) -> bool { return abs(a - b) <= 5e-4 * max(abs(b), 1); }
