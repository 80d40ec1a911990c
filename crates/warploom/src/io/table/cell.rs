//! What a cell holds, under either decimal mark.

use smallvec::SmallVec;

use super::options::{Csv, Decimal};
use super::text::{decoded, trimmed};

/// In any letter case, but for sodium.
const MISSING: [&str; 22] = [
    "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "#nv", "nan", "-nan", "+nan", "null", "none",
    "nil", "missing", "\\n", "nat", "-", "--", "\u{2013}", "\u{2014}", "?", ".",
];

const INFINITE: [&str; 3] = ["inf", "infinity", "\u{221e}"];

/// What parts thousands under either mark.
const GAPS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cell {
    Empty,
    Missing,
    /// The same under both marks.
    Plain(f64),
    /// A number under one mark only.
    Only(Decimal, f64),
    /// Such as `1.250`: under the point, and under the comma.
    Either(f64, f64),
    Word,
}

impl Cell {
    pub(super) fn of(bytes: &[u8], options: &Csv) -> Self {
        let bare @ [_, ..] = bytes.trim_ascii() else { return Self::Empty };
        let cell = quick(bare)
            .or_else(|| grouped(bare))
            .or_else(|| long(bare))
            .unwrap_or_else(|| thorough(bytes, options));
        // Which number such a cell is, only its column can tell.
        let is_open = matches!(cell, Self::Either(..));
        let is_missing = !is_open && options.missing_values.contains(&cell.value(Decimal::Point));
        if is_missing { Self::Missing } else { cell }
    }

    /// One whose only mark is `mark`.
    #[inline(always)]
    fn either(mark: Decimal, fraction: f64, integer: f64) -> Self {
        if mark == Decimal::Point {
            Self::Either(fraction, integer)
        } else {
            Self::Either(integer, fraction)
        }
    }

    pub(super) fn is_number(self) -> bool {
        matches!(self, Self::Plain(_) | Self::Only(..) | Self::Either(..))
    }

    #[inline(always)]
    pub(super) fn value(self, mark: Decimal) -> f64 {
        match self {
            Self::Plain(value) | Self::Only(_, value) => value,
            Self::Either(value, _) if mark == Decimal::Point => value,
            Self::Either(_, value) => value,
            _ => f64::NAN,
        }
    }
}

impl Decimal {
    #[inline(always)]
    fn of(mark: u8) -> Self {
        if mark == b'.' { Self::Point } else { Self::Comma }
    }
}

/// Most cells: up to eight digits, of which one may be a mark instead. They are handled as the bytes of one word, since
/// a branch on a cell's length or its sign would be a toss-up.
#[inline(always)]
pub(super) fn quick(bytes: &[u8]) -> Option<Cell> {
    const POWERS: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
    const EACH: u64 = u64::MAX / 0xff;
    let first = *bytes.first()?;
    let digits = &bytes[usize::from(first == b'-')..];
    if !(1..=8).contains(&digits.len()) {
        return None;
    }
    // Reads that overlap, with the last digit at the top and zeros before the first.
    let (length, byte) = (digits.len(), |at: usize| u64::from(digits[at] ^ b'0'));
    let word = match digits.first_chunk().zip(digits.last_chunk()) {
        Some((head, tail)) => {
            let four = |bytes: &[u8; 4]| {
                u64::from(u32::from_le_bytes(*bytes) ^ u32::from_le_bytes(*b"0000"))
            };
            four(head) << (64 - 8 * length) | four(tail) << 32
        }
        None => {
            (byte(0) | byte(length / 2) << (length / 2 * 8)) << (64 - 8 * length)
                | byte(length - 1) << 56
        }
    };
    let others = (word.wrapping_add(0x76 * EACH) | word) & (0x80 * EACH);
    let signed =
        |word| f64::from_bits((spelled(word) as f64).to_bits() | u64::from(first == b'-') << 63);
    if others == 0 {
        return Some(Cell::Plain(signed(word)));
    }

    let decimals = others.leading_zeros() as usize / 8;
    let (at, before) = (digits.len() - 1 - decimals, (others >> 7) - 1);
    if !others.is_power_of_two() || !matches!(digits[at], b'.' | b',') || decimals == 0 {
        return None;
    }
    // Both are exact, so their quotient is rounded once.
    let whole = signed((word & before) << 8 | word & !before << 8);
    let (value, mark) = (whole / POWERS[decimals], Decimal::of(digits[at]));
    Some(match (decimals == 3) & (1..=3).contains(&at) & (digits[0] != b'0') {
        true => Cell::either(mark, value, whole),
        false => Cell::Only(mark, value),
    })
}

