// Attention on any device. A step is two small products with the softmax between them. A thread owns ROWS rows, DOWN
// apart: KEYS of their scores, and RUNS of their sums. Queries and keys pass through shared memory CHUNK columns at a
// time, and values as many keys as then fit, so the depth costs no room.
//
// Prelude: that of softmax.wgsl.

const ROWS = 4;
const DOWN = HEIGHT / ROWS;
const ACROSS = THREADS / DOWN;
const KEYS = WIDTH / ACROSS;
const RUNS = VALUES / RUN / ACROSS;
// In runs. The padding spreads neighbouring rows over the banks.
const LINE = CHUNK / RUN;
const PITCH = LINE + 1;
const VALUE_LINE = VALUES / RUN;
const VALUE_KEYS = min(WIDTH, WIDTH * CHUNK / VALUES);

var<workgroup> staged: array<Run, (HEIGHT + WIDTH) * PITCH>;
// The products, and then the weights, key by key.
var<workgroup> plane: array<T, WIDTH * HEIGHT>;

fn product(row: u32, column: u32) -> T { return plane[column * HEIGHT + row]; }

fn put_weight(row: u32, column: u32, weight: T) { plane[column * HEIGHT + row] = weight; }

// Fills the plane with the products of the keys from `start`.
fn multiply(thread: u32, tile: Tile, start: i32, fetched: ptr<function, array<Row, HEIGHT * LINE / THREADS>>) {
    var products: array<array<T, KEYS>, ROWS>;
    for (var depth = 0u; depth < args.depth; depth += CHUNK) {
        let column = depth + thread % LINE * RUN;
        for (var turn = 0u; turn < HEIGHT * LINE / THREADS; turn++) {
            staged[(turn * THREADS + thread) / LINE * PITCH + thread % LINE] = query_run(tile, fetched[turn], column);
        }
        for (var turn = 0u; turn < WIDTH * LINE / THREADS; turn++) {
            let key = (turn * THREADS + thread) / LINE;
            staged[(HEIGHT + key) * PITCH + thread % LINE] = key_run(tile, start + i32(key), column);
        }
        workgroupBarrier();
        for (var at = args.zero; at < LINE; at++) {
            var queries: array<Run, ROWS>;
            for (var i = 0u; i < ROWS; i++) { queries[i] = staged[(i * DOWN + thread % DOWN) * PITCH + at]; }
            for (var j = 0u; j < KEYS; j++) {
                let key = staged[(HEIGHT + j * ACROSS + thread / DOWN) * PITCH + at];
                for (var i = 0u; i < ROWS; i++) {
                    for (var lane = 0u; lane < RUN; lane++) { products[i][j] += queries[i][lane] * key[lane]; }
                }
            }
        }
        workgroupBarrier();
    }
    for (var i = 0u; i < ROWS; i++) {
        for (var j = 0u; j < KEYS; j++) { put_weight(i * DOWN + thread % DOWN, j * ACROSS + thread / DOWN, products[i][j]); }
    }
    workgroupBarrier();
}

fn run(group: Index, thread: u32) {
    let tile = tile_of(u32(group));
    var tally = open_tally(thread, tile);
    var fetched: array<Row, HEIGHT * LINE / THREADS>;
    for (var turn = 0u; turn < HEIGHT * LINE / THREADS; turn++) { fetched[turn] = row_of(tile, (turn * THREADS + thread) / LINE); }

    var sums: array<array<Run, RUNS>, ROWS>;
    for (var start = tile.first; start < tile.end; start += WIDTH) {
        multiply(thread, tile, start, &fetched);
        weigh(thread, tile, start, &tally);
        // A step's terms are added up apart, so that a long row does not drown them.
        var parts: array<array<Run, RUNS>, ROWS>;
        for (var first = args.zero; first < WIDTH; first += VALUE_KEYS) {
            for (var turn = 0u; turn < VALUE_KEYS * VALUE_LINE / THREADS; turn++) {
                let at = turn * THREADS + thread;
                staged[at] = value_run(tile, start + i32(first + at / VALUE_LINE), at % VALUE_LINE * RUN);
            }
            workgroupBarrier();
            for (var four = args.zero; four < VALUE_KEYS; four += 4) {
                for (var key = 0u; key < 4; key++) {
                    for (var i = 0u; i < ROWS; i++) {
                        let weight = product(i * DOWN + thread % DOWN, first + four + key);
                        for (var j = 0u; j < RUNS; j++) {
                            parts[i][j] += weight * staged[(four + key) * VALUE_LINE + j * ACROSS + thread / DOWN];
                        }
                    }
                }
            }
            workgroupBarrier();
        }
        for (var i = 0u; i < ROWS; i++) {
            for (var j = 0u; j < RUNS; j++) { sums[i][j] = sums[i][j] * factors[i * DOWN + thread % DOWN] + parts[i][j]; }
        }
    }

    close_tally(thread, tile, tally);
    for (var i = 0u; i < ROWS; i++) {
        let row = i * DOWN + thread % DOWN;
        for (var j = 0u; j < RUNS; j++) { store_run(tile, row, (j * ACROSS + thread / DOWN) * RUN, sums[i][j] * factors[row]); }
    }
}
