// Folds a window of any shape, a piece at a time and in row-major order. A thread owns one block, whose rows slide
// through its registers.
//
// Prelude: the ports `footprint` and `weight`, over the window; `window()`; `nothing` and `fold`. Each piece has
// the first SURE_Y x SURE_X taps, and may be the ONLY one. GAPS tells whether a footprint leaves out NONE, or SOME, or may.

const NONE = 0;
const SOME = 1;
const TAPS = PIECE_Y * PIECE_X;

var<workgroup> weights: array<Pixel, TAPS>;
var<workgroup> taken: array<u32, TAPS>;

fn stage_weights(offset: vec4<i32>, thread: u32) {
    let sizes = vec4<Index>(window());
    for (var tap = thread; tap < TAPS; tap += THREADS) {
        let at = vec4<Index>(moved(offset, tap / PIECE_X, tap % PIECE_X));
        let is_within = all(at < sizes);
        let number = select(Index(0), ((at[0] * sizes[1] + at[1]) * sizes[2] + at[2]) * sizes[3] + at[3], is_within);
        weights[tap] = weight(number)[0];
        taken[tap] = u32(is_within && footprint(number)[0] != 0);
    }
}

fn fold_piece(first: u32, so_far: array<vec4<T>, ROWS>, has_gaps: bool) -> array<vec4<T>, ROWS> {
    var sums = so_far;
    var packs: array<array<vec4<T>, SPAN>, ROWS + PIECE_Y - 1>;
    for (var y = 0u; y < PIECE_Y; y++) {
        for (var x = 0u; x < PIECE_X; x++) {
            // A pack is read when a tap first needs it.
            for (var row = 0u; row < ROWS; row++) {
                let newest = (SHIFT + x + 3) / 4;
                if y * (ROWS - 1 - row) == 0 {
                    if x == 0 { packs[y + row][0] = tile[first + (y + row) * PITCH]; }
                    if x * ((SHIFT + x + 3) % 4) == 0 { packs[y + row][newest] = tile[first + (y + row) * PITCH + newest]; }
                }
            }
            let factor = weights[y * PIECE_X + x];
            if (!has_gaps && y < SURE_Y && x < SURE_X) || taken[y * PIECE_X + x] != 0 {
                for (var row = 0u; row < ROWS; row++) {
                    for (var lane = 0u; lane < 4; lane++) {
                        let at = SHIFT + x + lane;
                        sums[row][lane] = fold(sums[row][lane], packs[y + row][at / 4][at % 4], factor);
                    }
                }
            }
        }
    }
    return sums;
}

fn piece_has_gaps() -> bool {
    var all_taken = 1u;
    for (var y = 0u; y < SURE_Y; y++) {
        for (var x = 0u; x < SURE_X; x++) { all_taken &= taken[y * PIECE_X + x]; }
    }
    return all_taken == 0;
}

fn run(group: Index, thread: u32) {
    let corner = corner_of(group);
    var sums: array<vec4<T>, ROWS>;
    for (var row = 0u; row < ROWS; row++) { sums[row] = vec4(nothing()); }
    var offset = vec4(0);
    loop {
        // Unless this seems to change, a compiler keeps the place of each of the thread's packs in registers.
        let own = thread + u32(offset[3]) * args.zero;
        stage_weights(offset, own);
        stage(corner - before() + offset, own);
        workgroupBarrier();
        if thread < BLOCKS {
            if GAPS == SOME || (GAPS != NONE && piece_has_gaps()) {
                sums = fold_piece(start_of(own), sums, true);
            } else {
                sums = fold_piece(start_of(own), sums, false);
            }
        }
        offset[3] += PIECE_X;
        if offset[3] >= window()[3] { offset = vec4(offset.xy, offset[2] + PIECE_Y, 0); }
        if offset[2] >= window()[2] { offset = vec4(offset[0], offset[1] + 1, 0, 0); }
        if offset[1] >= window()[1] { offset = vec4(offset[0] + 1, 0, 0, 0); }
        if ONLY == 1 || offset[0] >= window()[0] { break; }
        workgroupBarrier();
    }
    if thread < BLOCKS { store_block(corner, thread, sums); }
}
