// Counts the digits at `args.shift` in each part of a row.
//
// Prelude: keys.wgsl, tally.wgsl, and the port `store`, over [rows, BINS, parts].

alias Rule = u32;

fn note(value: T, shift: Rule) { count(digit_of(key_of(value), shift, BINS)); }

fn run(group: Index, thread: u32) {
    tally(group, thread, args.shift);
    if thread < BINS {
        let digit = group / args.parts * BINS + Index(thread);
        store(digit * args.parts + group % args.parts, array(atomicLoad(&tallies[thread])));
    }
}
