// Finds the next digit of each rank's key. A workgroup owns a rank of a row, and a thread a digit.
//
// Prelude: keys.wgsl, before.wgsl, state.wgsl, the array `ranks`, and the port `store`, over [rows, RANKS].

fn run(group: Index, thread: u32) {
    let row = group / RANKS;
    let rank = u32(group % RANKS);
    let state = state_of(row, args.level, rank);
    let prefix = prefix_at(state);
    var slot = rank;
    var sought = 0u;
    var all = ranks();
    for (var other = 0u; other < RANKS; other++) {
        slot = select(slot, min(slot, other), prefix_at(state_of(row, args.level, other)) == prefix);
        sought = select(sought, all[other], other == rank);
    }
    let found = atomicLoad(&scratch[state_of(row, args.level, slot) + COUNTS + Index(thread)]);
    let below = atomicLoad(&scratch[state + BELOW]) + sum_before(found, thread);
    if sought < below || sought >= below + found { return; }

    let key = prefix | (Key(thread) << args.shift);
    if args.level + 1 == args.levels {
        store(group, array(float_of(key)));
    } else {
        put_prefix(state_of(row, args.level + 1, rank), key);
        atomicStore(&scratch[state_of(row, args.level + 1, rank) + BELOW], below);
    }
}
