//! What comes before a table's numbers: titles, a row of names, and perhaps a row of units.

use super::cell::Cell;
use super::dialect::{Dialect, Row};
use super::names::{Likeness, is_mistyped, is_unit, numbers_as_names};
use super::options::Csv;
use super::write::is_formula;

/// The names come within so many rows.
const MOST_TITLES: usize = 200;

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

impl Heading {
    pub(super) fn find(dialect: &Dialect, options: &Csv) -> Self {
        let sample = Sample::new(dialect);
        let (rows, mut notices) = (sample.rows, Vec::new());
        let (top, seems_named) = match options.skip_rows {
            Some(_) => (0, !rows.is_empty() && sample.has_names(0)),
            None => sample.top(),
        };
        let Some(row) = rows.get(top) else {
            return Self { names: Vec::new(), width: 0, start: None, notices };
        };
        if top > 0 {
            let count = if top > 1 { format!(", with {} more", top - 1) } else { String::new() };
            notices.push((rows[0].place, format!("is passed over as a title{count}")));
        }
        if options.header.is_none() && row.has_number() {
            let what = match sample.likeness(top) {
                _ if row.is_quoted && seems_named => None,
                _ if seems_named => Some("is taken for the columns' names, though it has numbers"),
                Likeness::Unlike => None,
                _ => Some(
                    "is read as numbers; if those are the columns' names, set the option header",
                ),
            };
            notices.extend(what.map(|what| (row.place, what.into())));
        }
        if !options.header.unwrap_or(seems_named) {
            return Self {
                names: Vec::new(),
                width: sample.width,
                start: Some(row.place),
                notices,
            };
        }

        let units = rows.get(top + 1).filter(|row| sample.has_units(row));
        notices.extend(units.map(|row| (row.place, "is passed over as the columns' units".into())));
        let mut names = sample.spelled(top);
        // A row may end in a delimiter that its header lacks.
        while names.len() < sample.width && sample.is_blank(names.len(), top + 1) {
            names.push(String::new());
        }
        let start = rows.get(top + 1 + usize::from(units.is_some())).map(|row| row.place);
        Self { width: names.len(), names, start, notices }
    }
}

struct Sample<'a> {
    rows: &'a [Row],
    width: usize,
    delimiter: u8,
    /// For each column, whether it has mostly numbers.
    is_numeric: Vec<bool>,
}

impl<'a> Sample<'a> {
    fn new(&Dialect { ref rows, width, delimiter, .. }: &'a Dialect) -> Self {
        let body: Vec<_> =
            rows.iter().filter(|row| row.cells.len() == width && row.has_number()).collect();
        let is_numeric = |column: usize| {
            let count = |is_such: fn(Cell) -> bool| {
                body.iter().filter(|row| is_such(row.cells[column])).count()
            };
            count(Cell::is_number) >= count(|cell| cell == Cell::Word).max(1)
        };
        Self { rows, width, delimiter, is_numeric: (0..width).map(is_numeric).collect() }
    }

    /// The first row that is no title, and whether it has names. The search ends at the first row of the table, so that
    /// nothing further down can make a title of it.
    fn top(&self) -> (usize, bool) {
        let mut named = None;
        for at in 0..self.rows.len().min(MOST_TITLES) {
            if self.has_names(at) && named.is_none_or(|last| self.supersedes(at, last)) {
                named = Some(at);
            } else if self.has_names(at)
                || (self.is_data(at) && !self.is_setting(at, named.is_some()))
            {
                return named.map_or((at, false), |at| (at, true));
            }
        }
        named.map_or((0, false), |at| (at, true))
    }

    /// Whether a later row of names makes a title of an earlier one. If nothing says so, it is a row with stray words.
    fn supersedes(&self, at: usize, last: usize) -> bool {
        let (row, earlier) = (&self.rows[at], &self.rows[last]);
        if row.has_number() {
            return earlier.filled() == 1 && self.width > 2;
        }
        let beside_corner = |row: &Row| row.filled() - usize::from(row.cells[0] != Cell::Empty);
        let is_title = earlier.filled() == 1
            || earlier.has_number()
            || earlier.is_comment()
            || beside_corner(row) > beside_corner(earlier);
        let is_apart = row.is_apart || at > last + 1;
        (is_title || is_apart)
            && !self.has_units(row)
            && !row.texts.iter().all(|it| it.is_empty() || is_mistyped(it))
    }

    /// Whether it belongs to the table, be it ragged or mistyped, unless it is a setting.
    fn is_data(&self, at: usize) -> bool {
        let row = &self.rows[at];
        let (is_prose, is_sparse) =
            (row.is_labelled() && self.is_numeric[0], 2 * row.filled() <= self.width);
        match row.cells.len() == self.width {
            _ if row.is_comment() => false,
            true if row.has_number() => !(is_prose && is_sparse),
            true => {
                !(row.is_labelled() && is_sparse)
                    && self.numeric_cells(&row.cells).all(|cell| cell != Cell::Word)
            }
            false => {
                row.has_number() && !is_prose && !(self.delimiter == b' ' && row.is_labelled())
            }
        }
    }

