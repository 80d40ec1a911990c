// A grid too long for one axis is folded into rows, the last of which may be short.
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let group = Index(id.y) * args.grid_width + Index(id.x);
    if group < args.groups {
        run(group, thread);
    }
}
