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

var<workgroup> values: array<vec2<T>, THREADS>;
var<workgroup> partials: array<vec2<T>, THREADS>;

// A NaN need not survive the maximum, since it reaches the sum.
fn combine(a: T, b: T, greatest: bool) -> T { return select(a + b, max(a, b), greatest); }

fn combine_pairs(a: vec2<T>, b: vec2<T>, greatest: bool) -> vec2<T> {
    return vec2(combine(a.x, b.x, greatest), a.y + b.y);
}

// For each thread of a team: the sum or the greatest of its x, and the sum of its y.
fn across_team(own: vec2<T>, thread: u32, greatest: bool) -> vec2<T> {
    let member = thread % TEAM;
    var total = own;
    if TEAM > GROUPS {
        values[thread] = own;
    }
    workgroupBarrier();
    if member < GROUPS {
        for (var other = 1u; other < TEAM / GROUPS; other++) {
            total = combine_pairs(total, values[thread + other * GROUPS], greatest);
        }
        partials[thread] = total;
    }
    workgroupBarrier();
    total = partials[thread - member];
    for (var other = 1u; other < GROUPS; other++) {
        total = combine_pairs(total, partials[thread - member + other], greatest);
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
        centre = across_team(vec2(centre, 0), thread, EXPONENTIAL).x;
        if KIND == LAYER { centre /= T(args.length); }
    }

    // The sum of the exponentials or of the squares, and what rounding left out of the mean.
    var totals = vec2<T>();
    for (var pack = 0u; pack < PACKS; pack++) {
        for (var lane = 0u; lane < LANES; lane++) {
            var centred = packs[pack][lane] - centre;
            if KIND == LAYER { centred = wl_settled_T(centred); }
            var term = centred * centred;
            if EXPONENTIAL { term = wl_rough_exp_T(centred); }
            let terms = vec2(term, select(T(0), centred, KIND == LAYER));
            totals += select(vec2<T>(), terms, place(thread, pack) < args.length);
            packs[pack][lane] = select(centred, term, KIND == SOFTMAX);
        }
    }
    totals = across_team(totals, thread, false);

    var scale = T(1);
    var shift = T(0);
    if KIND == SOFTMAX {
        scale = wl_divide_T(1, totals.x);
    } else if KIND == LOG_SOFTMAX {
        shift = wl_log_T(totals.x);
    } else {
        shift = wl_divide_T(totals.y, T(args.length));
        scale = wl_rsqrt_T(abs(totals.x / T(args.length) - shift * shift) + args.eps);
    }
    for (var pack = 0u; pack < PACKS; pack++) {
        for (var lane = 0u; lane < LANES; lane++) {
            packs[pack][lane] = (packs[pack][lane] - shift) * scale;
        }
        if row < args.rows && place(thread, pack) < args.length {
            store(base + place(thread, pack), packs[pack]);
        }
    }
}
