// Attention on matrix units. Each of a workgroup's TEAMS subgroups owns STRIPS strips of SIDE rows, and keeps their
// queries in its registers. WGSL cannot reach a matrix's elements, so each product goes to the plane, turned, where
// the threads of softmax.wgsl take it up; they also keep the sums. Operands pass through shared memory WIDTH columns
// at a time. If the driver picks smaller subgroups, the spare ones repeat the work of others.
//
// Prelude: that of softmax.wgsl; CHUNKS, which cover the depth; and the types Left, Right and Sums, of SIDE x SIDE.

const STRIPS = HEIGHT / TEAMS / SIDE;
const SLICES = WIDTH / SIDE;
const LINE = WIDTH / RUN;
// The runs of a chunk that a thread sums, and those that it fetches.
const RUNS = LINE / SHARERS;
const TURNS = WIDTH * LINE / THREADS;
// The padding spreads a matrix's lines over the banks.
const PITCH = WIDTH + 8;
const WEIGHT_PITCH = HEIGHT + 8;
const PLANE_PITCH = HEIGHT + 4;

// A chunk of keys or of values.
var<workgroup> staged: array<f16, WIDTH * PITCH>;
// A chunk of queries at first, and then the weights, key by key.
var<workgroup> weights: array<f16, max(HEIGHT * PITCH, WIDTH * WEIGHT_PITCH)>;
var<workgroup> plane: array<f32, WIDTH * PLANE_PITCH>;

alias Queries = array<Right, SLICES * STRIPS>;
alias Products = array<Sums, SLICES * STRIPS>;
alias Fetched = array<Run, TURNS>;

fn product(row: u32, column: u32) -> T { return plane[column * PLANE_PITCH + row]; }

fn put_weight(row: u32, column: u32, weight: T) { weights[column * WEIGHT_PITCH + row] = f16(weight); }

// The next four are called by whole subgroups, whose rows start at `top`. As functions of their own they pass naga's
// check, which knows only of control flow that is the same for the whole workgroup.
fn take_queries(top: u32) -> Queries {
    let pitch = u32(PITCH);
    var queries: Queries;
    for (var i = 0u; i < SLICES * STRIPS; i++) {
        let start = &weights[(top + i % STRIPS * SIDE) * PITCH + i / STRIPS * SIDE];
        queries[i] = coopLoad<Right>(start, pitch);
    }
    return queries;
}

fn multiply_keys(products: ptr<function, Products>, queries: Queries) {
    let pitch = u32(PITCH);
    for (var k = 0u; k < SLICES; k++) {
        for (var j = 0u; j < SLICES; j++) {
            let start = &staged[j * SIDE * PITCH + k * SIDE];
            let keys = coopLoadT<Left>(start, pitch);
            for (var i = 0u; i < STRIPS; i++) {
                products[j * STRIPS + i] = coopMultiplyAdd(keys, queries[k * STRIPS + i], products[j * STRIPS + i]);
            }
        }
    }
}

fn multiply_values(products: ptr<function, Products>, top: u32) {
    let pitch = u32(PITCH);
    let weight_pitch = u32(WEIGHT_PITCH);
    for (var k = 0u; k < SLICES; k++) {
        for (var i = 0u; i < STRIPS; i++) {
            let first = &weights[k * SIDE * WEIGHT_PITCH + top + i * SIDE];
            let strip = coopLoadT<Right>(first, weight_pitch);
            for (var j = 0u; j < SLICES; j++) {
                let start = &staged[k * SIDE * PITCH + j * SIDE];
                products[j * STRIPS + i] = coopMultiplyAdd(coopLoad<Left>(start, pitch), strip, products[j * STRIPS + i]);
            }
        }
    }
}

fn put_products(products: ptr<function, Products>, top: u32) {
    let pitch = u32(PLANE_PITCH);
    for (var i = 0u; i < SLICES * STRIPS; i++) {
        let start = &plane[i / STRIPS * SIDE * PLANE_PITCH + top + i % STRIPS * SIDE];
        let sums = products[i];
        coopStoreT(sums, start, pitch);
    }
}

