//! What the printed text must say. The library's tests compile it, and run it on a GPU.

use crate::to_cuda;

fn kernel(items: &str, body: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read_write> x: array<i32>;\n{items}\n\
         @compute @workgroup_size(64) fn main() {{\n{body}\n}}"
    )
}

/// The translation without the support code that precedes every kernel.
fn translated(items: &str, body: &str) -> String {
    let text = to_cuda(&kernel(items, body)).unwrap();
    text[include_str!("cuda.cu").len()..].to_owned()
}

fn refusal(items: &str, body: &str) -> String {
    to_cuda(&kernel(items, body)).unwrap_err().to_string()
}

#[test]
fn integer_arithmetic_keeps_wgsl_rules() {
    assert!(translated("", "x[0] = x[1] + x[2];").contains("(i32)((u32)e"));
    assert!(translated("", "x[0] = x[1] / x[2];").contains("safe_divisor("));
    assert!(translated("", "x[0] = x[1] >> u32(x[2]);").contains("& 31u"));
    assert!(translated("", "x[0] = i32(f32(x[1]));").contains("clamped_i32("));
}

#[test]
fn continue_runs_the_continuing_block() {
    let text = translated("", "for (var i = 0; i < 9; i++) { if i == 3 { continue; } x[i] = i; }");
    let (jump, label) = (text.find("goto next1;").unwrap(), text.find("next1:;").unwrap());
    assert!(jump < label && text[label..].contains("i_v0 = "));
}

#[test]
fn parameters_follow_binding_order() {
    let items = "@group(1) @binding(0) var<uniform> size: u32;
                 @group(0) @binding(1) var<storage> y: array<vec4<f32>>;";
    let text = translated(items, "");
    assert!(text.contains(
        "(i32* __restrict__ x_g0, const f32x4* __restrict__ y_g2, const u32 size_g1_value)"
    ));
    assert!(text.contains("struct alignas(16) f32x4"));
}

#[test]
fn structs_keep_wgsl_layout() {
    let text = translated("struct S { a: u32, @align(16) b: u32 } var<private> s: S;", "s.b = 1u;");
    assert!(text.contains("u32 a_m0; char gap1[12]; u32 b_m1; char tail[12];"));
    assert!(refusal("struct S { a: vec3<f32>, b: f32 } var<private> s: S;", "").contains("vec3"));
}

#[test]
fn intrinsics_lose_their_portable_bodies() {
    let items = "fn wl_exp_f32(a: f32) -> f32 { return 12345.0; }
                 fn wl_store8_x(i: u32, bits: u32) { x[0] = 54321; }";
    let text = translated(items, "wl_store8_x(3u, u32(wl_exp_f32(1.0)));");
    assert!(text.contains("((unsigned char*)x_g0)[3u] = ") && text.contains("wl_exp_f32("));
    assert!(!text.contains("2345") && !text.contains("54321"));
}

#[test]
fn a_refusal_points_into_the_source() {
    let error = refusal("", "x[0] = i32(arrayLength(&x));");
    assert!(error.starts_with("4:12: arrayLength cannot be translated"), "{error}");
    assert!(refusal("", "var m: mat2x2<f32>;").contains("a matrix"));
    assert!(refusal("", "x[0] = nothing;").contains("nothing"));
}
