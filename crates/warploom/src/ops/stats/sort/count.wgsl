// Counts the digits at `args.shift` in each part of a row, which is whole tiles of `args.tile` elements.
//
// Prelude: keys.wgsl and tally.wgsl; the port `store`, over [rows, BINS, parts]; and `store_earlier`, over
// [rows, args.tiles, BINS], for how many of each digit the part has before each tile.

alias Rule = u32;

fn note(value: T, shift: Rule) { count(digit_of(key_of(value), shift, BINS)); }

fn run(group: Index, thread: u32) {
    let row = group / args.parts;
    let part = group % args.parts;
    let each = args.span / args.tile;
    clear_tallies(thread);
    var found = 0u;
    for (var tile = part * each; tile < min((part + 1) * each, args.tiles); tile++) {
        if thread < BINS { store_earlier((row * args.tiles + tile) * BINS + Index(thread), array(found)); }
        tally_from(row, tile * args.tile, args.tile, thread, args.shift);
        found = atomicLoad(&tallies[thread % BINS]);
        workgroupBarrier();
    }
    if thread < BINS { store((row * BINS + Index(thread)) * args.parts + part, array(found)); }
}
