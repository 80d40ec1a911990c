// [batch, m, k] times [batch, k, n]. A workgroup of DOWN x ACROSS threads owns a HEIGHT x WIDTH tile
// of the result, and steps through k by DEPTH, staging both operands in shared memory. A thread keeps
// ROWS x COLUMNS sums in registers, in runs of up to four, and fetches the next step's operands while
// it multiplies.
//
// Prelude: the ports `load_a`, `load_b` and `store`; `args.m`, `args.n` and `args.k`. An operand
// that is DEEP comes with k as its last axis, and any other with k before its last. The lanes of a
// port divide its last axis.

const DOWN = THREADS / ACROSS;
const ROWS = HEIGHT / DOWN;
const COLUMNS = WIDTH / ACROSS;
const ROW_RUN = min(ROWS, 4);
const COLUMN_RUN = min(COLUMNS, 4);
// The padding keeps runs aligned, and spreads a deep operand's stores over the banks.
const A_PITCH = HEIGHT + 4;
const B_PITCH = WIDTH + 4;
const A_PACKS = HEIGHT * DEPTH / (THREADS * A_LANES);
const B_PACKS = WIDTH * DEPTH / (THREADS * B_LANES);

var<workgroup> a_tile: array<T, DEPTH * A_PITCH>;
var<workgroup> b_tile: array<T, DEPTH * B_PITCH>;

// Where a thread's pack starts in a tile: along its side, and along k.
fn corner(thread: u32, pack: u32, side: u32, lanes: u32, deep: bool) -> vec2<u32> {
    let element = (pack * THREADS + thread) * lanes;
    return select(vec2(element % side, element / side), vec2(element / DEPTH, element % DEPTH), deep);
}

// A pack's position in its operand. Past an edge it repeats the edge, so that no load has a branch.
fn position(batch: Index, along: Index, depth: Index, side: Index, lanes: Index, deep: bool) -> Index {
    let within = select(
        min(depth, args.k - 1) * side + min(along, side - lanes),
        min(along, side - 1) * args.k + min(depth, args.k - lanes),
        deep);
    return batch * side * args.k + within;
}

// The places in a tile of a thread's i-th row and j-th column.
fn row_of(thread: u32, i: u32) -> u32 { return (i / ROW_RUN * DOWN + thread / ACROSS) * ROW_RUN + i % ROW_RUN; }

fn column_of(thread: u32, j: u32) -> u32 {
    return (j / COLUMN_RUN * ACROSS + thread % ACROSS) * COLUMN_RUN + j % COLUMN_RUN;
}

struct Fetched {
    a: array<array<T, A_LANES>, A_PACKS>,
    b: array<array<T, B_LANES>, B_PACKS>,
}

fn fetch(thread: u32, batch: Index, top: Index, left: Index, depth: Index) -> Fetched {
    var fetched: Fetched;
    for (var pack = 0u; pack < A_PACKS; pack++) {
        let at = vec2<Index>(corner(thread, pack, HEIGHT, A_LANES, A_DEEP != 0));
        fetched.a[pack] = load_a(position(batch, top + at.x, depth + at.y, args.m, A_LANES, A_DEEP != 0));
    }
    for (var pack = 0u; pack < B_PACKS; pack++) {
        let at = vec2<Index>(corner(thread, pack, WIDTH, B_LANES, B_DEEP != 0));
        fetched.b[pack] = load_b(position(batch, left + at.x, depth + at.y, args.n, B_LANES, B_DEEP != 0));
    }
    return fetched;
}

// Past the end of k, both tiles get zeros.
fn stage(thread: u32, depth: Index, fetched: ptr<function, Fetched>) {
    for (var pack = 0u; pack < A_PACKS; pack++) {
        let at = corner(thread, pack, HEIGHT, A_LANES, A_DEEP != 0);
        for (var lane = 0u; lane < A_LANES; lane++) {
            let value = select(T(0), fetched.a[pack][lane], depth + Index(at.y) < args.k);
            a_tile[at.y * A_PITCH + at.x + lane * select(1u, A_PITCH, A_DEEP != 0)] = value;
        }
    }
    for (var pack = 0u; pack < B_PACKS; pack++) {
        let at = corner(thread, pack, WIDTH, B_LANES, B_DEEP != 0);
        for (var lane = 0u; lane < B_LANES; lane++) {
            let value = select(T(0), fetched.b[pack][lane], depth + Index(at.y) < args.k);
            b_tile[at.y * B_PITCH + at.x + lane * select(1u, B_PITCH, B_DEEP != 0)] = value;
        }
    }
}

fn run(group: Index, thread: u32) {
    let across = (args.n + WIDTH - 1) / WIDTH;
    let down = (args.m + HEIGHT - 1) / HEIGHT;
    let batch = group / (across * down);
    let top = group / across % down * HEIGHT;
    let left = group % across * WIDTH;

    var sums: array<array<T, COLUMNS>, ROWS>;
    var fetched = fetch(thread, batch, top, left, 0);
    for (var depth = Index(0); depth < args.k; depth += DEPTH) {
        stage(thread, depth, &fetched);
        workgroupBarrier();
        fetched = fetch(thread, batch, top, left, depth + DEPTH);
        for (var k = 0u; k < DEPTH; k++) {
            var a: array<T, ROWS>;
            var b: array<T, COLUMNS>;
            // In turns, which Vulkan's compiler schedules better than one operand after the other.
            for (var i = 0u; i < max(ROWS, COLUMNS); i++) {
                if i < ROWS { a[i] = a_tile[k * A_PITCH + row_of(thread, i)]; }
                if i < COLUMNS { b[i] = b_tile[k * B_PITCH + column_of(thread, i)]; }
            }
            for (var i = 0u; i < ROWS; i++) {
                for (var j = 0u; j < COLUMNS; j++) { sums[i][j] += a[i] * b[j]; }
            }
        }
        workgroupBarrier();
    }

    for (var i = 0u; i < ROWS; i++) {
        for (var j = 0u; j < COLUMNS; j += LANES) {
            let row = top + Index(row_of(thread, i));
            let column = left + Index(column_of(thread, j));
            var pack: array<T, LANES>;
            for (var lane = 0u; lane < LANES; lane++) { pack[lane] = sums[i][j + lane]; }
            if row < args.m && column < args.n { store((batch * args.m + row) * args.n + column, pack); }
        }
    }
}
