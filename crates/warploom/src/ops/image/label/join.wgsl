// A thread unites the runs of one word with those that they touch in the word before it and in earlier rows.
//
// Prelude: `shape()`; `contacts()`: for the columns to the left, straight on and to the right, a bit for each of the 13
// earlier rows of a box of three.

fn unite(first: u32, second: u32) {
    var a = root_of(first);
    var b = root_of(second);
    while a != b {
        let later = max(a, b);
        a = min(a, b);
        // If another thread was first, its parent must be joined instead.
        let parent = atomicMin(&scratch[parent_of(later)], a);
        if parent == later { break; }
        b = root_of(parent);
    }
}

// Joins each pixel to the one that is `side - 1` columns on in the word `other`.
fn join(word: u32, pixels: u32, other: u32, side: u32) {
    let column = word % args.row_words;
    let straight = peek(cell(PIXELS, other));
    var beside = 0u;
    if side != 1 && column + side - 1 < args.row_words { beside = peek(cell(PIXELS, other + side - 1)); }
    let seen = select(select((straight >> 1) | (beside << 31), (straight << 1) | (beside >> 31), side == 0), straight, side == 1);
    for (var left = starts(pixels & seen); left != 0; left &= left - 1) {
        let bit = countTrailingZeros(left);
        let is_beside = bit + side - 1 > 31;
        let theirs = run_at(select(other, other + side - 1, is_beside), select(straight, beside, is_beside), (bit + side - 1) % 32);
        unite(run_at(word, pixels, bit), theirs);
    }
}

fn run(group: Index, thread: u32) {
    let word = u32(group) * THREADS + thread;
    if word >= args.words { return; }
    let pixels = peek(cell(PIXELS, word));
    if pixels == 0 { return; }
    if args.apart == 0 { join(word, pixels & 1, word, 0); }
    let sizes = vec3<u32>(shape().xyz);
    let row = word / args.row_words;
    let own = vec3(row / sizes[2] / sizes[1], row / sizes[2] % sizes[1], row % sizes[2]);
    for (var side = 0u; side < 3 + args.zero; side++) {
        let rows = select(select(contacts()[2], contacts()[0], side == 0), contacts()[1], side == 1);
        for (var left = u32(rows); left != 0; left &= left - 1) {
            let earlier = countTrailingZeros(left);
            let at = own + vec3(earlier / 9, earlier / 3 % 3, earlier % 3) - 1;
            if all(at < sizes) {
                join(word, pixels, ((at[0] * sizes[1] + at[1]) * sizes[2] + at[2]) * args.row_words + word % args.row_words, side);
            }
        }
    }
}
