// Running sums along each row of [rows, length], in `args.parts` parts. A team owns a part, and a thread RUN neighbours.
//
// Prelude: before.wgsl; the ports `load` and `store`; `load_carry`, over [rows, parts], the sum before each part; and
// `store_total`, for each part's own. A sum includes its element unless `args.excludes`.

fn run(group: Index, thread: u32) {
    let slot = group * (THREADS / TEAM) + Index(thread / TEAM);
    let is_there = slot < args.rows * args.parts;
    let base = slot / args.parts * args.length;
    let first = (slot % args.parts * TEAM + Index(thread % TEAM)) * RUN;
    let end = select(Index(0), args.length, is_there);

    // The sums of the run before each element, and of it all.
    var sums: array<T, RUN + 1>;
    for (var step = 0u; step < RUN; step += LANES) {
        let at = first + Index(step);
        var pack = load(select(Index(0), base + at, at < end));
        for (var lane = 0u; lane < LANES; lane++) {
            sums[step + lane + 1] = sums[step + lane] + select(T(0), pack[lane], at + Index(lane) < end);
        }
    }
    let before = sum_before(sums[RUN], thread);
    if !is_there { return; }
    if thread % TEAM == TEAM - 1 { store_total(slot, array(before + sums[RUN])); }

    let carry = T(load_carry(slot)[0]);
    for (var step = 0u; step < RUN; step += LANES) {
        var pack: array<T, LANES>;
        for (var lane = 0u; lane < LANES; lane++) {
            pack[lane] = carry + (before + select(sums[step + lane + 1], sums[step + lane], args.excludes != 0));
        }
        if first + Index(step) < end { store(base + first + Index(step), pack); }
    }
}
