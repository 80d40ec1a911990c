override THREADS = 64u;
override SLOTS = THREADS * 2;
override SCALE: f32 = 0.5;
@id(7) override FLIPPED = true;

var<workgroup> sums: array<u32, SLOTS>;
var<workgroup> limit: u32;
var<workgroup> odd: array<bool, 3>;

fn total(thread: u32) -> u32 {
    for (var stride = THREADS / 2; stride > 0; stride /= 2) {
        workgroupBarrier();
        if thread < stride {
            sums[thread] += sums[thread + stride];
        }
    }
    return workgroupUniformLoad(&sums[0]);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3<u32>) {
    // Whatever ran here before, workgroup memory starts as zeros.
    check(sums[thread] == 0 && sums[THREADS + thread] == 0 && limit == 0 && !odd[thread % 3]);
    workgroupBarrier();
    sums[thread] = select(thread, THREADS - 1 - thread, FLIPPED) + group.x;
    sums[THREADS + thread] = 77;
    if thread == 0 {
        limit = group.y + 2;
        odd[2] = true;
    }
    workgroupBarrier();
    check(sums[THREADS - 1 - thread] == thread + group.x && SCALE * f(4) == 2 && sums[u(1000)] == 77 && odd[2]);
    check(total(thread) == THREADS * (THREADS - 1) / 2 + THREADS * group.x);

    let rounds = workgroupUniformLoad(&limit);
    for (var round = 0u; round < rounds; round++) {
        if thread == round {
            limit++;
        }
        storageBarrier();
        workgroupBarrier();
    }
    check(limit == 2 * rounds);
}
