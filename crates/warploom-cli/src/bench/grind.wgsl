// A thread owns one element, and adds `one` to it `turns` times.

var<uniform> turns: u32;
var<uniform> one: f32;
var<storage> x: array<f32>;
var<storage, read_write> y: array<f32>;

@compute @workgroup_size(256)
fn grind(@builtin(global_invocation_id) id: vec3<u32>) {
    var value = x[id.x];
    for (var turn = 0u; turn < turns; turn++) {
        value = fma(value, one, one);
    }
    y[id.x] = value;
}
