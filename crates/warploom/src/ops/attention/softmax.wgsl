// The online softmax of the kernels in WGSL, which take WIDTH keys a step. SHARERS threads keep each row's tally, and
// neighbouring threads have neighbouring rows.
//
// Prelude: that of tile.wgsl, and the ports `load_k` and `load_v`. The kernel defines `product(row, column)`, which
// gives a query times a key of this step, and `put_weight(row, column, weight)`.

alias Run = vec4<T>;
const RUN = 4;

const SHARERS = min(THREADS / HEIGHT, min(WIDTH, 32));
const SHARE = WIDTH / SHARERS;

var<workgroup> shares: array<T, HEIGHT * SHARERS>;
// What each row's sums so far must be multiplied by.
var<workgroup> factors: array<T, HEIGHT>;

struct Tally {
    row: Row,
    greatest: T,
    // Of this thread's weights.
    total: T,
}

// Past the tile's last key it repeats that, since what lies beyond may be anything. Past the depth it has zeros.
fn key_run(tile: Tile, key: i32, column: u32) -> Run {
    var values: Run;
    for (var at = 0u; at < RUN; at += LANES) {
        let pack = load_k(tile.batch, tile.key_head, u32(min(key, tile.end - 1)), min(column + at, args.depth - LANES));
        for (var lane = 0u; lane < LANES; lane++) { values[at + lane] = select(T(0), pack[lane], column + at < args.depth); }
    }
    return values;
}

// `column` counts from the tile's left.
fn value_run(tile: Tile, key: i32, column: u32) -> Run {
    var values: Run;
    for (var at = 0u; at < RUN; at += LANES) {
        let within = min(tile.left + column + at, args.value_depth - LANES);
        let pack = load_v(tile.batch, tile.key_head, u32(min(key, tile.end - 1)), within);
        for (var lane = 0u; lane < LANES; lane++) { values[at + lane] = pack[lane]; }
    }
    return values;
}

fn open_tally(thread: u32, tile: Tile) -> Tally { return Tally(row_of(tile, thread % HEIGHT), hidden(), 0); }

// Turns the products of the keys from `start` into weights, and sets `factors`. A barrier comes before and after it.
fn weigh(thread: u32, tile: Tile, start: i32, tally: ptr<function, Tally>) {
    let row = thread % HEIGHT;
    let is_sharer = thread < HEIGHT * SHARERS;
    var scores: array<T, SHARE>;
    var greatest = tally.greatest;
    if is_sharer {
        for (var i = 0u; i < SHARE; i++) {
            let column = i * SHARERS + thread / HEIGHT;
            let key = start + i32(column);
            let score = biased(product(row, column), tile.batch, tally.row.head, tally.row.query, key);
            scores[i] = select(hidden(), score, (key >= tally.row.first) & (key < tally.row.end));
            // A NaN need not survive this, since it reaches the total.
            greatest = max(greatest, scores[i]);
        }
        shares[thread] = greatest;
    }
    workgroupBarrier();
    if is_sharer {
        for (var sharer = 0u; sharer < SHARERS; sharer++) { greatest = max(greatest, shares[sharer * HEIGHT + row]); }
        // While a row has seen nothing, its weights are zeros.
        let centre = select(T(0), greatest, wl_isfinite_T(greatest));
        let factor = wl_rough_exp_T(wl_settled_T(tally.greatest - centre));
        var total = T(0);
        for (var i = 0u; i < SHARE; i++) {
            let weight = wl_rough_exp_T(wl_settled_T(scores[i] - centre));
            put_weight(row, i * SHARERS + thread / HEIGHT, weight);
            total += weight;
        }
        tally.total = tally.total * factor + total;
        tally.greatest = greatest;
        if thread < HEIGHT { factors[row] = factor; }
    }
}

// Sets `factors` for the last time, between barriers of its own.
fn close_tally(thread: u32, tile: Tile, tally: Tally) {
    if thread < HEIGHT * SHARERS { shares[thread] = tally.total; }
    workgroupBarrier();
    if thread < HEIGHT {
        var total = T(0);
        for (var sharer = 0u; sharer < SHARERS; sharer++) { total += shares[sharer * HEIGHT + thread]; }
        factors[thread] = close_row(tile, thread, tally.greatest, total, true);
    }
    workgroupBarrier();
}