/// The number whose digits are a word's bytes, from the lowest. Each step joins neighbours.
#[inline(always)]
fn spelled(digits: u64) -> u32 {
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    fours as u32 * 10_000 + (fours >> 32) as u32
}

/// One with thousands and then the other mark, such as `-1,234.5`.
fn grouped(bytes: &[u8]) -> Option<Cell> {
    let text = bytes.strip_prefix(b"-").unwrap_or(bytes);
    let digits = |from: i64, text: &[u8]| {
        text.iter()
            .try_fold(from, |sum, it| it.is_ascii_digit().then(|| 10 * sum + i64::from(it - b'0')))
    };
    let first = text.iter().take(4).position(|byte| matches!(byte, b'.' | b','))?;
    if first == 0 || text[0] == b'0' || text.len() > 17 {
        return None;
    }
    let (gap, mut whole, mut rest) = (text[first], digits(0, &text[..first])?, &text[first..]);
    while rest.first() == Some(&gap) {
        (whole, rest) = (digits(whole, rest.get(1..4)?)?, &rest[4..]);
    }
    let (&mark, fraction) = rest.split_first().filter(|it| matches!(it.0, b'.' | b','))?;
    // Both are exact, so their quotient is rounded once.
    let value = digits(whole, fraction)? as f64 / 10i64.pow(fraction.len() as u32) as f64;
    Some(Cell::Only(Decimal::of(mark), if text.len() < bytes.len() { -value } else { value }))
}

/// One that is not [`quick`]: with too many digits, or an exponent, for its mark to part thousands.
fn long(bytes: &[u8]) -> Option<Cell> {
    let (mark, mut copy) = (bytes.iter().position(|byte| matches!(byte, b'.' | b',')), [0; 32]);
    // Parsing would fail on those too, but takes longer.
    let is_grouped = mark.is_some_and(|at| matches!(bytes.get(at + 4), Some(b'.' | b',')));
    let copy = copy.get_mut(..bytes.len()).filter(|_| !is_grouped && !bytes.starts_with(b"+"))?;
    copy.copy_from_slice(bytes);
    mark.inspect(|&at| copy[at] = b'.');
    let value = str::from_utf8(copy).ok()?.parse().ok().filter(|it: &f64| it.is_finite())?;
    Some(mark.map_or(Cell::Plain(value), |at| Cell::Only(Decimal::of(bytes[at]), value)))
}

fn thorough(bytes: &[u8], options: &Csv) -> Cell {
    let text = decoded(bytes);
    match trimmed(&text) {
        "" => Cell::Empty,
        text if options.missing.iter().any(|it| it == text) => Cell::Missing,
        text => number(text).unwrap_or_else(|| {
            if text != "Na" && MISSING.iter().any(|it| it.eq_ignore_ascii_case(text)) {
                Cell::Missing
            } else {
                Cell::Word
            }
        }),
    }
}

