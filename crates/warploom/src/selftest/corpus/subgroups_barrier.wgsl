var<workgroup> posted: array<u32, 128>;

@compute @workgroup_size(128)
fn main(@builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_size) size: u32, @builtin(subgroup_id) subgroup: u32) {
    posted[subgroup * size + lane] = lane + 1;
    subgroupBarrier();
    check(posted[subgroup * size + (lane ^ 1)] == (lane ^ 1) + 1);
    check(subgroupAdd(f16(f(0.5))) == f16(size / 2));
    check(subgroupShuffleXor(i64(lane) << 40, 1) == i64(lane ^ 1) << 40);
}
