// Pixels as keys: integers T of the same order, or of the reverse, among which NaN is the greatest.
//
// Prelude: `Pixel`; FRACTION, its bits of fraction, if it is a float; SIGN, the number of its last bit; `args.falls`.

// A negative float's magnitude counts the wrong way.
fn straightened(bits: T) -> T { return select(bits ^ ((bits >> SIGN) & wl_highest_T()), bits, FRACTION == 0); }

fn turned(key: T) -> T { return key ^ (T(0) - T(args.falls)); }

fn enter(pixel: Pixel) -> T {
    let bits = bitcast<T>(pixel);
    let infinity = (wl_highest_T() >> FRACTION) << FRACTION;
    return select(turned(straightened(bits)), wl_highest_T(), FRACTION > 0 && (bits & wl_highest_T()) > infinity);
}

fn leave(key: T) -> Pixel { return bitcast<Pixel>(straightened(turned(key))); }
