enable f16;

struct Sample { weight: f16, direction: vec3<f16>, count: u32 }

const STEPS = array(0.5h, 1.5h, 2.5h);

var<workgroup> shared_halves: array<f16, 5>;
var<private> sample = Sample(1h, vec3(2h, 3h, 4h), 5);

fn h(value: f32) -> f16 { return f16(f(value)); }

@compute @workgroup_size(5)
fn main(@builtin(local_invocation_index) thread: u32) {
    check(h(1.5) + 2 == 3.5 && h(1.5) * -2 == -3 && h(3) / h(4) == 0.75 && -h(1) < h(0.5) && h(7) % h(4) == 3);
    // Each step rounds to eleven bits. The exclusive or keeps a compiler from merging the steps.
    let sum = bitcast<vec2<f16>>(bitcast<u32>(vec2(h(2048) + h(0.5), h(3) * h(683.5))) ^ zero);
    check(all(vec2<f32>(sum) == vec2(2048, 2050)));
    check(bitcast<u32>(vec2(h(1), h(-2.5))) == 0xc1003c00 && bitcast<vec2<f16>>(u(0x3555)).x == 0.33325195h);
    check(all(bitcast<vec4<f16>>(vec2(u(0x40003c00), 0x44004200)) == vec4(1h, 2h, 3h, 4h)));
    check(all(bitcast<vec2<u32>>(vec4(h(1), 2, 3, 4)) == vec2(0x40003c00u, 0x44004200)));
    check(i32(h(-7.5)) == -7 && f16(u(300)) == 300 && f32(h(65504)) == 65504 && bool(h(0.1)));

    check(abs(h(-2)) == 2 && floor(h(1.5)) == 1 && max(h(1), 2) == 2 && clamp(h(9), 0, 4) == 4 && fma(h(2), 3, 1) == 7);
    check(abs(f32(sqrt(h(2))) - 1.414) < 2e-3 && abs(f32(exp(h(1))) - 2.718) < 8e-3 && sign(h(-3)) == -1);
    check(dot(vec3(h(1), 2, 3), sample.direction) == 20 && mix(h(0), 8, 0.25) == 2 && modf(h(2.5)).whole == 2);
    check(all(mat2x2(h(1), 2, 3, 4) * vec2(h(1), 2) == vec2(7h, 10h)));
    check(mat2x2<f32>(mat2x2(h(1), 2, 3, 4))[1].x == 3);

    check(shared_halves[thread] == 0);
    shared_halves[thread] = STEPS[thread % 3];
    sample.weight += f16(thread);
    workgroupBarrier();
    check(shared_halves[4 - thread] == f16((4 - thread) % 3) + 0.5 && sample.weight == f16(thread + 1) && sample.count == 5);
}
