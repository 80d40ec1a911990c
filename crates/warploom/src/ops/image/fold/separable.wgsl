// Filters along the rows and then down the columns of one staged tile. The first pass leaves its results in the tile. In
// the second, a thread slides down a block. Without weights, the pixels that neighbours share are folded once.
//
// Prelude: `row_weights()`, if it FILTERS_ROWS, and `column_weights()`; `nothing` and `fold`.

// The columns that all windows of a pack hold, and the rows that all of a block's do.
const SHARED_X = select(0, max(PIECE_X - 3, 0), IS_UNWEIGHTED);
const SHARED_Y = select(0, max(PIECE_Y + 1 - ROWS, 0), IS_UNWEIGHTED);

// The results of the pack whose windows start at `first`.
fn along_row(first: u32) -> vec4<T> {
    let weights = row_weights();
    var sums = array(nothing(), nothing(), nothing(), nothing());
    var core = nothing();
    for (var pack = 0u; pack < SPAN; pack++) {
        let values = tile[first + pack];
        for (var lane = 0u; lane < 4; lane++) {
            // Before the first window, this wraps and matches nothing.
            let at = 4 * pack + lane - SHIFT;
            if at - 3 < SHARED_X {
                core = fold(core, values[lane], weights[0]);
            } else {
                for (var own = 0u; own < 4; own++) {
                    if at - own < PIECE_X { sums[own] = fold(sums[own], values[lane], weights[at - own]); }
                }
            }
        }
    }
    let own = vec4(sums[0], sums[1], sums[2], sums[3]);
    return select(own, max(own, vec4(core)), SHARED_X > 0);
}

fn folded(sums: vec4<T>, values: vec4<T>, weight: Pixel) -> vec4<T> {
    return vec4(
        fold(sums[0], values[0], weight), fold(sums[1], values[1], weight),
        fold(sums[2], values[2], weight), fold(sums[3], values[3], weight));
}

fn down_block(first: u32) -> array<vec4<T>, ROWS> {
    let weights = column_weights();
    var sums: array<vec4<T>, ROWS>;
    var core = vec4(nothing());
    for (var row = ROWS - 1u; row < ROWS - 1 + SHARED_Y; row++) {
        core = folded(core, tile[first + row * PITCH], weights[0]);
    }
    for (var own = 0u; own < ROWS; own++) { sums[own] = core; }
    for (var row = 0u; row < ROWS + PIECE_Y - 1; row++) {
        if row - (ROWS - 1) < SHARED_Y {
            // It is in `core`.
        } else {
            let values = tile[first + row * PITCH];
            for (var own = 0u; own < ROWS; own++) {
                if row - own < PIECE_Y { sums[own] = folded(sums[own], values, weights[row - own]); }
            }
        }
    }
    return sums;
}

fn run(group: Index, thread: u32) {
    let corner = corner_of(group);
    stage(corner - before(), thread);
    workgroupBarrier();
    if FILTERS_ROWS == 1 {
        for (var top = 0u; top < TALL + args.zero; top += THREADS / ACROSS) {
            let row = top + thread / ACROSS;
            let own = row * PITCH + thread % ACROSS;
            var sums: vec4<T>;
            if row < TALL { sums = along_row(own); }
            workgroupBarrier();
            if row < TALL { tile[own] = sums; }
        }
        workgroupBarrier();
    }
    for (var block = thread; block < BLOCKS + args.zero; block += THREADS) {
        store_block(corner, block, down_block(start_of(block)));
    }
}
