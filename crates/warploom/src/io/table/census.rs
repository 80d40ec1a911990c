//! What each column has held so far, and the verdict on it: whether it is kept, and under which decimal mark.

use super::cell::Cell;
use super::options::{Csv, Decimal};
use super::text::{decoded, trimmed};

/// The most of a cell that a message shows.
const SHOWN: usize = 40;

/// For what is wrong in the first row.
pub(super) const LATER: &str =
    ". If the table starts elsewhere, set the option skip_rows or the option header";

/// The cells of one kind in a column.
#[derive(Clone, Default)]
pub(super) struct Kind {
    pub(super) count: usize,
    /// The first one's record, and its text.
    pub(super) place: u64,
    pub(super) text: String,
}

impl Kind {
    #[inline(always)]
    pub(super) fn note(&mut self, place: u64, bytes: &[u8]) {
        if self.count == 0 {
            self.keep(place, bytes);
        }
        self.count += 1;
    }

    #[cold]
    fn keep(&mut self, place: u64, bytes: &[u8]) {
        (self.place, self.text) = (place, trimmed(&decoded(bytes)).chars().take(SHOWN).collect());
    }

    pub(super) fn merge(&mut self, other: Self) {
        let count = self.count + other.count;
        if other.exists() && (!self.exists() || other.place < self.place) {
            *self = other;
        }
        self.count = count;
    }

    pub(super) fn exists(&self) -> bool {
        self.count > 0
    }
}

#[derive(Clone, Default)]
pub(super) struct Column {
    missing: usize,
    plain: usize,
    /// Under the point only, and under the comma only.
    only: [Kind; 2],
    either: Kind,
    words: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Numbers(Decimal),
    Text,
    /// It has no name, and nothing in it.
    Void,
}

/// Something that a cell gives cause to say.
pub(super) struct Remark<'a> {
    pub(super) column: usize,
    pub(super) cell: &'a Kind,
    pub(super) what: String,
}

impl Column {
    #[inline(always)]
    pub(super) fn note(&mut self, cell: Cell, place: u64, bytes: &[u8]) {
        match cell {
            Cell::Empty => {}
            Cell::Missing => self.missing += 1,
            Cell::Plain(_) => self.plain += 1,
            Cell::Only(mark, _) => self.only[mark as usize].note(place, bytes),
            Cell::Either(..) => self.either.note(place, bytes),
            Cell::Word => self.words.note(place, bytes),
        }
    }

    fn numbers(&self) -> usize {
        self.plain + self.only[0].count + self.only[1].count + self.either.count
    }

    fn is_numeric(&self) -> bool {
        self.numbers() >= self.words.count
    }

    /// The mark that most of its own cells insist on.
    fn mark(&self) -> Option<Decimal> {
        let [point, comma] = self.only.each_ref().map(|it| it.count);
        (point + comma > 0).then_some(if point >= comma { Decimal::Point } else { Decimal::Comma })
    }
}

pub(super) struct Census<'a> {
    pub(super) columns: Vec<Column>,
    pub(super) names: &'a [String],
    pub(super) delimiter: u8,
    pub(super) options: &'a Csv,
}

impl<'a> Census<'a> {
    pub(super) fn new(width: usize, names: &'a [String], delimiter: u8, options: &'a Csv) -> Self {
        Self { columns: vec![Column::default(); width], names, delimiter, options }
    }

    /// One of the same table that has counted nothing.
    pub(super) fn blank(&self) -> Self {
        Self::new(self.columns.len(), self.names, self.delimiter, self.options)
    }

    /// Adds that of other rows.
    pub(super) fn merge(&mut self, other: Self) {
        for (own, Column { missing, plain, only: [point, comma], either, words }) in
            self.columns.iter_mut().zip(other.columns)
        {
            (own.missing, own.plain) = (own.missing + missing, own.plain + plain);
            own.only[0].merge(point);
            own.only[1].merge(comma);
            own.either.merge(either);
            own.words.merge(words);
        }
    }

    /// Whether any column insists on the point, and on the comma.
    fn marks(&self) -> [bool; 2] {
        let numeric = || self.columns.iter().filter(|it| it.is_numeric());
        [Decimal::Point, Decimal::Comma].map(|mark| numeric().any(|it| it.mark() == Some(mark)))
    }

