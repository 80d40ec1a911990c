// Interpolates the image at an affine function of each result's place. Threads lie ACROSS to a row, so that a subgroup's
// points are close together however the image is turned. A thread owns BATCH results ACROSS apart, in each of ROUNDS rows.
//
// A coordinate is a vec3: its whole part and 64 bits of fraction. An `f32` would be off by a thousandth of a pixel in a
// large image, and not every device has `f64`. It comes with BIAS added, so that a point that is meant to be on a pixel or
// halfway between two is never just before it.
//
// Prelude: ORDER; MODE, a `Boundary`; MOVES_A to MOVES_X, for each axis; PRECISE, for `f64`; the ports `load` and `store`;
// `sizes()`, of the image; the points `start()` and `step_a()` to `step_x()`, as words; `args.fill`.

alias Point = array<vec3<u32>, 4>;

const GRID_CONSTANT = 5;
const GRID_WRAP = 6;
const TAPS = ORDER + 1;
const BIAS = select(0x1p-26, 0x1p-36, PRECISE == 1);

// What the pixels around a point see past the edges.
const AROUND = select(select(select(MODE, MIRROR, MODE == CONSTANT || MODE == WRAP), CONSTANT, MODE == GRID_CONSTANT), WRAP, MODE == GRID_WRAP);

fn moves(axis: u32) -> bool { return (((MOVES_A + 2u * MOVES_B + 4 * MOVES_Y + 8 * MOVES_X) >> axis) & 1) == 1; }

fn as_point(words: array<u32, 12>) -> Point {
    return Point(
        vec3(words[0], words[1], words[2]), vec3(words[3], words[4], words[5]),
        vec3(words[6], words[7], words[8]), vec3(words[9], words[10], words[11]));
}

fn plus(a: vec3<u32>, b: vec3<u32>) -> vec3<u32> {
    var sum = a + b;
    sum[0] += u32(sum[1] < a[1]);
    // A few lost carries from the last word are far below what an `f32` shows.
    if PRECISE == 1 && sum[2] < a[2] { sum += vec3(u32(sum[1] == 0xffffffff), 1, 0); }
    return sum;
}

fn times(a: vec3<u32>, count: u32) -> vec3<u32> {
    return plus(vec3(a[0] * count, wl_wide_product(a[2], count)), vec3(wl_wide_product(a[1], count), 0));
}

// `point`, after so many steps along an axis of the result.
fn stepped(point: Point, along: u32, words: array<u32, 12>, count: u32) -> Point {
    let steps = as_point(words);
    var next = point;
    for (var axis = 0u; axis < 4; axis++) {
        if moves(axis) && moves(along) {
            next[axis] = plus(point[axis], times(steps[axis], count));
        } else if axis == along {
            next[axis][0] += count;
        }
    }
    return next;
}

// Whether a coordinate's fraction is this one, but for rounding.
fn is_at(at: vec3<u32>, fraction: u32) -> bool {
    return select(at[1] - fraction < 128, at[1] == fraction && at[2] < 0x20000000, PRECISE == 1);
}

fn fraction_of(at: vec3<u32>) -> T {
    if PRECISE == 1 { return T(at[1]) * 0x1p-32 + (T(at[2]) * 0x1p-64 - BIAS); }
    return T(at[1] >> 8) * 0x1p-24;
}

fn first_tap(at: vec3<u32>) -> i32 { return i32(at[0]) + select(-(ORDER / 2), i32(at[1] >> 31), ORDER == 0); }

// The B-spline of this order.
fn weights_at(t: T) -> vec4<T> {
    let u = 1 - t;
    if ORDER == 3 { return vec4(u * u * u, 3 * t * t * (t - 2) + 4, 3 * u * u * (u - 2) + 4, t * t * t) * (1.0 / 6); }
    return vec4(select(u, T(1), ORDER == 0), t, 0, 0);
}

fn is_outside(at: vec3<u32>, size: i32) -> bool { return at[0] >= u32(size) - u32(!is_at(at, 0)); }

