// What is known of each of a row's RANKS at each level, in the scratch: the digits of its key so far, how many keys are
// below any that begins so, and the counts of the next digit. All starts as zero.

const DIGITS = THREADS;
const BELOW = 4;
const COUNTS = 8;

fn state_of(row: Index, level: u32, rank: u32) -> Index {
    return ((row * Index(args.levels) + Index(level)) * RANKS + Index(rank)) * (COUNTS + DIGITS);
}

// It lies in halves of words, since not every driver widens a word without its sign.
fn prefix_at(state: Index) -> Key {
    var prefix = Key(0);
    for (var half = 0u; half < 2 * WORDS; half++) { prefix |= Key(atomicLoad(&scratch[state + Index(half)])) << (16 * half); }
    return prefix;
}

fn put_prefix(state: Index, prefix: Key) {
    for (var half = 0u; half < 2 * WORDS; half++) { atomicStore(&scratch[state + Index(half)], u32(prefix >> (16 * half)) & 0xffff); }
}
