// Two entry points over a grid of two axes: atomics, bits, and a read past the end.
var<uniform> size: vec2u;
var<storage> pixels: array<u32>;
var<storage, read_write> counts: array<atomic<u32>, 4>;
var<storage, read_write> next: array<u32>;

@compute @workgroup_size(8, 8)
fn count(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= size) { return; }
    atomicAdd(&counts[countOneBits(extractBits(pixels[id.y * size.x + id.x], 0u, 3u))], 1u);
}

@compute @workgroup_size(64)
fn shift(@builtin(global_invocation_id) id: vec3u) {
    next[id.x] = pixels[id.x + 1u] / (id.x % 2u);
}
