struct Ids {
    @builtin(global_invocation_id) global: vec3<u32>,
    @builtin(workgroup_id) group: vec3<u32>,
}

var<workgroup> seen: array<atomic<u32>, 24>;

@compute @workgroup_size(4, 3, 2)
fn main(
    ids: Ids,
    @builtin(local_invocation_id) local: vec3<u32>,
    @builtin(local_invocation_index) index: u32,
    @builtin(num_workgroups) groups: vec3<u32>,
) {
    check(all(groups == vec3(3u, 2, 2)) && all(ids.group < groups) && all(local < vec3(4u, 3, 2)));
    check(all(ids.global == ids.group * vec3(4u, 3, 2) + local) && index == (local.z * 3 + local.y) * 4 + local.x);
    atomicAdd(&seen[index], 1);
    if all(ids.group == vec3(2u, 1, 1)) {
        workgroupBarrier();
        check(atomicLoad(&seen[23 - index]) == 1);
    }
}
