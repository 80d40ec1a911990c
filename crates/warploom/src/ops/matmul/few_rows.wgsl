// Matmul for so few rows that reading B is all that it costs, so B goes straight to registers. A TEAM of threads
// owns ROWS x COLUMNS sums, and its members take turns at k, DEPTH values at a time and UNROLL of those at once.
// Neighbouring threads read neighbouring memory: they are of one team if B is deep, and otherwise of different ones.
//
// With SCALES_SUMS, the values of a pack share a scale and a sum, so the scale is applied once, to that.
//
// Prelude: the ports `load_a` of DEPTH lanes, `load_b` and `store`; `levels_b` and `scale_b`; the product's sizes; and
// `args.row_step` and `args.column_step`, the strides of the result. DEPTH divides k, and unless B is deep, COLUMNS
// divides n.

const TEAMS = THREADS / TEAM;
const PACKS = select(DEPTH, COLUMNS, B_DEEP != 0);
const PITCH = TEAM + 1;

var<workgroup> parts: array<T, TEAMS * COLUMNS * PITCH>;

alias Sums = array<array<T, COLUMNS>, ROWS>;
alias Packs = array<Pack, PACKS>;
alias Fetched = array<Packs, UNROLL>;

struct Pack {
    values: array<T, B_LANES>,
    scale: T,
}

struct Place {
    batch: Index,
    top: Index,
    left: Index,
}

// Past an edge it repeats the edge, so that no load has a branch.
fn fetch(place: Place, depth: Index) -> Packs {
    var packs: Packs;
    for (var pack = 0u; pack < PACKS; pack++) {
        let within = select(
            (depth + Index(pack)) * args.n + min(place.left, args.n - COLUMNS),
            min(place.left + Index(pack), args.n - 1) * args.k + depth,
            B_DEEP != 0);
        let at = place.batch * args.n * args.k + within;
        if SCALES_SUMS != 0 { packs[pack] = Pack(levels_b(at), scale_b(at)); } else { packs[pack].values = load_b(at); }
    }
    return packs;
}

fn add(sums: ptr<function, Sums>, place: Place, depth: Index, b: ptr<function, Fetched>, turn: u32) {
    for (var i = 0u; i < ROWS; i++) {
        let a = load_a((place.batch * args.m + min(place.top + Index(i), args.m - 1)) * args.k + depth);
        var own: array<T, COLUMNS>;
        if SCALES_SUMS == 0 { own = sums[i]; }
        for (var k = 0u; k < DEPTH; k++) {
            for (var j = 0u; j < COLUMNS; j++) {
                own[j] += a[k] * b[turn][select(k, j, B_DEEP != 0)].values[select(j, k, B_DEEP != 0)];
            }
        }
        for (var j = 0u; j < COLUMNS; j++) {
            sums[i][j] = select(own[j], sums[i][j] + own[j] * b[turn][j % PACKS].scale, SCALES_SUMS != 0);
        }
    }
}

fn run(group: Index, thread: u32) {
    const STRIDE = TEAM * DEPTH;
    let team = select(thread % TEAMS, thread / TEAM, B_DEEP != 0);
    let member = select(thread / TEAMS, thread % TEAM, B_DEEP != 0);
    let down = (args.m + ROWS - 1) / ROWS;
    let across = (args.n + TEAMS * COLUMNS - 1) / (TEAMS * COLUMNS);
    let layer = group / (down * across);
    let left = group / down % across * (TEAMS * COLUMNS);
    let place = Place(layer % args.batch, group % down * ROWS, left + Index(team) * COLUMNS);
    let first = layer / args.batch * args.span;
    let end = min(first + args.span, args.k);

    var sums: Sums;
    var fetched: Fetched;
    var depth = first + Index(member) * DEPTH;
    for (; depth + (UNROLL - 1) * STRIDE < end; depth += UNROLL * STRIDE) {
        for (var turn = 0u; turn < UNROLL; turn++) { fetched[turn] = fetch(place, depth + Index(turn) * STRIDE); }
        for (var turn = 0u; turn < UNROLL; turn++) { add(&sums, place, depth + Index(turn) * STRIDE, &fetched, turn); }
    }
    // The rest is in flight together too: in a small product it is all that there is.
    if UNROLL > 1 && depth < end {
        for (var turn = 0u; turn < UNROLL - 1; turn++) {
            fetched[turn] = fetch(place, min(depth + Index(turn) * STRIDE, end - DEPTH));
        }
        for (var turn = 0u; turn < UNROLL - 1; turn++) {
            let at = depth + Index(turn) * STRIDE;
            var more = sums;
            add(&more, place, min(at, end - DEPTH), &fetched, turn);
            for (var i = 0u; i < ROWS; i++) {
                for (var j = 0u; j < COLUMNS; j++) { sums[i][j] = select(sums[i][j], more[i][j], at < end); }
            }
        }
    }

    // A row at a time. The inner loop unrolls, so that the sums can stay in registers.
    for (var row = 0u; row < ROWS && place.top + Index(row) < args.m; row++) {
        for (var i = 0u; i < ROWS; i++) {
            for (var j = 0u; j < COLUMNS; j++) {
                if i == row { parts[(team * COLUMNS + j) * PITCH + member] = sums[i][j]; }
            }
        }
        workgroupBarrier();
        for (var column = thread; column < TEAMS * COLUMNS && left + Index(column) < args.n; column += THREADS) {
            let at = (place.top + Index(row)) * args.row_step + (left + Index(column)) * args.column_step;
            store(layer * args.m * args.n + at, array(total(column)));
        }
        workgroupBarrier();
    }
}

// In several chains, which is sooner done and rounds less.
fn total(column: u32) -> T {
    const CHAINS = min(TEAM, 8);
    var chains: array<T, CHAINS>;
    for (var first = 0u; first < TEAM; first += CHAINS) {
        for (var i = 0u; i < CHAINS; i++) { chains[i] += parts[column * PITCH + first + i]; }
    }
    var sum = chains[0];
    for (var i = 1u; i < CHAINS; i++) { sum += chains[i]; }
    return sum;
}
