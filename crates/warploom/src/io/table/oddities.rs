//! Rows that can be read, but perhaps not as their writer meant.

use super::census::Kind;
use super::text::is_break;

/// In any letter case.
const TOTALS: [&str; 8] =
    ["total", "totals", "grand total", "sum", "mean", "average", "summe", "gesamt"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Oddity {
    Blank,
    Comment,
    Wordy,
    Total,
    Spanning,
}

impl Oddity {
    const ALL: [Self; 5] = [Self::Blank, Self::Comment, Self::Wordy, Self::Total, Self::Spanning];

    /// That of a row of `width` cells that has this word.
    pub(super) fn of_word(word: &[u8], delimiter: u8, width: usize) -> Option<Self> {
        let bare = word.trim_ascii();
        if TOTALS
            .iter()
            .any(|it| it.as_bytes().eq_ignore_ascii_case(bare.strip_suffix(b":").unwrap_or(bare)))
        {
            return Some(Self::Total);
        }
        let mut later_lines = word.split(|&byte| is_break(byte)).skip(1);
        later_lines
            .any(|line| line.iter().filter(|&&byte| byte == delimiter).count() + 1 >= width)
            .then_some(Self::Spanning)
    }

    fn remark(self) -> &'static str {
        match self {
            Self::Blank => "has only empty cells, and is passed over",
            Self::Comment => "is passed over as a comment",
            Self::Wordy => "has words but no number, and is read as NaN",
            Self::Total => "is read like any other, though it looks like a total",
            Self::Spanning => {
                "has a quoted cell that runs over what look like further rows; check its quotes"
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Oddities {
    kinds: [Kind; Oddity::ALL.len()],
    /// The place of the last row that is read.
    pub(super) last: u64,
}

impl Oddities {
    pub(super) fn note(&mut self, oddity: Oddity, place: u64) {
        self.kinds[oddity as usize].note(place, b"");
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.kinds.iter_mut().zip(other.kinds).for_each(|(own, other)| own.merge(other));
        self.last = self.last.max(other.last);
    }

    /// The first row of each kind, and what is to be said of it. Blank rows after the table are only its margin.
    pub(super) fn notices(&self) -> impl Iterator<Item = (u64, String)> {
        let found = Oddity::ALL.into_iter().zip(&self.kinds).filter(|(oddity, rows)| {
            rows.exists() && (*oddity != Oddity::Blank || rows.place < self.last)
        });
        found.map(|(oddity, rows)| match rows.count - 1 {
            0 => (rows.place, oddity.remark().into()),
            more => (rows.place, format!("{} (and {more} more such)", oddity.remark())),
        })
    }
}
