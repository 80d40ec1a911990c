//! Which character parts a file's cells, told by a sample of it.

use std::collections::BTreeMap;

use super::cell::Cell;
use super::names::is_mistyped;
use super::options::{Csv, Decimal};
use super::records::{Record, Records};
use super::text::{decoded, is_break, trimmed};
use crate::error::{Result, ensure};

/// Of those that do equally well, the first wins.
const DELIMITERS: [u8; 5] = *b"\t;,| ";

/// That of a file of one column.
const NONE: u8 = 0x1f;

/// A record of the sample that is not blank.
pub(super) struct Row {
    pub(super) texts: Vec<String>,
    pub(super) cells: Vec<Cell>,
    pub(super) place: u64,
    /// Whether a blank line comes before it.
    pub(super) is_apart: bool,
    /// Whether each of its filled cells is in quotes, though some need none.
    pub(super) is_quoted: bool,
}

impl Row {
    pub(super) fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| cell.is_number())
    }

    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| **cell != Cell::Empty).count()
    }

    /// Whether it begins with a word.
    pub(super) fn is_labelled(&self) -> bool {
        self.cells[0] == Cell::Word && !is_mistyped(&self.texts[0])
    }

    pub(super) fn is_comment(&self) -> bool {
        self.texts[0] == "#"
            || (self.texts[0].starts_with("# ") && !self.texts[0].starts_with("# of "))
    }

    /// The digits of its numbers, if it has nothing else.
    fn clean_digits(&self) -> usize {
        let digits = self.texts.iter().flat_map(|text| text.bytes()).filter(u8::is_ascii_digit);
        if self.cells.contains(&Cell::Word) { 0 } else { digits.count() }
    }
}

/// The sample under one delimiter.
pub(super) struct Dialect {
    pub(super) delimiter: u8,
    pub(super) rows: Vec<Row>,
    /// The cells of most rows that have a number.
    pub(super) width: usize,
    pub(super) doubt: Option<Doubt>,
}

/// A row that is one number, or else several cells.
pub(super) struct Doubt {
    pub(super) place: u64,
    pub(super) text: String,
    /// Whether nothing speaks more for the cells than for the number.
    pub(super) is_open: bool,
}

impl Dialect {
    /// `sample` starts at the place `start`.
    pub(super) fn find(sample: &[u8], start: u64, options: &Csv) -> Result<Self> {
        // Excel takes a first line such as `sep=;` as the answer.
        let (stated, skipped) = match sample {
            [b's', b'e', b'p', b'=', stated, b'\r' | b'\n', ..] => (Some(char::from(*stated)), 5),
            _ => (None, 0),
        };
        let under =
            |delimiter| Self::under(delimiter, &sample[skipped..], start + skipped as u64, options);
        if let Some(told) = options.delimiter.or(stated) {
            let is_fit = told.is_ascii() && !told.is_alphanumeric() && !"\"\r\n\0.-".contains(told);
            ensure!(is_fit, Argument, "{told:?} cannot be the delimiter");
            return under(told as u8);
        }

        let (single, mut all) = (under(NONE)?, Vec::new());
        for delimiter in DELIMITERS.into_iter().filter(|it| sample.contains(it)) {
            all.push(under(delimiter)?);
        }
        let numbered = |it: &Self| it.split_rows().count();
        let (most, whole) = (
            all.iter().map(numbered).max().unwrap_or(0),
            single.rows.iter().filter(|it| it.has_number()).count(),
        );
        // Titles and words have spaces too.
        all.retain(|it| {
            2 * numbered(it) > if it.delimiter == b' ' { most.max(whole) } else { most }
        });
        let best = all.into_iter().rev().max_by_key(Self::merit);
        Ok(match best {
            Some(best) => best.or_single(single, options),
            None => single,
        })
    }

