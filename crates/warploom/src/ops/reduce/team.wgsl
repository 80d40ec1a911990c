// Merges the states of a team: TEAM threads, SPACING apart. Its first thread gets the result. The
// tree is fixed, so the bits are the same on every run.
//
// An accumulator defines the type `State`, and the functions `start()`,
// `add(state, item, position)`, `merge(state, state)` and `finish(state)`.

var<workgroup> team_states: array<State, THREADS>;

fn gather(own: State, thread: u32) -> State {
    let member = thread / SPACING % TEAM;
    var state = own;
    // The zero hides the count. Unrolling the merges would cost compile time, and gain nothing.
    for (var half = TEAM / 2 + select(0u, args.zero, TEAM > 1); half > 0; half /= 2) {
        if member >= half && member < 2 * half { team_states[thread] = state; }
        workgroupBarrier();
        if member < half { state = merge(state, team_states[thread + half * SPACING]); }
    }
    return state;
}
