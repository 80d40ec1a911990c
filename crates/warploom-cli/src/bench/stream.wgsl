// A thread owns one `Item`, which the text in front of this defines.

var<uniform> scale: f32;
var<storage> x: array<Item>;
var<storage, read_write> y: array<Item>;

@compute @workgroup_size(256)
fn stream(@builtin(global_invocation_id) id: vec3<u32>) {
    y[id.x] = scale * x[id.x] + 1;
}
