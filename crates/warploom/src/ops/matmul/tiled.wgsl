// [batch, m, k] times [batch, k, n]. A workgroup of 16 x 16 threads owns a TILE x TILE square of the
// result, and steps through k by DEPTH, staging both operands in shared memory. A thread keeps
// EACH x EACH sums in registers, in runs of RUN, and fetches the next step's operands while it
// multiplies.
//
// Prelude: the ports `load_a`, `load_b` and `store`; `args.m`, `args.n` and `args.k`. An operand
// that is DEEP comes with k as its last axis, and any other with k before its last. The lanes of a
// port divide its last axis.

const EACH = TILE / 16;
const RUN = min(EACH, 4);
// The padding keeps runs aligned, and spreads a deep operand's stores over the banks.
const PITCH = TILE + 4;
const A_PACKS = TILE * DEPTH / (THREADS * A_LANES);
const B_PACKS = TILE * DEPTH / (THREADS * B_LANES);

var<workgroup> a_tile: array<T, DEPTH * PITCH>;
var<workgroup> b_tile: array<T, DEPTH * PITCH>;

// Where a thread's pack starts in a tile: along its side, and along k.
fn corner(thread: u32, pack: u32, lanes: u32, deep: bool) -> vec2<u32> {
    let element = (pack * THREADS + thread) * lanes;
    return select(vec2(element % TILE, element / TILE), vec2(element / DEPTH, element % DEPTH), deep);
}

// A pack's position in its operand. Past an edge it repeats the edge, so that no load has a branch.
fn position(batch: Index, along: Index, depth: Index, side: Index, lanes: Index, deep: bool) -> Index {
    let within = select(
        min(depth, args.k - 1) * side + min(along, side - lanes),
        min(along, side - 1) * args.k + min(depth, args.k - lanes),
        deep);
    return batch * side * args.k + within;
}

// The place along a tile's side of a thread's i-th row or column.
fn owned(coordinate: u32, i: u32) -> u32 { return (i / RUN * 16 + coordinate) * RUN + i % RUN; }

struct Fetched {
    a: array<array<T, A_LANES>, A_PACKS>,
    b: array<array<T, B_LANES>, B_PACKS>,
}

fn fetch(thread: u32, batch: Index, top: Index, left: Index, depth: Index) -> Fetched {
    var fetched: Fetched;
    for (var pack = 0u; pack < A_PACKS; pack++) {
        let at = vec2<Index>(corner(thread, pack, A_LANES, A_DEEP != 0));
        fetched.a[pack] = load_a(position(batch, top + at.x, depth + at.y, args.m, A_LANES, A_DEEP != 0));
    }
    for (var pack = 0u; pack < B_PACKS; pack++) {
        let at = vec2<Index>(corner(thread, pack, B_LANES, B_DEEP != 0));
        fetched.b[pack] = load_b(position(batch, left + at.x, depth + at.y, args.n, B_LANES, B_DEEP != 0));
    }
    return fetched;
}

// Past the end of k, both tiles get zeros.
fn stage(thread: u32, depth: Index, fetched: ptr<function, Fetched>) {
    for (var pack = 0u; pack < A_PACKS; pack++) {
        let at = corner(thread, pack, A_LANES, A_DEEP != 0);
        for (var lane = 0u; lane < A_LANES; lane++) {
            let value = select(T(0), fetched.a[pack][lane], depth + Index(at.y) < args.k);
            a_tile[at.y * PITCH + at.x + lane * select(1u, PITCH, A_DEEP != 0)] = value;
        }
    }
    for (var pack = 0u; pack < B_PACKS; pack++) {
        let at = corner(thread, pack, B_LANES, B_DEEP != 0);
        for (var lane = 0u; lane < B_LANES; lane++) {
            let value = select(T(0), fetched.b[pack][lane], depth + Index(at.y) < args.k);
            b_tile[at.y * PITCH + at.x + lane * select(1u, PITCH, B_DEEP != 0)] = value;
        }
    }
}

fn run(group: Index, thread: u32) {
    let across = (args.n + TILE - 1) / TILE;
    let down = (args.m + TILE - 1) / TILE;
    let batch = group / (across * down);
    let top = group / across % down * TILE;
    let left = group % across * TILE;

    var sums: array<array<T, EACH>, EACH>;
    var fetched = fetch(thread, batch, top, left, 0);
    for (var depth = Index(0); depth < args.k; depth += DEPTH) {
        stage(thread, depth, &fetched);
        workgroupBarrier();
        fetched = fetch(thread, batch, top, left, depth + DEPTH);
        for (var k = 0u; k < DEPTH; k++) {
            var a: array<T, EACH>;
            var b: array<T, EACH>;
            for (var i = 0u; i < EACH; i++) {
                a[i] = a_tile[k * PITCH + owned(thread / 16, i)];
                b[i] = b_tile[k * PITCH + owned(thread % 16, i)];
            }
            for (var i = 0u; i < EACH; i++) {
                for (var j = 0u; j < EACH; j++) { sums[i][j] += a[i] * b[j]; }
            }
        }
        workgroupBarrier();
    }

    for (var i = 0u; i < EACH; i++) {
        for (var j = 0u; j < EACH; j += LANES) {
            let row = top + Index(owned(thread / 16, i));
            let column = left + Index(owned(thread % 16, j));
            var pack: array<T, LANES>;
            for (var lane = 0u; lane < LANES; lane++) { pack[lane] = sums[i][j + lane]; }
            if row < args.m && column < args.n { store((batch * args.m + row) * args.n + column, pack); }
        }
    }
}
