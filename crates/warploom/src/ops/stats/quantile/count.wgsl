// For each rank that is sought, counts the digits at `args.shift` of the keys that begin as its own does.
//
// Prelude: keys.wgsl, tally.wgsl and state.wgsl.

struct Rule {
    prefixes: array<Key, RANKS>,
}

// Ranks with one prefix share the bins of the first.
fn note(value: T, rule: Rule) {
    let key = key_of(value);
    let prefix = key & (~Key(DIGITS - 1) << args.shift);
    var slot = u32(RANKS);
    for (var rank = 0u; rank < RANKS; rank++) {
        slot = select(slot, RANKS - 1 - rank, prefix == rule.prefixes[RANKS - 1 - rank]);
    }
    if slot < RANKS { count(slot * DIGITS + digit_of(key, args.shift, DIGITS)); }
}

fn run(group: Index, thread: u32) {
    let row = group / args.parts;
    var rule: Rule;
    for (var rank = 0u; rank < RANKS; rank++) { rule.prefixes[rank] = prefix_at(state_of(row, args.level, rank)); }
    tally(group, thread, rule);
    for (var rank = 0u; rank < RANKS; rank++) {
        let found = atomicLoad(&tallies[rank * DIGITS + thread]);
        if found > 0 { atomicAdd(&scratch[state_of(row, args.level, rank) + COUNTS + Index(thread)], found); }
    }
}
