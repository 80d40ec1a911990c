// Built-in functions that work on each component alone, under naga's names for them.
//
// Prelude: the scalar type `T`, its `BITS`, and `Bits`, the unsigned integer that holds them.

fn Saturate(x: T) -> T { return clamp(x, 0, 1); }

fn Radians(x: T) -> T { return x * 0.017453292519943295; }

fn Degrees(x: T) -> T { return x * 57.29577951308232; }

fn Fract(x: T) -> T { return x - floor(x); }

fn Sign(x: T) -> T { return T(x > 0) - T(x < 0); }

fn Mix(a: T, b: T, share: T) -> T { return a * (1 - share) + b * share; }

fn Step(edge: T, x: T) -> T { return T(edge <= x); }

fn SmoothStep(low: T, high: T, x: T) -> T {
    let t = clamp((x - low) / (high - low), 0, 1);
    return t * t * (3 - 2 * t);
}

fn Length(x: T) -> T { return abs(x); }

fn Distance(a: T, b: T) -> T { return abs(a - b); }

fn QuantizeToF16(x: f32) -> f32 { return unpack2x16float(pack2x16float(vec2(x, 0))).x; }

// The members of the results of `modf` and `frexp` go by their numbers, and have the type `Member`.
fn Modf0(x: T) -> T { return x - trunc(x); }

fn Modf1(x: T) -> T { return trunc(x); }

// Scaling is exact, and needs no integer as wide as `T`.
fn binary_exponent(x: T) -> i32 {
    var rest = abs(x);
    var exponent = 0;
    for (var turn = 0; turn < 160 && rest != 0 && (rest >= 1 || rest < 0.5); turn++) {
        let far = rest >= 256 || rest < 1.0 / 256;
        let step = select(1, 8, far) * select(-1, 1, rest >= 1);
        rest = ldexp(rest, -step);
        exponent += step;
    }
    return exponent;
}

fn Frexp0(x: T) -> T { return ldexp(x, -binary_exponent(x)); }

fn Frexp1(x: T) -> Member { return Member(binary_exponent(x)); }

// These two serve 64 bits; C and the interpreter count 32 themselves.
fn CountOneBits(x: T) -> T { return T(countOneBits(u32(x)) + countOneBits(u32(Bits(x) >> 32))); }

fn CountLeadingZeros(x: T) -> T {
    let high = u32(Bits(x) >> 32);
    return T(select(countLeadingZeros(high), 32 + countLeadingZeros(u32(x)), high == 0));
}

fn CountTrailingZeros(x: T) -> T { return countOneBits(~x & (x - 1)); }

fn FirstTrailingBit(x: T) -> T { return select(countTrailingZeros(x), ~T(0), x == 0); }

// Of a negative number, the first zero.
fn FirstLeadingBit(x: T) -> T { return T(BITS - 1) - countLeadingZeros(select(x, ~x, x < 0)); }

fn ReverseBits(x: T) -> T {
    var bits = Bits(x);
    var mask = ~Bits(0);
    for (var width = BITS / 2; width > 0; width >>= 1) {
        mask ^= mask << width;
        bits = ((bits >> width) & mask) | ((bits & mask) << width);
    }
    return T(bits);
}

fn ExtractBits(x: T, offset: u32, count: u32) -> T {
    let start = min(offset, BITS);
    let width = min(count, BITS - start);
    return select((x << (BITS - start - width)) >> (BITS - width), T(0), width == 0);
}

fn InsertBits(x: T, bits: T, offset: u32, count: u32) -> T {
    let start = min(offset, BITS);
    let width = min(count, BITS - start);
    let mask = T((~Bits(0) >> (BITS - width)) << start);
    return select((x & ~mask) | ((bits << start) & mask), x, width == 0);
}
