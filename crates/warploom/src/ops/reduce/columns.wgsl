// Reduces the middle axis of [outer, length, inner], in `args.parts` parts of `args.span` rows. A
// workgroup owns a part of SPACING packs of LANES neighbouring results. A team of TEAM threads owns
// one pack; a thread takes every TEAM-th row, and loads UNROLL of them at a time.
//
// Prelude: `items`, an accumulator (see team.wgsl) and `emit`; `args.results`, and `args.inner`, a multiple
// of LANES.

const SPACING = THREADS / TEAM;

fn run(group: Index, thread: u32) {
    let tiles = args.groups / args.parts;
    let part = group / tiles;
    let result = (group % tiles * SPACING + Index(thread % SPACING)) * LANES;
    let base = result / args.inner * args.length * args.inner + result % args.inner;
    let end = select(Index(0), min(args.length, (part + 1) * args.span), result < args.results);

    var states: array<State, LANES>;
    for (var lane = 0u; lane < LANES; lane++) { states[lane] = start(); }
    var row = part * args.span + Index(thread / SPACING);
    for (; row + (UNROLL - 1) * TEAM < end; row += UNROLL * TEAM) {
        var packs: array<array<Item, LANES>, UNROLL>;
        for (var pack = 0u; pack < UNROLL; pack++) {
            packs[pack] = items(base + (row + Index(pack) * TEAM) * args.inner);
        }
        for (var pack = 0u; pack < UNROLL; pack++) {
            for (var lane = 0u; lane < LANES; lane++) {
                states[lane] = add(states[lane], packs[pack][lane], row + Index(pack) * TEAM);
            }
        }
    }
    for (; row < end; row += TEAM) {
        var pack = items(base + row * args.inner);
        for (var lane = 0u; lane < LANES; lane++) { states[lane] = add(states[lane], pack[lane], row); }
    }

    for (var lane = 0u; lane < LANES; lane++) {
        let state = gather(states[lane], thread);
        if thread < SPACING && result < args.results { emit((result + Index(lane)) * args.parts + part, state); }
        workgroupBarrier();
    }
}
