// Matmul on any GPU. A workgroup of DOWN x ACROSS threads owns a tile, and stages its operands in shared memory.
// A thread keeps ROWS x COLUMNS sums in registers, in runs of up to four, and fetches the next step's operands
// while it multiplies. With two STAGES, a step needs only one barrier.
//
// Prelude: that of staging.wgsl, the port `store`, and SUBGROUP, the threads that run in step.

const DOWN = THREADS / ACROSS;
const ROWS = HEIGHT / DOWN;
const COLUMNS = WIDTH / ACROSS;
const ROW_RUN = min(ROWS, 4);
const COLUMN_RUN = min(COLUMNS, 4);
// The padding keeps runs aligned, and spreads a deep operand's stores over the banks.
const A_PITCH = HEIGHT + 4;
const B_PITCH = WIDTH + 4;

var<workgroup> a_tile: array<T, STAGES * DEPTH * A_PITCH>;
var<workgroup> b_tile: array<T, STAGES * DEPTH * B_PITCH>;

fn put_a(stage: u32, at: vec2<u32>, value: T) { a_tile[(stage * DEPTH + at.y) * A_PITCH + at.x] = value; }

fn put_b(stage: u32, at: vec2<u32>, value: T) { b_tile[(stage * DEPTH + at.y) * B_PITCH + at.x] = value; }

// A thread's place down and across the workgroup. A subgroup has a patch that is as square as can be, in Z order,
// so that its threads read the fewest different values.
fn seat_of(thread: u32) -> vec2<u32> {
    const TALL = min(DOWN, select(select(2, 4, SUBGROUP >= 16), 8, SUBGROUP >= 64));
    const WIDE = SUBGROUP / TALL;
    let lane = thread % SUBGROUP;
    let number = thread / SUBGROUP;
    let within = vec2(lane / (2 * WIDE) * 2 + lane % 2, lane / 2 % WIDE);
    return vec2(number / (ACROSS / WIDE) * TALL, number % (ACROSS / WIDE) * WIDE) + within;
}

// The places in a tile of a thread's i-th row and j-th column.
fn row_of(seat: vec2<u32>, i: u32) -> u32 { return (i / ROW_RUN * DOWN + seat.x) * ROW_RUN + i % ROW_RUN; }

fn column_of(seat: vec2<u32>, j: u32) -> u32 { return (j / COLUMN_RUN * ACROSS + seat.y) * COLUMN_RUN + j % COLUMN_RUN; }

fn run(group: Index, thread: u32) {
    let tile = tile_of(group);
    let seat = seat_of(thread);
    var sums: array<array<T, COLUMNS>, ROWS>;
    var fetched = fetch(thread, tile, tile.first);
    var stage = 0u;
    for (var depth = tile.first; depth < tile.end; depth += DEPTH) {
        land(thread, stage, depth, &fetched);
        workgroupBarrier();
        fetched = fetch(thread, tile, depth + DEPTH);
        for (var k = 0u; k < DEPTH; k++) {
            var a: array<T, ROWS>;
            var b: array<T, COLUMNS>;
            // In turns, which Vulkan's compiler schedules better than one operand after the other.
            for (var i = 0u; i < max(ROWS, COLUMNS); i++) {
                if i < ROWS { a[i] = a_tile[(stage * DEPTH + k) * A_PITCH + row_of(seat, i)]; }
                if i < COLUMNS { b[i] = b_tile[(stage * DEPTH + k) * B_PITCH + column_of(seat, i)]; }
            }
            for (var i = 0u; i < ROWS; i++) {
                for (var j = 0u; j < COLUMNS; j++) { sums[i][j] += a[i] * b[j]; }
            }
        }
        if STAGES == 1 { workgroupBarrier(); } else { stage ^= 1; }
    }

    for (var i = 0u; i < ROWS; i++) {
        for (var j = 0u; j < COLUMNS; j += LANES) {
            let row = tile.top + Index(row_of(seat, i));
            let column = tile.left + Index(column_of(seat, j));
            var pack: array<T, LANES>;
            for (var lane = 0u; lane < LANES; lane++) { pack[lane] = sums[i][j + lane]; }
            if row < args.m && column < args.n { store((tile.layer * args.m + row) * args.n + column, pack); }
        }
    }
}
