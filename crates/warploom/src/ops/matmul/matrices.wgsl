// The left operand of staging.wgsl, from the port `load_a` over matrices.

fn take_a(batch: Index, row: Index, depth: Index) -> Taken {
    return Taken(load_a(position(batch, row, depth, args.m, A_LANES, A_DEEP != 0)), true);
}
