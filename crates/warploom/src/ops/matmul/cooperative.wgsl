// Matmul on matrix units. Each of a workgroup's TEAMS subgroups owns a part of its tile, ACROSS of them side by
// side, as ROWS x COLUMNS matrices of sums. If the driver picks smaller subgroups, the spare ones repeat the work
// of others, since a branch would have compilers put off each fetch until its values are needed.
//
// Prelude: that of staging.wgsl, the port `store`, and the types Left, Right and Sums, which are SIDE x SIDE.

const ROWS = HEIGHT / (TEAMS / ACROSS) / SIDE;
const COLUMNS = WIDTH / ACROSS / SIDE;
// A tile keeps its operand's order. The padding spreads a matrix's lines over the banks.
const A_PITCH = select(HEIGHT, DEPTH, A_DEEP != 0) + 8;
const B_PITCH = select(WIDTH, DEPTH, B_DEEP != 0) + 8;
const A_SIZE = select(DEPTH, HEIGHT, A_DEEP != 0) * A_PITCH;
const B_SIZE = select(DEPTH, WIDTH, B_DEEP != 0) * B_PITCH;

var<workgroup> a_tile: array<f16, A_SIZE>;
var<workgroup> b_tile: array<f16, B_SIZE>;
var<workgroup> patches: array<f32, TEAMS * SIDE * SIDE>;

fn place(at: vec2<u32>, pitch: u32, deep: bool) -> u32 { return select(at.y * pitch + at.x, at.x * pitch + at.y, deep); }

fn put_a(at: vec2<u32>, value: f32) { a_tile[place(at, A_PITCH, A_DEEP != 0)] = f16(value); }

fn put_b(at: vec2<u32>, value: f32) { b_tile[place(at, B_PITCH, B_DEEP != 0)] = f16(value); }

fn left(at: vec2<u32>) -> Left {
    let start = &a_tile[place(at, A_PITCH, A_DEEP != 0)];
    let pitch = u32(A_PITCH);
    if A_DEEP != 0 { return coopLoadT<Left>(start, pitch); }
    return coopLoad<Left>(start, pitch);
}

fn right(at: vec2<u32>) -> Right {
    let start = &b_tile[place(at, B_PITCH, B_DEEP != 0)];
    let pitch = u32(B_PITCH);
    if B_DEEP != 0 { return coopLoad<Right>(start, pitch); }
    return coopLoadT<Right>(start, pitch);
}

// This and the next are called by whole subgroups. As functions of their own they pass naga's check, which
// knows only of control flow that is the same for the whole workgroup.
fn multiply(sums: ptr<function, array<Sums, ROWS * COLUMNS>>, part: vec2<u32>) {
    for (var k = 0u; k < DEPTH; k += SIDE) {
        for (var i = 0u; i < ROWS; i++) {
            let a = left(vec2(part.x + i * SIDE, k));
            for (var j = 0u; j < COLUMNS; j++) {
                let b = right(vec2(part.y + j * SIDE, k));
                sums[i * COLUMNS + j] = coopMultiplyAdd(a, b, sums[i * COLUMNS + j]);
            }
        }
    }
}

fn put_sums(team: u32, sums: Sums) {
    let start = &patches[team * SIDE * SIDE];
    let pitch = u32(SIDE);
    coopStoreT(sums, start, pitch);
}

// Where a team's part starts in the tile.
fn part_of(team: u32) -> vec2<u32> { return vec2(team / ACROSS * ROWS, team % ACROSS * COLUMNS) * SIDE; }

fn run(group: Index, thread: u32, subgroup: u32) {
    let tile = tile_of(group);
    let part = part_of(subgroup % TEAMS);
    var sums: array<Sums, ROWS * COLUMNS>;
    var fetched = fetch(thread, tile, tile.first);
    for (var depth = tile.first; depth < tile.end; depth += DEPTH) {
        land(thread, depth, &fetched);
        fetched = fetch(thread, tile, depth + DEPTH);
        workgroupBarrier();
        multiply(&sums, part);
        workgroupBarrier();
    }

    // One matrix of each team at a time.
    for (var turn = 0u; turn < ROWS * COLUMNS; turn++) {
        if subgroup < TEAMS { put_sums(subgroup, sums[turn]); }
        workgroupBarrier();
        for (var at = thread * LANES; at < TEAMS * SIDE * SIDE; at += THREADS * LANES) {
            let within = part_of(at / (SIDE * SIDE)) + vec2(turn / COLUMNS, turn % COLUMNS) * SIDE;
            let row = tile.top + Index(within.x + at / SIDE % SIDE);
            let column = tile.left + Index(within.y + at % SIDE);
            var pack: array<f32, LANES>;
            for (var lane = 0u; lane < LANES; lane++) { pack[lane] = patches[at + lane]; }
            if row < args.m && column < args.n { store(tile.layer * args.layer_step + row * args.row_step + column, pack); }
        }
        workgroupBarrier();
    }
}