/// What is too large for `f64` is no number.
fn number(text: &str) -> Option<Cell> {
    let size = text.strip_prefix(['+', '-', '\u{2212}']).unwrap_or(text);
    let sign = if size.len() == text.len() || text.starts_with('+') { 1.0 } else { -1.0 };
    // The digits, each mark or gap with how many come before it, and what follows them.
    let (mut digits, mut marks, mut exponent) =
        (SmallVec::<[u8; 32]>::new(), SmallVec::<[(char, usize); 8]>::new(), "");
    for (at, c) in size.char_indices() {
        match c {
            '0'..='9' => digits.push(c as u8),
            'e' | 'E' => {
                exponent = &size[at..];
                break;
            }
            _ if matches!(c, '.' | ',') || GAPS.contains(&c) => marks.push((c, digits.len())),
            _ => {
                return INFINITE
                    .iter()
                    .any(|it| it.eq_ignore_ascii_case(size))
                    .then_some(Cell::Plain(sign * f64::INFINITY));
            }
        }
    }
    // Its value with so many of the marks between thousands, and so many digits before the point.
    let value = |gaps: usize, whole: usize| {
        let is_grouped = || {
            exponent.is_empty()
                && digits.first() != Some(&b'0')
                && are_thousands(&marks[..gaps], whole)
        };
        (gaps == 0 || is_grouped())
            .then(|| nearest(digits.split_at(whole), exponent))?
            .map(|it| sign * it)
    };
    let integer = value(marks.len(), digits.len());
    let Some(&(last @ ('.' | ','), whole)) = marks.last() else { return integer.map(Cell::Plain) };
    let fraction =
        (marks.len() == 1 || marks[0].0 != last).then(|| value(marks.len() - 1, whole)).flatten();
    let other = if last == '.' { b',' } else { b'.' };
    match (fraction, integer) {
        (Some(fraction), Some(integer)) => {
            Some(Cell::either(Decimal::of(last as u8), fraction, integer))
        }
        (Some(fraction), None) => Some(Cell::Only(Decimal::of(last as u8), fraction)),
        (None, integer) => integer.map(|it| Cell::Only(Decimal::of(other), it)),
    }
}

/// The value of the digits before and after a point, if it is finite.
fn nearest((whole, fraction): (&[u8], &[u8]), exponent: &str) -> Option<f64> {
    if exponent.is_empty() && (1..16).contains(&(whole.len() + fraction.len())) {
        let digits =
            whole.iter().chain(fraction).fold(0, |sum, digit| 10 * sum + i64::from(digit - b'0'));
        return Some(digits as f64 / 10i64.pow(fraction.len() as u32) as f64);
    }
    let text = [whole, b".", fraction, exponent.as_bytes()].concat();
    str::from_utf8(&text).ok()?.parse().ok().filter(|it: &f64| it.is_finite())
}

/// Whether one kind of gap parts so many digits into threes or, as in India, commas into twos before the last three.
fn are_thousands(gaps: &[(char, usize)], digits: usize) -> bool {
    let ((kind, first), (_, last)) = (gaps[0], gaps[gaps.len() - 1]);
    let are_by = |size| {
        (1..=size).contains(&first) && gaps.windows(2).all(|it| it[1] == (kind, it[0].1 + size))
    };
    digits - last == 3 && (are_by(3) || (kind == ',' && are_by(2)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_agrees_with_the_thorough_one() {
        let mut random = crate::testing::Random::new(1);
        for _ in 0..50_000 {
            let letters = b"00112345678999..,,-+e/:\xb0";
            let bytes: Vec<u8> =
                (0..random.below(12)).map(|_| letters[random.below(letters.len())]).collect();
            let bytes = [[&b""[..], b"", b"1,", b"-12.345,"][random.below(4)], &bytes].concat();
            let want = thorough(&bytes, &Csv::new());
            assert_eq!(
                format!(
                    "{:?}",
                    quick(&bytes)
                        .or_else(|| grouped(&bytes))
                        .or_else(|| long(&bytes))
                        .unwrap_or(want)
                ),
                format!("{want:?}"),
                "{}",
                decoded(&bytes)
            );
        }
    }
}
