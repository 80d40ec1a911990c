// The end of a reduction's last kernel. Prelude: the port `store`, with one lane.
fn emit(slot: Index, state: State) { store(slot, array(finish(state))); }
