// Stores what it loads. A workgroup owns UNROLL * THREADS * LANES neighbouring positions, and a
// thread owns UNROLL packs of LANES of them, THREADS packs apart.
//
// Prelude: the ports `load` and `store`; `args.count`.

fn run(group: Index, thread: u32) {
    const STRIDE = THREADS * LANES;
    let first = group * (UNROLL * STRIDE) + Index(thread) * LANES;
    if (group + 1) * (UNROLL * STRIDE) <= args.count {
        // No store comes between the loads, so that all of them are in flight together.
        var packs: array<array<T, LANES>, UNROLL>;
        for (var pack = 0u; pack < UNROLL; pack++) {
            packs[pack] = load(first + Index(pack) * STRIDE);
        }
        for (var pack = 0u; pack < UNROLL; pack++) {
            store(first + Index(pack) * STRIDE, packs[pack]);
        }
    } else {
        for (var at = first; at < args.count; at += STRIDE) {
            store(at, load(at));
        }
    }
}
