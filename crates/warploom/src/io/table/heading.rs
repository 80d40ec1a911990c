//! What comes before a table's numbers: titles, a row of names, and perhaps a row of units.

use super::cell::Cell;
use super::dialect::{Dialect, Row};
use super::options::Csv;

/// The names come within so many rows.
const MOST_TITLES: usize = 200;

/// The longest text that passes for a unit without brackets.
const UNIT: usize = 8;

pub(super) struct Heading {
    /// One for each column, or none.
    pub(super) names: Vec<String>,
    /// The cells of a row.
    pub(super) width: usize,
    /// The place of the first row of the table itself, if there is one.
    pub(super) start: Option<u64>,
    /// What was passed over or assumed, each with the place of its row.
    pub(super) notices: Vec<(u64, String)>,
}

struct Sample<'a> {
    rows: &'a [Row],
    width: usize,
    is_spaced: bool,
    /// For each column, whether it has mostly numbers.
    is_numeric: Vec<bool>,
}

impl Heading {
    pub(super) fn find(dialect: &Dialect, options: &Csv) -> Self {
        let sample = Sample::new(dialect);
        let (rows, mut notices) = (sample.rows, Vec::new());
        let (top, has_names) = match (options.skip_rows, options.header) {
            (Some(_), told) => (0, told.unwrap_or_else(|| sample.names(0).is_some())),
            (None, told) => {
                let (top, has_names) = sample.top();
                (top, told.unwrap_or(has_names))
            }
        };
        if top > 0 {
            let count = if top > 1 { format!(", with {} more", top - 1) } else { String::new() };
            notices.push((rows[0].place, format!("is passed over as a title{count}")));
        }
        let Some(header) = rows.get(top).filter(|_| has_names) else {
            return Self {
                names: Vec::new(),
                width: sample.width,
                start: rows.get(top).map(|it| it.place),
                notices,
            };
        };
        if header.has_number() && options.header.is_none() {
            notices.push((
                header.place,
                "is taken for the columns' names, though it has numbers".into(),
            ));
        }
        let units = rows.get(top + 1).filter(|row| sample.has_units(row));
        notices.extend(units.map(|row| (row.place, "is passed over as the columns' units".into())));

        let mut names = sample.spelled(header);
        // A row may end in a delimiter that its header lacks.
        while names.len() < sample.width && sample.is_blank(names.len(), top + 1) {
            names.push(String::new());
        }
        let start = rows.get(top + 1 + usize::from(units.is_some())).map(|row| row.place);
        Self { width: names.len(), names, start, notices }
    }
}

impl<'a> Sample<'a> {
    fn new(Dialect { rows, width, delimiter }: &'a Dialect) -> Self {
        let body: Vec<_> =
            rows.iter().filter(|row| row.cells.len() == *width && row.has_number()).collect();
        let is_numeric = |column: usize| {
            let count = |is_such: fn(Cell) -> bool| {
                body.iter().filter(|row| is_such(row.cells[column])).count()
            };
            count(Cell::is_number) >= count(|cell| cell == Cell::Word).max(1)
        };
        Self {
            rows,
            width: *width,
            is_spaced: *delimiter == b' ',
            is_numeric: (0..*width).map(is_numeric).collect(),
        }
    }

    /// The first row that is no title, and whether it has names.
    fn top(&self) -> (usize, bool) {
        let (mut named, mut first, mut fullest) = (None, None, 0);
        for (at, row) in self.rows.iter().enumerate().take(MOST_TITLES) {
            let filled = row.cells.iter().filter(|cell| **cell != Cell::Empty).count();
            let is_data = self.is_data(at);
            // What looked like the table's start was a title, if fuller names follow, or as full after a gap.
            let outdoes = filled > fullest || (first.is_none() && (row.is_apart || fullest == 1));
            if outdoes && (first.is_none() || !row.has_number()) && self.names(at).is_some() {
                (named, first, fullest) = (Some(at), None, filled);
            } else if is_data {
                (first, fullest) = (first.or(Some(at)), fullest.max(filled));
            }
        }
        named.map_or((first.unwrap_or(0), false), |at| (at, true))
    }

    /// Whether it belongs to the table if no names come before it, be it ragged or mistyped.
    fn is_data(&self, at: usize) -> bool {
        let row = &self.rows[at];
        let is_prose =
            row.cells[0] == Cell::Word && self.is_numeric[0] && !is_mistyped(&row.texts[0]);
        let is_sparse =
            2 * row.cells.iter().filter(|cell| **cell != Cell::Empty).count() <= self.width;
        match row.cells.len() == self.width {
            _ if row.texts[0].starts_with('#')
                && row.cells[0] == Cell::Word
                && self.is_numeric[0] =>
            {
                false
            }
            true if row.has_number() => !(is_prose && is_sparse),
            true => {
                let is_title = row.cells[0] == Cell::Word && is_sparse;
                !is_title && self.numeric_cells(&row.cells).all(|cell| cell != Cell::Word)
            }
            false => {
                row.has_number() && !is_prose && !(self.is_spaced && row.cells[0] == Cell::Word)
            }
        }
    }

    fn numeric_cells(&self, cells: &[Cell]) -> impl Iterator<Item = Cell> {
        cells.iter().zip(&self.is_numeric).filter(|it| *it.1).map(|it| *it.0)
    }

