// Sine and cosine of any angle, for either float type.

// 32 bits of 2 / pi, from this bit of the table.
fn wl_two_over_pi_window_T(bit: u32) -> u32 {
    let word = bit / 32;
    let shift = bit % 32;
    return (wl_two_over_pi_T[word] << shift) | ((wl_two_over_pi_T[word + 1] >> 1) >> (31 - shift));
}

// The whole quarter turns in x, modulo four, and the angle that is left. This is Payne and Hanek's
// reduction: it is in integers, so that no compiler can rearrange it and no size defeats it.
fn wl_quarter_turns_T(x: T) -> vec2<T> {
    if x < 0.785 { return vec2(0, x); }
    const WORDS = 3 * wl_words_T;
    // The bits of 2 / pi before this one only add whole turns.
    let first = u32(wl_exponent_T(x) - wl_fraction_bits_T + 62);
    let mantissa = wl_mantissa_T(x);
    // Quarter turns in fixed point, most significant word first, with two whole bits.
    var turns = array<u32, WORDS>();
    for (var row = 0; row < wl_words_T; row++) {
        var carry = 0u;
        for (var word = WORDS - 1; word >= row; word--) {
            let product = wl_wide_product(wl_two_over_pi_window_T(first + 32 * u32(word)), mantissa[row]);
            let low = product.y + carry;
            turns[word - row] += low;
            carry = product.x + u32(low < carry) + u32(turns[word - row] < low);
        }
    }
    let past_half = (turns[0] & 0x20000000) != 0;
    let flip = select(0u, 0xffffffffu, past_half);
    var rest = T(0);
    for (var word = WORDS - 1; word > 0; word--) {
        rest = (rest + T(turns[word] ^ flip)) * 0x1p-32;
    }
    let angle = (rest + T((turns[0] ^ flip) & 0x1fffffff)) * (1.5707963267948966 * 0x1p-30);
    return vec2(T((turns[0] >> 30) + u32(past_half)), select(angle, -angle, past_half));
}

// The sine of |x| plus whole quarter turns.
fn wl_turned_sin_T(x: T, extra: u32) -> T {
    if !wl_isfinite_T(x) { return wl_nan_T(); }
    let reduced = wl_quarter_turns_T(abs(x));
    let quarter = u32(reduced.x) + extra;
    let square = reduced.y * reduced.y;
    var cosine = T(1);
    var sine = T(1);
    for (var term = wl_terms_T / 2 + 2; term > 0; term--) {
        cosine = fma(square * (-1 / T(2 * term * (2 * term - 1))), cosine, 1);
        sine = fma(square * (-1 / T(2 * term * (2 * term + 1))), sine, 1);
    }
    let size = select(sine * reduced.y, cosine, (quarter & 1) != 0);
    return select(size, -size, (quarter & 2) != 0);
}

fn wl_sin_T(x: T) -> T { return wl_turned_sin_T(x, 0) * wl_with_sign_T(1, x); }

fn wl_cos_T(x: T) -> T { return wl_turned_sin_T(x, 1); }
