//! What the printed text must say. The library's tests compile it, and run it.

use crate::{Dialect, Shader};

/// The translation without the support code that precedes every kernel.
fn translated(items: &str, body: &str) -> String {
    let wgsl = format!(
        "@group(0) @binding(1) var<storage, read_write> x: array<i32>;\n{items}\n\
         @compute @workgroup_size(64) fn main() {{\n{body}\n}}"
    );
    let text = Shader::trusted(&wgsl).unwrap().to_c(Dialect::Cuda).unwrap();
    text[Dialect::Cuda.support().len()..].to_owned()
}

#[test]
fn parameters_follow_binding_order() {
    let items = "@group(0) @binding(2) var<storage> y: array<vec4<f32>>;
                 @group(0) @binding(0) var<uniform> size: u32;";
    let text = translated(items, "");
    let parameters =
        "(const u32 g2_size_value, GLOBAL i32* RESTRICT g0_x, GLOBAL const f32x4* RESTRICT g1_y)";
    assert!(text.contains(parameters), "{text}");
    assert!(text.contains("struct ALIGNED(16) f32x4"));
}

#[test]
fn structs_keep_wgsl_layout() {
    let text = translated("struct S { a: u32, @align(16) b: u32 } var<private> s: S;", "s.b = 1u;");
    assert!(text.contains("u32 m0_a; char gap1[12]; u32 m1_b; char tail[12];"));
    let text = translated("struct S { a: vec3<f32>, b: f32 } var<private> s: S;", "s.b = 1.0;");
    assert!(text.contains("{ f32x3 m0_a; f32 m1_b;  }"));
}

#[test]
fn threads_rejoin_after_a_conditional_call_with_a_barrier() {
    let items = "fn wait() { workgroupBarrier(); } fn outer() { wait(); } fn plain() { x[1] = 1; }";
    let rejoins = |body| translated(items, body).matches("REJOIN").count();
    assert_eq!(
        ["if x[0] > 0 { outer(); }", "if x[0] > 0 { plain(); }", "outer();"].map(rejoins),
        [1, 0, 0]
    );
}

#[test]
fn intrinsics_lose_their_portable_bodies() {
    let items = "fn wl_exp_f32(a: f32) -> f32 { return 12345.0; }
                 fn wl_store8_x(i: u32, bits: u32) { x[0] = 54321; }";
    let text = translated(items, "wl_store8_x(3u, u32(wl_exp_f32(1.0)));");
    assert!(text.contains("((GLOBAL unsigned char*)g0_x)[3u] = ") && text.contains("wl_exp_f32("));
    assert!(!text.contains("2345") && !text.contains("54321"));
}