    /// Under one name, `1,5` may be one number. So may `1.234,5` under none.
    fn or_single(self, single: Self, options: &Csv) -> Self {
        let first = single.rows.iter().position(Row::has_number).unwrap_or(0);
        let (before, body) = single.rows.split_at(first);
        if !b", ".contains(&self.delimiter) || body.iter().any(|row| row.cells[0] == Cell::Word) {
            return self;
        }
        let is_name = |row: &Row| !row.texts[0].contains(char::from(self.delimiter));
        let is_named = before.last().is_some_and(is_name) && !body[0].is_apart;
        let is_told = options.decimal == Some(Decimal::Comma) && self.delimiter == b',';
        let is_uneven =
            body.iter().filter(|row| row.has_number()).count() > self.split_rows().count();
        if is_named && (is_told || is_uneven) {
            return single;
        }
        let is_doubtful = |row: &&Row| {
            is_named
                || (first == 0 && row.texts[0].contains(',') && row.texts[0].contains(['.', ' ']))
        };
        let doubt = body.iter().find(is_doubtful).map(|row| Doubt {
            place: row.place,
            text: row.texts[0].clone(),
            is_open: is_named,
        });
        Self { doubt, ..self }
    }

    fn under(delimiter: u8, sample: &[u8], start: u64, options: &Csv) -> Result<Self> {
        let (mut records, mut record) = (Records::new(sample, start, delimiter), Record::default());
        let (mut rows, mut follows_blank) = (Vec::new(), false);
        while records.read(&mut record)? {
            let cells: Vec<_> = record.cells.iter().map(|cell| Cell::of(cell, options)).collect();
            if cells.iter().all(|cell| *cell == Cell::Empty)
                && !(delimiter == NONE && record.is_empty_cell())
            {
                follows_blank = true;
                continue;
            }
            let texts: Vec<_> =
                record.cells.iter().map(|cell| trimmed(&decoded(cell)).to_owned()).collect();
            let is_apart = std::mem::take(&mut follows_blank)
                || has_blank_line(sample, (record.place - start) as usize);
            let line = &sample[(record.place - start) as usize
                ..sample.len().min((records.place - start) as usize)];
            let filled = || texts.iter().filter(|text| !text.is_empty());
            let is_quoted = line.iter().filter(|&&byte| byte == b'"').count()
                >= 2 * filled().count()
                && filled().any(|text| !text.contains(char::from(delimiter)));
            rows.push(Row { texts, cells, place: record.place, is_apart, is_quoted });
        }
        let mut widths = BTreeMap::<usize, usize>::new();
        for row in rows.iter().filter(|row| row.has_number()) {
            *widths.entry(row.cells.len()).or_default() += 1;
        }
        let width =
            widths.into_iter().max_by_key(|&(width, rows)| (width > 1, rows)).map_or(1, |it| it.0);
        Ok(Self { delimiter, rows, width, doubt: None })
    }

    /// The digits in rows that it makes nothing but numbers of, and whether any row before the first fits them.
    fn merit(&self) -> (usize, bool) {
        let header = self.rows.iter().take_while(|row| !row.has_number()).last();
        (
            self.split_rows().map(Row::clean_digits).sum(),
            header.is_none_or(|it| it.cells.len() == self.width),
        )
    }

    /// The rows with a number that it splits as it does most.
    fn split_rows(&self) -> impl Iterator<Item = &Row> {
        self.rows
            .iter()
            .filter(|row| self.width > 1 && row.cells.len() == self.width && row.has_number())
    }
}

/// Whether the line ends around a place make a blank line.
fn has_blank_line(sample: &[u8], place: usize) -> bool {
    let start = sample[..place].iter().rposition(|&byte| !is_break(byte)).map_or(0, |it| it + 1);
    let ends = || sample[start..].iter().take_while(|&&byte| is_break(byte));
    [b'\r', b'\n'].iter().any(|kind| ends().filter(|&byte| byte == kind).count() > 1)
}
