// Values T as keys, which have their order if they are read as unsigned.
//
// Prelude: `Key`, an integer of WORDS words; FRACTION, T's bits of fraction if it is a float; `args.top`, the last bit
// that a value has; and the flags `args.is_signed`, `args.falls` and `args.nan_is_last`.

const MAGNITUDE = Key(0x7fffffffffffffff >> (64 - 32 * WORDS));

fn spread(flag: u32) -> Key { return Key(0) - Key(flag); }

fn key_of(value: T) -> Key {
    let bits = bitcast<Key>(value);
    let size = bits & MAGNITUDE;
    let number = select(bits, Key(0) - size, FRACTION > 0 && size != bits);
    let key = (number + (Key(args.is_signed) << args.top)) ^ spread(args.falls);
    return select(key, spread(args.nan_is_last), FRACTION > 0 && size > (MAGNITUDE >> FRACTION) << FRACTION);
}

// The float that has this key among those that rise.
fn float_of(key: Key) -> T { return bitcast<T>(select((Key(0) - key) | ~MAGNITUDE, key & MAGNITUDE, (key & ~MAGNITUDE) != 0)); }

fn digit_of(key: Key, shift: u32, digits: u32) -> u32 { return u32(key >> shift) & (digits - 1); }
