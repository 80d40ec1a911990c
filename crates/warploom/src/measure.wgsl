// Nothing but arithmetic. Each of 256 threads owns 16 independent sums, and takes each 16 steps a turn.

var<storage, read_write> sink: f32;
var<uniform> turns: u32;
var<uniform> factor: f32;

@compute @workgroup_size(256)
fn peak_rate(@builtin(local_invocation_index) thread: u32) {
    let scale = vec4(factor);
    var a = vec4(0, 1, 2, 3) + f32(thread);
    var b = a + 4;
    var c = a + 8;
    var d = a + 12;
    for (var turn = 0u; turn < turns; turn++) {
        for (var step = 0; step < 16; step++) {
            a = fma(a, scale, scale);
            b = fma(b, scale, scale);
            c = fma(c, scale, scale);
            d = fma(d, scale, scale);
        }
    }
    // Never true, which the compiler cannot know.
    if dot(a + b + c + d, scale) < 0 {
        sink = 1;
    }
}