    /// The row, if it looks like the columns' names.
    fn names(&self, at: usize) -> Option<&Row> {
        let (row, next) = (self.rows.get(at)?, self.rows.get(at + 1));
        let spelled = self.spelled(row);
        let filled = spelled.iter().filter(|name| !name.is_empty()).count();
        let is_names = if spelled.len() != self.width {
            // The rows after it may be ragged, or end in a delimiter.
            let is_last = next.is_some_and(|next| next.has_number() && !next.is_apart);
            is_last
                && filled > 1
                && !row.has_number()
                && !self.is_spaced
                && !row.texts[0].starts_with('#')
        } else if !row.has_number() {
            let count = |cells: &[Cell]| {
                self.numeric_cells(cells).filter(|cell| *cell != Cell::Empty).count()
            };
            let (cells, numeric) =
                (self.aligned(row), self.is_numeric.iter().filter(|it| **it).count());
            2 * count(&cells) >= numeric
                && 2 * filled >= self.width
                && self.numeric_cells(&cells).any(|cell| cell == Cell::Word)
        } else {
            next.is_some_and(|next| self.has_numbers_for_names(row, next))
        };
        is_names.then_some(row)
    }

    /// Such as `country,2019,2020`, `time,400,410` or `,0,1`.
    fn has_numbers_for_names(&self, row: &Row, next: &Row) -> bool {
        let numbers = |row: &Row| -> Vec<f64> {
            row.cells
                .iter()
                .filter(|it| it.is_number())
                .map(|it| it.value(super::Decimal::Point))
                .collect()
        };
        let rises = |all: &[f64]| all.len() > 1 && all.is_sorted_by(|a, b| a < b);
        let are_years = |all: &[f64]| {
            rises(all) && all.iter().all(|it| it.fract() == 0.0 && (1800.0..2200.0).contains(it))
        };
        let (own, words) = (
            numbers(row),
            self.numeric_cells(&row.cells).filter(|cell| *cell == Cell::Word).count(),
        );
        if row
            .cells
            .iter()
            .zip(&row.texts)
            .any(|(cell, text)| *cell == Cell::Word && is_mistyped(text))
        {
            return false;
        }
        let counts = row.cells[0] == Cell::Empty
            && own.len() + 1 == self.width
            && own.iter().zip(0..).all(|(own, at)| *own == f64::from(at));
        let is_labelled = !row.cells[0].is_number();
        words > own.len()
            || (words > 0 && is_labelled && rises(&own))
            || (counts && rises(&own))
            || (is_labelled && are_years(&own) && !are_years(&numbers(next)))
    }

    /// Its cells, each at the place of its column.
    fn aligned(&self, row: &Row) -> Vec<Cell> {
        let mut cells = row.cells.clone();
        cells.splice(
            ..cells.len().saturating_sub(self.width),
            (cells.len()..self.width).map(|_| Cell::Empty),
        );
        cells
    }

    /// The names in a row, without NumPy's `#` before them or a spreadsheet's `'`.
    fn spelled(&self, row: &Row) -> Vec<String> {
        let mut names = row.texts.clone();
        if self.is_spaced && names[0] == "#" {
            names.remove(0);
        } else if let Some(name) = names[0].strip_prefix("# ") {
            names[0] = name.into();
        }
        // R gives the rows' own names no name.
        let follow = || self.rows.iter().filter(|it| it.place > row.place);
        let is_counter =
            || follow().zip(1..).all(|(row, at)| row.cells[0] == Cell::Plain(f64::from(at)));
        let is_full = || {
            follow().all(|it| it.cells.len() == self.width)
                && follow().any(|it| it.cells[self.width - 1] != Cell::Empty)
        };
        if names.len() + 1 == self.width
            && names.len() > 1
            && !row.has_number()
            && is_full()
            && (!self.is_numeric[0] || (follow().count() > 2 && is_counter()))
        {
            names.insert(0, String::new());
        }
        while names.len() > self.width && names.last().is_some_and(String::is_empty) {
            names.pop();
        }
        let unguarded = |name: &str| {
            name.strip_prefix('\'').filter(|it| super::write::is_formula(it)).map(String::from)
        };
        names.into_iter().map(|name| unguarded(&name).unwrap_or(name)).collect()
    }

    fn has_units(&self, row: &Row) -> bool {
        let is_bracketed = |text: &str| text.starts_with(['[', '(']) && text.ends_with([']', ')']);
        let is_unit = |((cell, text), &is_numeric): ((&Cell, &String), &bool)| match cell {
            Cell::Word => {
                is_bracketed(text)
                    || (is_numeric && text.chars().count() <= UNIT && !is_mistyped(text))
            }
            _ => !cell.is_number(),
        };
        let words = row.cells.iter().zip(&row.texts).filter(|it| *it.0 == Cell::Word);
        row.cells.len() == self.width
            && words.map(|it| 1 + usize::from(is_bracketed(it.1))).sum::<usize>() > 1
            && row.cells.iter().zip(&row.texts).zip(&self.is_numeric).all(is_unit)
    }

    /// Whether a column is empty in every row from `first` on.
    fn is_blank(&self, column: usize, first: usize) -> bool {
        self.rows[first..]
            .iter()
            .all(|row| row.cells.get(column).is_none_or(|cell| *cell == Cell::Empty))
    }
}

/// Whether a word is more likely a number with a slip in it than a name.
fn is_mistyped(word: &str) -> bool {
    word.trim_start_matches(['-', '+', '.']).starts_with(|c: char| c.is_ascii_digit())
}
