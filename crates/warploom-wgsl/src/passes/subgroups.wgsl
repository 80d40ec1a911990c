// Subgroup operations for up to 64 lanes, any of which may be inactive.
//
// Prelude: the scalar type `T`; for reductions and scans, `combine` and its `IDENTITY`.

// The four intrinsics have no portable form, and each dialect's support code defines them.
fn wl_lane() -> u32 { return 0; }

fn wl_lanes() -> u32 { return 0; }

// The active lanes for which `predicate` holds.
fn wl_ballot(predicate: bool) -> u64 { return 0; }

// The `value` of another lane, among the lanes that are `present`.
fn wl_shuffle(present: u64, value: T, lane: u32) -> T { return value; }

fn ballot(predicate: bool) -> vec4<u32> {
    let lanes = wl_ballot(predicate);
    return vec4(u32(lanes), u32(lanes >> 32), 0, 0);
}

fn all_agree(predicate: bool) -> bool { return wl_ballot(!predicate) == 0; }

fn any_agrees(predicate: bool) -> bool { return wl_ballot(predicate) != 0; }

fn from_lane(x: T, lane: u32) -> T { return wl_shuffle(wl_ballot(true), x, lane & (wl_lanes() - 1)); }

fn from_first(x: T) -> T { return from_lane(x, u32(countTrailingZeros(wl_ballot(true)))); }

fn from_above(x: T, delta: u32) -> T { return from_lane(x, wl_lane() + delta); }

fn from_below(x: T, delta: u32) -> T { return from_lane(x, wl_lane() - delta); }

fn from_across(x: T, mask: u32) -> T { return from_lane(x, wl_lane() ^ mask); }

fn from_quad(x: T, lane: u32) -> T { return from_lane(x, (wl_lane() & ~3u) | (lane & 3)); }

// The nearest active lane below this one, or -1.
fn previous(present: u64) -> i32 {
    return i32(firstLeadingBit(present & ((u64(1) << wl_lane()) - 1)));
}

// Each turn doubles how far back a lane's total reaches, and moves its link as far.
fn inclusive_scan(x: T) -> T {
    let present = wl_ballot(true);
    var total = x;
    var link = previous(present);
    for (var reach = 1u; reach < wl_lanes(); reach *= 2) {
        let lane = select(u32(link), wl_lane(), link < 0);
        let earlier = wl_shuffle(present, total, lane);
        total = select(combine(earlier, total), total, link < 0);
        // A link is a small whole number, which any `T` holds.
        link = i32(wl_shuffle(present, T(link + 1), lane)) - 1;
    }
    return total;
}

fn exclusive_scan(x: T) -> T {
    let link = previous(wl_ballot(true));
    return select(from_lane(inclusive_scan(x), u32(link)), T(IDENTITY), link < 0);
}

fn reduction(x: T) -> T {
    let present = wl_ballot(true);
    if present != ~u64(0) >> (64 - wl_lanes()) {
        return wl_shuffle(present, inclusive_scan(x), u32(firstLeadingBit(present)));
    }
    var total = x;
    for (var mask = wl_lanes() / 2; mask > 0; mask /= 2) {
        total = combine(total, wl_shuffle(present, total, wl_lane() ^ mask));
    }
    return total;
}
