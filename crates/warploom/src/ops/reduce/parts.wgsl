// Merges the `args.parts` states that `scratch` holds for each of `args.results` results. A team of
// TEAM threads owns a result.
//
// Prelude: an accumulator (see team.wgsl) and `emit`.

const SPACING = 1;

fn run(group: Index, thread: u32) {
    let result = group * (THREADS / TEAM) + Index(thread / TEAM);
    let end = select(Index(0), args.parts, result < args.results);
    var state = start();
    for (var part = Index(thread % TEAM); part < end; part += TEAM) {
        state = merge(state, scratch[result * args.parts + part]);
    }
    state = gather(state, thread);
    if thread % TEAM == 0 && result < args.results { emit(result, state); }
}
