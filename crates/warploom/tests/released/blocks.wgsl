// The sum of each workgroup's values, through its memory, with a size that the caller sets.
override SIZE: u32 = 64u;

@group(0) @binding(0) var<storage, read> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;
var<workgroup> partial: array<f32, SIZE>;

@compute @workgroup_size(SIZE)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) local: u32,
    @builtin(workgroup_id) group: vec3u,
) {
    if id.x < arrayLength(&values) { partial[local] = values[id.x]; }
    for (var width = SIZE / 2u; width > 0u; width >>= 1u) {
        workgroupBarrier();
        if local < width { partial[local] += partial[local + width]; }
    }
    if local == 0u { sums[group.x] = partial[0]; }
}
