//! The steps of reading a table, and what is said of it.

use super::Table;
use super::body::Body;
use super::census::{Census, Remark, Verdict};
use super::dialect::{Dialect, Doubt};
use super::heading::Heading;
use super::options::Csv;
use super::text::{Source, Text};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};

/// The most columns that a notice lists.
const LISTED: usize = 8;

pub(super) fn read(
    source: &mut dyn Source,
    options: &Csv,
    device: &Device,
    notice: impl Fn(Error),
) -> Result<Table> {
    device.check_dtype(DType::F64)?;
    let mut text = Text::new(source)?;
    let start = text.after(options.skip_rows.unwrap_or(0))?;
    let dialect = Dialect::find(&text.sample(start)?, start, options)?;
    if let Some(Doubt { place, text: cell, is_open }) = &dialect.doubt {
        let doubt = if *is_open {
            "could be one number or several"
        } else {
            "is read as several numbers, but could be one"
        };
        let advice = "set the option delimiter: to ';' for one column";
        let remark =
            error!(Format, "row {}, column 1: {cell:?} {doubt}; {advice}", text.line(*place)?);
        if *is_open {
            return Err(remark);
        }
        notice(remark);
    }
    let heading = Heading::find(&dialect, options);
    let first = heading.start.ok_or_else(|| error!(Format, "it has no column of numbers"))?;
    let mut census = Census::new(heading.width, &heading.names, dialect.delimiter, options);
    for row in dialect.rows.iter().filter(|row| row.place >= first) {
        let cells = census.columns.iter_mut().zip(&row.cells);
        cells.for_each(|(column, &cell)| column.note(cell, row.place, b""));
    }
    let body = loop {
        let guesses = census.verdicts();
        let body = Body::read(&mut text, first, &guesses, census.blank())?;
        if let Some(fault) = body.census.fault(first) {
            return Err(said(&fault, &body.census, &mut text)?);
        }
        if body.census.bears_out(&guesses) {
            break body;
        }
        census = body.census;
    };

    let verdicts = body.census.verdicts();
    let kept: Vec<_> =
        (0..heading.width).filter(|&at| matches!(verdicts[at], Verdict::Numbers(_))).collect();
    ensure!(!kept.is_empty(), Format, "it has no column of numbers");
    for (place, what) in heading.notices.iter().cloned().chain(body.oddities.notices()) {
        notice(error!(Format, "row {} {what}", text.line(place)?));
    }
    if let Some(assumption) = body.census.assumption() {
        notice(said(&assumption, &body.census, &mut text)?);
    }
    if kept[0] == 0 && heading.names.first().is_some_and(String::is_empty) {
        notice(error!(Format, "column 1 has no name, and may be an index; it is kept"));
    }
    left_out(&body.census, &verdicts, &kept).for_each(notice);
    let names = kept.iter().filter_map(|&at| heading.names.get(at));
    Table::from(body.into_tensor(kept.len(), device)?).with_columns(names)
}

fn said(Remark { column, cell, what }: &Remark, census: &Census, text: &mut Text) -> Result<Error> {
    Ok(error!(
        Format,
        "row {}, column {}: {:?} {what}",
        text.line(cell.place)?,
        census.title(*column),
        cell.text
    ))
}

/// A void at an edge is only a margin, or a delimiter at the end of each row.
fn left_out(census: &Census, verdicts: &[Verdict], kept: &[usize]) -> impl Iterator<Item = Error> {
    let is_inside = |at: usize| kept[0] < at && at < kept[kept.len() - 1];
    let reasons = [(Verdict::Text, "mostly not numbers"), (Verdict::Void, "empty")];
    reasons.into_iter().filter_map(move |(verdict, reason)| {
        let columns: Vec<_> = (0..verdicts.len())
            .filter(|&at| verdicts[at] == verdict && (verdict == Verdict::Text || is_inside(at)))
            .collect();
        let mut titles: Vec<_> = columns.iter().take(LISTED).map(|&at| census.title(at)).collect();
        titles.extend(
            (columns.len() > LISTED).then(|| format!("and {} more", columns.len() - LISTED)),
        );
        let (noun, verb) = if columns.len() == 1 { ("column", "is") } else { ("columns", "are") };
        (!columns.is_empty())
            .then(|| error!(Format, "{noun} {} {verb} left out, being {reason}", titles.join(", ")))
    })
}
