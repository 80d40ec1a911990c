// Reduces each row of [rows, length], in `args.parts` parts of `args.span` elements. A team of TEAM
// threads owns a part. A thread owns packs of LANES elements, TEAM packs apart, and loads UNROLL
// of them at a time.
//
// Prelude: `items`, an accumulator (see team.wgsl) and `emit`. Each row starts at a multiple of LANES.

const SPACING = 1;
const STRIDE = TEAM * LANES;

fn run(group: Index, thread: u32) {
    let slot = group * (THREADS / TEAM) + Index(thread / TEAM);
    let row = slot / args.parts;
    let base = row * args.length;
    let first = slot % args.parts * args.span;
    let end = select(Index(0), min(args.length, first + args.span), row < args.rows);

    var state = start();
    var at = first + Index(thread % TEAM) * LANES;
    for (; at + (UNROLL - 1) * STRIDE + LANES <= end; at += UNROLL * STRIDE) {
        var packs: array<array<Item, LANES>, UNROLL>;
        for (var pack = 0u; pack < UNROLL; pack++) {
            packs[pack] = items(base + at + Index(pack) * STRIDE);
        }
        for (var pack = 0u; pack < UNROLL; pack++) {
            for (var lane = 0u; lane < LANES; lane++) {
                state = add(state, packs[pack][lane], at + Index(pack * STRIDE + lane));
            }
        }
    }
    for (; at < end; at += STRIDE) {
        var pack = items(base + at);
        for (var lane = 0u; lane < LANES; lane++) {
            if at + Index(lane) < end { state = add(state, pack[lane], at + Index(lane)); }
        }
    }

    state = gather(state, thread);
    if thread % TEAM == 0 && row < args.rows { emit(slot, state); }
}
