// The entry point of a body that is also told the thread's subgroup.
@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3<u32>,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
) {
    let group = Index(id.y) * args.grid_width + Index(id.x);
    if group < args.groups {
        run(group, thread, subgroup);
    }
}