// The pixels around a coordinate anywhere; -1 is the constant.
fn taps_near_edge(coordinate: vec3<u32>, size: i32) -> vec4<i32> {
    var at = coordinate;
    if MODE == WRAP && is_outside(at, size) {
        let whole = within_period(i32(at[0]), max(size - 1, 1));
        at[0] = u32(select(whole, size - 1, whole == 0 && i32(at[0]) < 0 && is_at(at, 0)));
    }
    var taps: vec4<i32>;
    for (var tap = 0u; tap < TAPS; tap++) { taps[tap] = resolve(first_tap(at) + i32(tap), size, AROUND); }
    // SciPy mirrors a point first, and then rounds a half up; but not just past the last pixel.
    if ORDER == 0 && (MODE == REFLECT || MODE == MIRROR) && is_at(at, 0x80000000) {
        let other = resolve(i32(at[0]), size, AROUND);
        if MODE == REFLECT || i32(at[0]) < 0 || other != size - 1 { taps[0] = max(taps[0], other); }
    }
    return taps;
}

fn is_interior(point: Point) -> bool {
    var is_within = true;
    for (var axis = 0u; axis < 4; axis++) {
        let first = i32(point[axis][0]) - ORDER / 2;
        if moves(axis) { is_within &= (first >= 0) & (first + max(TAPS, 2) <= sizes()[axis]); }
    }
    return is_within;
}

fn sampled(point: Point, is_near_edge: bool) -> T {
    var taps: array<vec4<i32>, 4>;
    var weights: array<vec4<T>, 4>;
    for (var axis = 0u; axis < 4; axis++) {
        taps[axis] = vec4(i32(point[axis][0]));
        weights[axis] = vec4(T(1));
        if moves(axis) {
            taps[axis] = first_tap(point[axis]) + vec4(0, 1, 2, 3);
            if is_near_edge { taps[axis] = taps_near_edge(point[axis], sizes()[axis]); }
            weights[axis] = weights_at(fraction_of(point[axis]));
        }
    }
    var sum = T(0);
    for (var a = 0u; a < 1 + ORDER * MOVES_A; a++) {
        for (var b = 0u; b < 1 + ORDER * MOVES_B; b++) {
            for (var y = 0u; y < 1 + ORDER * MOVES_Y; y++) {
                var line = T(0);
                for (var x = 0u; x < 1 + ORDER * MOVES_X; x++) {
                    let tap = vec4(taps[0][a], taps[1][b], taps[2][y], taps[3][x]);
                    let is_filled = MODE == GRID_CONSTANT && is_near_edge && any(tap < vec4(0));
                    let at = select(vec4<u32>(tap), vec4(0u), is_filled);
                    line = fma(select(load(at[0], at[1], at[2], at[3])[0], args.fill, is_filled), weights[3][x], line);
                }
                sum = fma(line, weights[0][a] * weights[1][b] * weights[2][y], sum);
            }
        }
    }
    return sum;
}

fn sampled_anywhere(point: Point) -> T {
    var is_filled = false;
    for (var axis = 0u; axis < 4; axis++) {
        if MODE == CONSTANT && moves(axis) { is_filled |= is_outside(point[axis], sizes()[axis]); }
    }
    if is_filled { return args.fill; }
    return sampled(point, true);
}

fn run(group: Index, thread: u32) {
    var place = moved(corner_of(group), thread / ACROSS, thread % ACROSS);
    var point = stepped(as_point(start()), 0, step_a(), u32(place[0]));
    point = stepped(point, 1, step_b(), u32(place[1]));
    point = stepped(point, 2, step_y(), u32(place[2]));
    point = stepped(point, 3, step_x(), u32(place[3]));
    for (var turn = 0u; turn < ROUNDS + args.zero; turn++) {
        var points: array<Point, BATCH>;
        points[0] = point;
        for (var own = 1u; own < BATCH; own++) { points[own] = stepped(points[own - 1], 3, step_x(), ACROSS); }
        if is_result(moved(place, 0, (BATCH - 1) * ACROSS)) && is_interior(point) && is_interior(points[BATCH - 1]) {
            // No branch comes between these loads.
            var results: array<T, BATCH>;
            for (var own = 0u; own < BATCH; own++) { results[own] = sampled(points[own], false); }
            for (var own = 0u; own < BATCH; own++) { store(position_of(moved(place, 0, own * ACROSS)), array(results[own])); }
        } else {
            var next = point;
            for (var own = 0u; own < BATCH + args.zero && is_result(moved(place, 0, own * ACROSS)); own++) {
                store(position_of(moved(place, 0, own * ACROSS)), array(sampled_anywhere(next)));
                next = stepped(next, 3, step_x(), ACROSS);
            }
        }
        place = moved(place, THREADS / ACROSS, 0);
        point = stepped(point, 2, step_y(), THREADS / ACROSS);
    }
}
