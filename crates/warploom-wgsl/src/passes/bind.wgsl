// From the workgroups that run to those that a user's code sees, of which there are `groups`.
//
// Prelude: `SHARE`, how many of those along `x` each one that runs stands for.

// A workgroup's place in the grid, from its place in rows of `width`. The last row may run past
// the end.
fn unfold(id: vec3<u32>, width: u32, groups: vec3<u32>) -> vec3<u32> {
    let linear = id.y * width + id.x;
    // Most long grids have one axis, and a division costs a short kernel much of its time.
    if groups.y * groups.z == 1 {
        return vec3(linear, 0, 0);
    }
    let across = (groups.x - 1) / SHARE + 1;
    let row = linear / across;
    return vec3(linear % across, row % groups.y, row / groups.y);
}

fn shared_out(id: vec3<u32>, turn: u32) -> vec3<u32> { return vec3(id.x * SHARE + turn, id.yz); }

fn is_within(id: vec3<u32>, groups: vec3<u32>) -> bool { return all(id < groups); }
