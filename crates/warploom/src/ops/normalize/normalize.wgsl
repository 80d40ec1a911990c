// Normalises each row of [rows, length], reading it once. A team of TEAM threads owns a row, and a
// thread keeps PACKS packs of LANES elements, TEAM packs apart, in registers.
//
// Prelude: the ports `load` and `store`; `args.rows`, `args.length`, a multiple of LANES, and
// `args.eps`. KIND is one of the following.

const SOFTMAX = 0;
const LOG_SOFTMAX = 1;
const LAYER = 2;
const RMS = 3;

const EXPONENTIAL = KIND == SOFTMAX || KIND == LOG_SOFTMAX;

// A team's values are combined in two rounds, through this many partial results.
const GROUPS = min(TEAM, 16);

var<workgroup> values: array<T, THREADS>;
var<workgroup> partials: array<T, THREADS>;

// A NaN need not survive the maximum, since it reaches the sum.
fn combine(a: T, b: T, greatest: bool) -> T { return select(a + b, max(a, b), greatest); }

// The sum or the greatest of the team's values, for each of its threads.
fn across_team(own: T, thread: u32, greatest: bool) -> T {
    let member = thread % TEAM;
    var total = own;
    if TEAM > GROUPS {
        values[thread] = own;
    }
    workgroupBarrier();
    if member < GROUPS {
        for (var other = 1u; other < TEAM / GROUPS; other++) {
            total = combine(total, values[thread + other * GROUPS], greatest);
        }
        partials[thread] = total;
    }
    workgroupBarrier();
    total = partials[thread - member];
    for (var other = 1u; other < GROUPS; other++) {
        total = combine(total, partials[thread - member + other], greatest);
    }
    return total;
}

fn place(thread: u32, pack: u32) -> Index { return Index((pack * TEAM + thread % TEAM) * LANES); }

fn run(group: Index, thread: u32) {
    let row = group * (THREADS / TEAM) + Index(thread / TEAM);
    let base = min(row, args.rows - 1) * args.length;

    // Loads past the end repeat the end, which keeps them free of branches and so in flight together.
    var packs: array<array<T, LANES>, PACKS>;
    for (var pack = 0u; pack < PACKS; pack++) {
        packs[pack] = load(base + min(place(thread, pack), args.length - LANES));
    }

    // The row's greatest element, or its mean.
    var centre = T(0);
    if KIND != RMS {
        centre = select(T(0), packs[0][0], EXPONENTIAL);
        for (var pack = 0u; pack < PACKS; pack++) {
            let counts = EXPONENTIAL | (place(thread, pack) < args.length);
            for (var lane = 0u; lane < LANES; lane++) {
                centre = combine(centre, select(T(0), packs[pack][lane], counts), EXPONENTIAL);
            }
        }
        centre = across_team(centre, thread, EXPONENTIAL);
        if KIND == LAYER { centre = wl_divide_T(centre, T(args.length)); }
    }

    // The sum of the exponentials, or of the squares.
    var total = T(0);
    for (var pack = 0u; pack < PACKS; pack++) {
        for (var lane = 0u; lane < LANES; lane++) {
            let centred = packs[pack][lane] - centre;
            var term = centred * centred;
            if EXPONENTIAL { term = wl_rough_exp_T(centred); }
            total += select(T(0), term, place(thread, pack) < args.length);
            packs[pack][lane] = select(centred, term, KIND == SOFTMAX);
        }
    }
    total = across_team(total, thread, false);

    var scale = T(1);
    var shift = T(0);
    if KIND == SOFTMAX {
        scale = wl_divide_T(1, total);
    } else if KIND == LOG_SOFTMAX {
        shift = wl_log_T(total);
    } else {
        scale = wl_rsqrt_T(total / T(args.length) + args.eps);
    }
    for (var pack = 0u; pack < PACKS; pack++) {
        for (var lane = 0u; lane < LANES; lane++) { packs[pack][lane] = packs[pack][lane] * scale - shift; }
        if row < args.rows && place(thread, pack) < args.length { store(base + place(thread, pack), packs[pack]); }
    }
}
