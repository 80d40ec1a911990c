// Matmul on any GPU. A workgroup of DOWN x ACROSS threads owns a tile, and stages its operands in shared memory.
// A thread keeps ROWS x COLUMNS sums in registers, in runs of up to four. While it multiplies, it reads its factors
// for the next value of k, and fetches the operands of the next step.
//
// Prelude: that of staging.wgsl, the port `store`, and SUBGROUP, the threads that run in step. TERM tells what is
// summed: products, squared gaps or gaps. If it MIRRORS, a tile off the diagonal is also stored across it.

const DOWN = THREADS / ACROSS;
const ROWS = HEIGHT / DOWN;
const COLUMNS = WIDTH / ACROSS;
const ROW_RUN = min(ROWS, 4);
const COLUMN_RUN = min(COLUMNS, 4);
// The padding keeps runs aligned, and spreads a deep operand's stores over the banks.
const A_PITCH = HEIGHT + 4;
const B_PITCH = WIDTH + 4;

var<workgroup> a_tile: array<T, DEPTH * A_PITCH>;
var<workgroup> b_tile: array<T, DEPTH * B_PITCH>;

fn put_a(at: vec2<u32>, value: T) { a_tile[at.y * A_PITCH + at.x] = value; }

fn put_b(at: vec2<u32>, value: T) { b_tile[at.y * B_PITCH + at.x] = value; }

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

// A thread's factors for one value of k.
struct Slice {
    a: array<T, ROWS>,
    b: array<T, COLUMNS>,
}

fn slice(seat: vec2<u32>, k: u32) -> Slice {
    var own: Slice;
    // In turns, which Vulkan's compiler schedules better than one operand after the other.
    for (var i = 0u; i < max(ROWS, COLUMNS); i++) {
        if i < ROWS { own.a[i] = a_tile[k * A_PITCH + row_of(seat, i)]; }
        if i < COLUMNS { own.b[i] = b_tile[k * B_PITCH + column_of(seat, i)]; }
    }
    return own;
}

fn with_term(sum: T, a: T, b: T) -> T {
    if TERM == 0 { return sum + a * b; }
    let gap = a - b;
    return select(sum + abs(gap), sum + gap * gap, TERM == 1);
}

fn add(sums: ptr<function, array<array<T, COLUMNS>, ROWS>>, own: ptr<function, Slice>) {
    for (var i = 0u; i < ROWS; i++) {
        for (var step = 0u; step < COLUMNS; step++) {
            // Back and forth, so that each product shares a factor with the last.
            let j = select(step, COLUMNS - 1 - step, i % 2 == 1);
            sums[i][j] = with_term(sums[i][j], own.a[i], own.b[j]);
        }
    }
}

fn run(group: Index, thread: u32) {
    let tile = tile_of(group);
    let seat = seat_of(thread);
    var sums: array<array<T, COLUMNS>, ROWS>;
    var fetched = fetch(thread, tile, tile.first);
    land(thread, tile.first, &fetched);
    fetched = fetch(thread, tile, tile.first + DEPTH);
    workgroupBarrier();
    var now = slice(seat, 0);
    for (var depth = tile.first; depth < tile.end; depth += DEPTH) {
        for (var k = 1u; k < DEPTH; k++) {
            let next = slice(seat, k);
            add(&sums, &now);
            now = next;
        }
        workgroupBarrier();
        land(thread, depth + DEPTH, &fetched);
        fetched = fetch(thread, tile, depth + 2 * DEPTH);
        workgroupBarrier();
        let next = slice(seat, 0);
        add(&sums, &now);
        now = next;
    }

    for (var i = 0u; i < ROWS; i++) {
        for (var j = 0u; j < COLUMNS; j += LANES) {
            let row = tile.top + Index(row_of(seat, i));
            let column = tile.left + Index(column_of(seat, j));
            var pack: array<T, LANES>;
            for (var lane = 0u; lane < LANES; lane++) { pack[lane] = sums[i][j + lane]; }
            if row < args.m && column < args.n { store(tile.layer * args.layer_step + row * args.row_step + column, pack); }
        }
    }
    if MIRRORS == 0 || tile.top == tile.left { return; }
    for (var j = 0u; j < COLUMNS; j++) {
        for (var i = 0u; i + LANES <= ROWS; i += LANES) {
            let row = tile.top + Index(row_of(seat, i));
            let column = tile.left + Index(column_of(seat, j));
            var pack: array<T, LANES>;
            for (var lane = 0u; lane < LANES; lane++) { pack[lane] = sums[i + lane][j]; }
            if column < args.n { store(tile.layer * args.layer_step + column * args.row_step + row, pack); }
        }
    }
}
