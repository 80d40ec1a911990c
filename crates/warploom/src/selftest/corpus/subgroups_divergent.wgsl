// An operation is among the lanes that took the same branch.

@compute @workgroup_size(128)
fn main(@builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_size) size: u32) {
    if lane % 2 == 0 {
        check(subgroupAdd(1u) == size / 2);
    } else {
        check(subgroupMin(lane) == 1);
    }
    for (var turn = 0u; turn < lane % 4; turn++) {
        check(subgroupAdd(1u) == size / 4 * (3 - turn));
    }
    check(subgroupAdd(1u) == size);
}