    pub(super) fn verdicts(&self) -> Vec<Verdict> {
        let usual = if self.marks() == [false, true] { Decimal::Comma } else { Decimal::Point };
        let verdict = |(at, column): (usize, &Column)| {
            let is_nameless = self.names.get(at).is_none_or(String::is_empty);
            match column.numbers() + column.missing + column.words.count {
                0 if is_nameless => Verdict::Void,
                _ if !column.is_numeric() => Verdict::Text,
                _ => Verdict::Numbers(self.options.decimal.or(column.mark()).unwrap_or(usual)),
            }
        };
        self.columns.iter().enumerate().map(verdict).collect()
    }

    /// Whether reading under `guesses` gave what the verdicts would.
    pub(super) fn bears_out(&self, guesses: &[Verdict]) -> bool {
        let holds =
            |((guess, verdict), column): ((&Verdict, Verdict), &Column)| match (*guess, verdict) {
                (Verdict::Numbers(a), Verdict::Numbers(b)) => a == b || !column.either.exists(),
                (Verdict::Numbers(_), _) | (_, Verdict::Numbers(_)) => false,
                _ => true,
            };
        guesses.iter().zip(self.verdicts()).zip(&self.columns).all(holds)
    }

    /// The earliest cell that keeps the table, which starts at the place `first`, from being read.
    pub(super) fn fault(&self, first: u64) -> Option<Remark<'_>> {
        let (marks, mut faults) = (self.marks(), Vec::new());
        for (at, column) in self.columns.iter().enumerate().filter(|it| it.1.is_numeric()) {
            let mut fault = |cell, what| faults.push(Remark { column: at, cell, what });
            if column.words.exists() {
                let advice = if column.words.place == first { LATER } else { "" };
                fault(
                    &column.words,
                    format!("is not a number; mend it, or name it in the option missing{advice}"),
                );
            }
            if let Some(told) = self.options.decimal {
                let others = &column.only[1 - told as usize];
                others.exists().then(|| {
                    fault(others, "has another decimal mark than the option decimal says".into())
                });
            } else if let Some(mark) =
                column.mark().filter(|_| column.only.iter().all(Kind::exists))
            {
                let what = format!(
                    "has another decimal mark than the column's {:?}",
                    column.only[mark as usize].text
                );
                fault(&column.only[1 - mark as usize], what);
            }
            // Semicolons are the sign of a spreadsheet that writes decimal commas, and commas of one that does not.
            let is_open = marks == [true; 2]
                || (marks == [false; 2]
                    && (self.delimiter == b';' || column.either.text.contains(',')));
            if self.is_guessed(column) && is_open {
                let [apart, together] =
                    [".", ""].map(|mark| column.either.text.replace(['.', ','], mark));
                fault(
                    &column.either,
                    format!("could be {apart} or {together}; set the option decimal to say which"),
                );
            }
        }
        faults.into_iter().min_by_key(|it| it.cell.place)
    }

    /// Whether it has numbers that could be read two ways, and nothing of its own that tells which.
    fn is_guessed(&self, column: &Column) -> bool {
        column.is_numeric()
            && column.either.exists()
            && column.mark().is_none()
            && self.options.decimal.is_none()
    }

    /// A cell whose point is taken for a decimal mark on no evidence.
    pub(super) fn assumption(&self) -> Option<Remark<'_>> {
        let is_blind = self.marks() == [false; 2] && self.delimiter != b',';
        let at = self.columns.iter().position(|column| is_blind && self.is_guessed(column))?;
        let what =
            "is read with a decimal point; if the point parts thousands, set the option decimal"
                .into();
        Some(Remark { column: at, cell: &self.columns[at].either, what })
    }

    /// A column as a message names it.
    pub(super) fn title(&self, column: usize) -> String {
        match self.names.get(column).filter(|name| !name.is_empty()) {
            Some(name) => {
                format!("{} ({:?})", column + 1, name.chars().take(SHOWN).collect::<String>())
            }
            None => (column + 1).to_string(),
        }
    }
}
