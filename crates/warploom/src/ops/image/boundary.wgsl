// What lies beyond the edges of an image. The modes are numbered as in `Boundary`.

const REFLECT = 0;
const CONSTANT = 1;
const NEAREST = 2;
const MIRROR = 3;
const WRAP = 4;

// Without a signed `%`, which some drivers get wrong.
fn within_period(at: i32, period: i32) -> i32 {
    let rest = i32(u32(select(at, -1 - at, at < 0)) % u32(period));
    return select(rest, period - 1 - rest, at < 0);
}

// The pixel that stands at `at` in a line of `size`, or -1 for the constant.
fn resolve(at: i32, size: i32, mode: i32) -> i32 {
    if u32(at) < u32(size) { return at; }
    if mode == CONSTANT { return -1; }
    if mode == NEAREST || size == 1 { return clamp(at, 0, size - 1); }
    let turn = 2 * size - 1 - i32(mode == MIRROR);
    let place = within_period(at, select(turn + i32(mode == REFLECT), size, mode == WRAP));
    return select(place, turn - place, place >= size);
}