    /// Whether it is such as `Rate,1000`, among others like it above a header.
    fn is_setting(&self, at: usize, follows_names: bool) -> bool {
        let is_such = |at: usize| {
            let row = &self.rows[at];
            row.is_labelled() && (self.is_numeric[0] || (!follows_names && row.filled() <= 2))
        };
        let mut later = at + 1..self.rows.len().min(MOST_TITLES);
        let end = later.find(|&at| self.has_names(at) || (self.is_data(at) && !is_such(at)));
        let is_header = |&at: &usize| {
            let row = &self.rows[at];
            self.has_names(at)
                && !row.has_number()
                && (self.is_numeric[0] || row.filled() > 2 || row.is_apart)
        };
        is_such(at) && end.filter(is_header).is_some()
    }

    fn numeric_cells(&self, cells: &[Cell]) -> impl Iterator<Item = Cell> {
        cells.iter().zip(&self.is_numeric).filter(|it| *it.1).map(|it| *it.0)
    }

    fn likeness(&self, at: usize) -> Likeness {
        numbers_as_names(&self.rows[at], &self.rows[at + 1..], &self.is_numeric)
    }

    fn has_names(&self, at: usize) -> bool {
        let (row, spelled) = (&self.rows[at], self.spelled(at));
        if spelled.len() != self.width {
            // The rows after it may be ragged, or end in a delimiter.
            let is_last =
                self.rows.get(at + 1).is_some_and(|next| next.has_number() && !next.is_apart);
            return is_last
                && row.filled() > 1
                && !row.has_number()
                && self.delimiter != b' '
                && !row.is_comment();
        }
        if row.has_number() {
            return !row.is_comment() && self.likeness(at) == Likeness::Likely;
        }
        // What `spelled` adds or removes is at the start.
        let mut cells = row.cells.clone();
        cells.splice(
            ..usize::from(row.texts[0] == "#" && cells.len() > self.width),
            (cells.len()..self.width).map(|_| Cell::Empty),
        );
        let numeric: Vec<_> = self.numeric_cells(&cells).collect();
        let filled = numeric.iter().filter(|cell| **cell != Cell::Empty).count();
        2 * filled >= numeric.len()
            && 2 * row.filled() >= self.width
            && numeric.contains(&Cell::Word)
    }

    /// The names in a row, without NumPy's `#` before them or the `'` that guards a formula.
    fn spelled(&self, at: usize) -> Vec<String> {
        let (row, later) = (&self.rows[at], &self.rows[at + 1..]);
        let mut names = row.texts.clone();
        if self.delimiter == b' ' && names[0] == "#" {
            names.remove(0);
        } else if row.is_comment() {
            names[0] = names[0][1..].trim_start().into();
        }
        // R gives the rows' own names no name. A stray comma in each row looks the same, but for the quotes.
        if names.len() + 1 == self.width
            && names.len() > 1
            && !row.has_number()
            && (row.is_quoted || b"\t ".contains(&self.delimiter))
        {
            let counts =
                later.iter().zip(1..).all(|(row, at)| row.cells[0] == Cell::Plain(f64::from(at)));
            let is_full = later.iter().all(|it| it.cells.len() == self.width)
                && !self.is_blank(self.width - 1, at + 1);
            if is_full && (!self.is_numeric[0] || (counts && later.len() > 1)) {
                names.insert(0, String::new());
            }
        }
        while names.len() > self.width && names.last().is_some_and(String::is_empty) {
            names.pop();
        }
        let unguarded =
            |name: &str| name.strip_prefix('\'').filter(|it| is_formula(it)).map(String::from);
        names.into_iter().map(|name| unguarded(&name).unwrap_or(name)).collect()
    }

    fn has_units(&self, row: &Row) -> bool {
        let mut words = row.cells.iter().zip(&row.texts).filter(|it| *it.0 == Cell::Word);
        // A dash is the unit of a pure number.
        let is_among_numbers = self.numeric_cells(&row.cells).any(|cell| cell == Cell::Word)
            || (self.width > 1 && row.texts.iter().all(|text| text.is_empty() || text == "-"));
        row.cells.len() == self.width
            && !row.has_number()
            && is_among_numbers
            && words.all(|it| is_unit(it.1))
    }

    /// Whether a column is empty in every row from `first` on.
    fn is_blank(&self, column: usize, first: usize) -> bool {
        self.rows[first..]
            .iter()
            .all(|row| row.cells.get(column).is_none_or(|cell| *cell == Cell::Empty))
    }
}