// Where a thread's run of some turn lies in a chunk.
fn spot(thread: u32, turn: u32) -> vec2<u32> { return vec2((turn * THREADS + thread) / LINE, thread % LINE * RUN); }

fn fetch_keys(thread: u32, tile: Tile, start: i32, chunk: u32) -> Fetched {
    var fetched: Fetched;
    for (var turn = 0u; turn < TURNS; turn++) {
        fetched[turn] = key_run(tile, start + i32(spot(thread, turn).x), chunk * WIDTH + spot(thread, turn).y);
    }
    return fetched;
}

fn fetch_values(thread: u32, tile: Tile, start: i32, chunk: u32) -> Fetched {
    var fetched: Fetched;
    for (var turn = 0u; turn < TURNS; turn++) {
        fetched[turn] = value_run(tile, start + i32(spot(thread, turn).x), chunk * WIDTH + spot(thread, turn).y);
    }
    return fetched;
}

fn land(thread: u32, fetched: ptr<function, Fetched>) {
    for (var turn = 0u; turn < TURNS; turn++) {
        let at = spot(thread, turn);
        for (var lane = 0u; lane < RUN; lane++) { staged[at.x * PITCH + at.y + lane] = f16(fetched[turn][lane]); }
    }
    workgroupBarrier();
}

// The first column of one of a thread's runs of sums, within a chunk.
fn column_of(thread: u32, at: u32) -> u32 { return (thread / HEIGHT * RUNS + at) * RUN; }

fn run(group: Index, thread: u32, subgroup: u32) {
    let tile = tile_of(u32(group));
    let top = subgroup % TEAMS * STRIPS * SIDE;
    let row = thread % HEIGHT;
    var tally = open_tally(thread, tile);
    var queries: array<Queries, CHUNKS>;
    for (var chunk = 0u; chunk < CHUNKS; chunk++) {
        for (var turn = 0u; turn < HEIGHT * LINE / THREADS; turn++) {
            let at = spot(thread, turn);
            let values = query_run(tile, row_of(tile, at.x), chunk * WIDTH + at.y);
            for (var lane = 0u; lane < RUN; lane++) { weights[at.x * PITCH + at.y + lane] = f16(values[lane]); }
        }
        workgroupBarrier();
        queries[chunk] = take_queries(top);
        workgroupBarrier();
    }

    var sums: array<array<Run, RUNS>, VALUES / WIDTH>;
    for (var start = tile.first; start < tile.end; start += WIDTH) {
        var scores = Products();
        for (var chunk = 0u; chunk < CHUNKS; chunk++) {
            var keys = fetch_keys(thread, tile, start, chunk);
            if chunk > 0 { workgroupBarrier(); }
            land(thread, &keys);
            multiply_keys(&scores, queries[chunk]);
        }
        if subgroup < TEAMS { put_products(&scores, top); }
        workgroupBarrier();
        for (var chunk = 0u; chunk < VALUES / WIDTH; chunk++) {
            var values = fetch_values(thread, tile, start, chunk);
            if chunk == 0 { weigh(thread, tile, start, &tally); }
            land(thread, &values);
            var parts = Products();
            multiply_values(&parts, top);
            if subgroup < TEAMS { put_products(&parts, top); }
            workgroupBarrier();
            for (var j = 0u; j < RUNS; j++) {
                for (var lane = 0u; lane < RUN; lane++) {
                    sums[chunk][j][lane] = sums[chunk][j][lane] * factors[row] + product(row, column_of(thread, j) + lane);
                }
            }
        }
    }

    close_tally(thread, tile, tally);
    for (var chunk = 0u; chunk < VALUES / WIDTH; chunk++) {
        for (var j = 0u; j < RUNS; j++) { store_run(tile, row, chunk * WIDTH + column_of(thread, j), sums[chunk][j] * factors[row]); }
    }
}
