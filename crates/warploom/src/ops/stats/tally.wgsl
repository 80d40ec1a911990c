// Counts into BINS in shared memory. A workgroup owns one of the `args.parts` parts of a row, of `args.span` elements.
// A thread owns packs of LANES elements, THREADS packs apart.
//
// Prelude: the port `load`, over rows of `args.length`. The kernel defines `Rule` and `note(value, rule)`.

var<workgroup> tallies: array<atomic<u32>, BINS>;

fn count(bin: u32) { atomicAdd(&tallies[bin], 1u); }

fn clear_tallies(thread: u32) {
    for (var bin = thread; bin < BINS; bin += THREADS) { atomicStore(&tallies[bin], 0u); }
    workgroupBarrier();
}

// Notes so many elements from `first` on, or those that the row has.
fn tally_from(row: Index, first: Index, most: Index, thread: u32, rule: Rule) {
    const PACKS = min(8, 16 / LANES);
    const STRIDE = THREADS * LANES;
    let base = row * args.length;
    let end = min(first + most, args.length);
    var at = first + Index(thread) * LANES;
    for (; at + (PACKS - 1) * STRIDE + LANES <= end; at += PACKS * STRIDE) {
        var packs: array<array<T, LANES>, PACKS>;
        for (var pack = 0u; pack < PACKS; pack++) { packs[pack] = load(base + at + Index(pack) * STRIDE); }
        for (var pack = 0u; pack < PACKS; pack++) {
            for (var lane = 0u; lane < LANES; lane++) { note(packs[pack][lane], rule); }
        }
    }
    for (; at < end; at += STRIDE) {
        var pack = load(base + at);
        for (var lane = 0u; lane < LANES; lane++) {
            if at + Index(lane) < end { note(pack[lane], rule); }
        }
    }
    workgroupBarrier();
}

// Notes the workgroup's part.
fn tally(group: Index, thread: u32, rule: Rule) {
    clear_tallies(thread);
    tally_from(group / args.parts, group % args.parts * args.span, args.span, thread, rule);
}
