// The end of a kernel that leaves its states for parts.wgsl.
fn emit(slot: Index, state: State) { scratch[slot] = state; }
