//! What a cell holds, under either decimal mark.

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

/// Most cells: digits with at most one mark, and perhaps an exponent.
#[inline(always)]
fn quick(bytes: &[u8]) -> Option<Cell> {
    const POWERS: [f64; 16] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let Some(&first) = bytes.first() else { return Some(Cell::Empty) };
    // Signs come at random, so this has no branch.
    let is_negative = first == b'-';
    let digits = &bytes[usize::from(is_negative)..];
    // Below this length, the digits and a power of ten are exact, and so their quotient is rounded once.
    if digits.len() >= POWERS.len() {
        return long(bytes);
    }
    let (mut whole, mut mark) = (0i64, None);
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => whole = 10 * whole + i64::from(byte - b'0'),
            b'.' | b',' if mark.is_none() => mark = Some(at),
            _ => return long(bytes),
        }
    }
    let whole = f64::from_bits((whole as f64).to_bits() | u64::from(is_negative) << 63);
    let Some(at) = mark else { return (!digits.is_empty()).then_some(Cell::Plain(whole)) };
    let (decimals, is_point) = (digits.len() - 1 - at, digits[at] == b'.');
    let value = whole / POWERS.get(decimals).filter(|_| decimals > 0)?;
    Some(match decimals == 3 && (1..=3).contains(&at) && digits[0] != b'0' {
        true if is_point => Cell::Either(value, whole),
        true => Cell::Either(whole, value),
        false => Cell::Only(Decimal::of(digits[at]), value),
    })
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
    if ["inf", "infinity", "\u{221e}"].iter().any(|it| it.eq_ignore_ascii_case(size)) {
        return Some(sign * f64::INFINITY);
    }
    if !size.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let (mantissa, exponent) = size.split_at(size.find(['e', 'E']).unwrap_or(size.len()));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let gap = whole.chars().find(|c| !c.is_ascii_digit());
    let is_grouped = |gap| {
        exponent.is_empty() && (gap == other || GAPS.contains(&gap)) && is_in_thousands(whole, gap)
    };
    if !gap.is_none_or(is_grouped) || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits = whole
        .chars()
        .filter(char::is_ascii_digit)
        .chain(['.'])
        .chain(fraction.chars())
        .chain(exponent.chars());
    digits.collect::<String>().parse::<f64>().ok().filter(|it| it.is_finite()).map(|it| sign * it)
}

/// In threes or, with commas, in twos before the last three, as in India.
fn is_in_thousands(whole: &str, gap: char) -> bool {
    let sizes = || whole.split(gap).map(str::len);
    let is_by = |size| {
        let count = sizes().count();
        sizes().enumerate().all(|(at, length)| match at {
            0 => (1..=size).contains(&length),
            _ => length == if at + 1 == count { 3 } else { size },
        })
    };
    let has_digits =
        whole.chars().all(|c| c.is_ascii_digit() || c == gap) && !whole.starts_with('0');
    has_digits && (is_by(3) || (gap == ',' && is_by(2)))
}
