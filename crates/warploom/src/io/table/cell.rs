//! What a cell holds, under either decimal mark.

use smallvec::SmallVec;

use super::options::{Csv, Decimal};
use super::text::{decoded, trimmed};

/// In any letter case.
const MISSING: [&str; 22] = [
    "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "#nv", "nan", "-nan", "+nan", "null", "none",
    "nil", "missing", "\\n", "nat", "-", "--", "\u{2013}", "\u{2014}", "?", ".",
];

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
    #[inline(always)]
    pub(super) fn of(bytes: &[u8], options: &Csv) -> Self {
        let is_named = options.missing.iter().any(|it| it.as_bytes() == bytes.trim_ascii());
        let cell = match quick(bytes.trim_ascii()) {
            Some(cell) if !is_named => cell,
            _ => thorough(bytes, options),
        };
        match (cell, options.decimal) {
            (Self::Only(mark, _), Some(told)) if mark != told => Self::Word,
            (cell, _) => cell,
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
fn quick(bytes: &[u8]) -> Option<Cell> {
    const POWERS: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
    const EACH: u64 = u64::MAX / 0xff;
    let Some(&first) = bytes.first() else { return Some(Cell::Empty) };
    let digits = &bytes[usize::from(first == b'-')..];
    if !(1..=8).contains(&digits.len()) {
        return long(bytes);
    }
    let text = u64::from_le_bytes(std::array::from_fn(|at| digits[at.min(digits.len() - 1)]));
    let word = (text ^ (u64::from(b'0') * EACH)) << (64 - 8 * digits.len());
    let others = (word.wrapping_add(0x76 * EACH) | word) & (0x80 * EACH);
    let signed =
        |word| f64::from_bits((spelled(word) as f64).to_bits() | u64::from(first == b'-') << 63);
    if others == 0 {
        return Some(Cell::Plain(signed(word)));
    }

    let decimals = others.leading_zeros() as usize / 8;
    let (at, before) = (digits.len() - 1 - decimals, (others >> 7) - 1);
    if !others.is_power_of_two() || !matches!(digits[at], b'.' | b',') || decimals == 0 {
        return long(bytes);
    }
    // Both are exact, so their quotient is rounded once.
    let whole = signed((word & before) << 8 | word & !before << 8);
    let (value, mark) = (whole / POWERS[decimals], Decimal::of(digits[at]));
    Some(match (decimals == 3) & (1..=3).contains(&at) & (digits[0] != b'0') {
        true if mark == Decimal::Point => Cell::Either(value, whole),
        true => Cell::Either(whole, value),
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

/// One with too many digits, or an exponent, for its mark to part thousands.
fn long(bytes: &[u8]) -> Option<Cell> {
    let mut copy = [0; 32];
    let copy = copy.get_mut(..bytes.len()).filter(|_| bytes[0] != b'+')?;
    copy.copy_from_slice(bytes);
    let mark = copy
        .iter_mut()
        .find(|byte| matches!(byte, b'.' | b','))
        .map(|mark| std::mem::replace(mark, b'.'));
    let value = str::from_utf8(copy).ok()?.parse().ok().filter(|it: &f64| it.is_finite())?;
    Some(mark.map_or(Cell::Plain(value), |mark| Cell::Only(Decimal::of(mark), value)))
}

fn thorough(bytes: &[u8], options: &Csv) -> Cell {
    let text = decoded(bytes);
    let text = trimmed(&text);
    if text.is_empty() {
        return Cell::Empty;
    }
    if options.missing.iter().any(|it| it == text)
        || MISSING.iter().any(|it| it.eq_ignore_ascii_case(text))
    {
        return Cell::Missing;
    }
    match (number(text, '.', ','), number(text, ',', '.')) {
        (Some(point), Some(comma)) if text.contains(['.', ',']) => Cell::Either(point, comma),
        (Some(value), Some(_)) => Cell::Plain(value),
        (Some(value), None) => Cell::Only(Decimal::Point, value),
        (None, Some(value)) => Cell::Only(Decimal::Comma, value),
        (None, None) => Cell::Word,
    }
}

/// What is too large for `f64` is no number.
fn number(text: &str, mark: char, other: char) -> Option<f64> {
    let size = text.strip_prefix(['+', '-', '\u{2212}']).unwrap_or(text);
    let sign = if size.len() == text.len() || text.starts_with('+') { 1.0 } else { -1.0 };
    if !size.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        let is_infinite =
            ["inf", "infinity", "\u{221e}"].iter().any(|it| it.eq_ignore_ascii_case(size));
        return is_infinite.then_some(sign * f64::INFINITY);
    }
    // The digits before the mark, the sizes of their groups, and what parts those.
    let (mut plain, mut groups, mut gap) =
        (SmallVec::<[u8; 32]>::new(), SmallVec::<[usize; 8]>::from_elem(0, 1), None);
    let mut rest = size.chars().peekable();
    while let Some(c) = rest.next_if(|&c| c.is_ascii_digit() || c == other || GAPS.contains(&c)) {
        if c.is_ascii_digit() {
            plain.push(c as u8);
            *groups.last_mut()? += 1;
        } else if *gap.get_or_insert(c) == c {
            groups.push(0);
        } else {
            return None;
        }
    }
    if gap.is_some_and(|gap| plain[0] == b'0' || !are_thousands(&groups, gap)) {
        return None;
    }
    plain.extend(rest.next_if_eq(&mark).map(|_| b'.'));
    for c in rest {
        let fits = c.is_ascii_digit() || (gap.is_none() && matches!(c, 'e' | 'E' | '+' | '-'));
        plain.push(fits.then_some(c as u8)?);
    }
    str::from_utf8(&plain).ok()?.parse::<f64>().ok().filter(|it| it.is_finite()).map(|it| sign * it)
}

/// Threes or, with commas, twos before the last three, as in India.
fn are_thousands(groups: &[usize], gap: char) -> bool {
    let [first, middle @ .., 3] = groups else { return false };
    let are_by = |size| *first <= size && middle.iter().all(|it| *it == size);
    are_by(3) || (gap == ',' && are_by(2))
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
            let want = thorough(&bytes, &Csv::new());
            assert_eq!(
                format!("{:?}", quick(&bytes).unwrap_or(want)),
                format!("{want:?}"),
                "{}",
                decoded(&bytes)
            );
        }
    }
}
