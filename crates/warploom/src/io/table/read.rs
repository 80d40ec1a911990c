//! Reading a table: one thread splits records while another converts them.

use super::Table;
use super::cell::Cell;
use super::census::{Census, Column, Remark, Verdict};
use super::dialect::{Dialect, Doubt};
use super::heading::Heading;
use super::options::Csv;
use super::text::{Record, Records, Source, Text};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use crate::tensor::Tensor;

/// About the bytes of the records that are handed over at a time.
const BATCH: usize = 1 << 20;

/// The values that are kept together until they join the tensor. Memory of this size goes back to the system at once.
const CHUNK: usize = 5 << 20;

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
    let dialect = match Dialect::find(&text.sample(start)?, start, options)? {
        Ok(dialect) => dialect,
        Err(Doubt(row)) => {
            let (line, cell) = (text.line(row.place)?, &row.texts[0]);
            let advice = "set the option delimiter: to ';' for one column";
            return Err(error!(
                Format,
                "row {line}, column 1: {cell:?} could be one number or several; {advice}"
            ));
        }
    };
    let heading = Heading::find(&dialect, options);
    let first = heading.start.ok_or_else(|| error!(Format, "it has no rows of numbers"))?;
    let blank = || Census {
        columns: vec![Column::default(); heading.width],
        names: &heading.names,
        delimiter: dialect.delimiter,
        options,
    };

    let mut census = blank();
    for row in dialect.rows.iter().filter(|row| row.place >= first) {
        let cells = census.columns.iter_mut().zip(&row.cells);
        cells.for_each(|(column, &cell)| column.note(cell, row.place, b""));
    }
    let body = loop {
        let mut body =
            Body { guesses: census.verdicts(), census: blank(), chunks: Vec::new(), rows: 0 };
        body.read(&mut text, first)?;
        if let Some(fault) = body.census.fault() {
            return Err(said(&fault, &body.census, &mut text)?);
        }
        if body.census.bears_out(&body.guesses) {
            break body;
        }
        census = body.census;
    };

    let verdicts = body.census.verdicts();
    let kept: Vec<_> =
        (0..heading.width).filter(|&at| matches!(verdicts[at], Verdict::Numbers(_))).collect();
    ensure!(!kept.is_empty(), Format, "it has no column of numbers");
    for (place, what) in &heading.notices {
        notice(error!(Format, "row {} {what}", text.line(*place)?));
    }
    if let Some(assumption) = body.census.assumption() {
        notice(said(&assumption, &body.census, &mut text)?);
    }
    left_out(&body.census, &verdicts, &kept).for_each(notice);
    let names = kept.iter().filter_map(|&at| heading.names.get(at));
    Table::from(joined(body.chunks, [body.rows, kept.len()], device)?).with_columns(names)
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

/// Each chunk is freed as it is copied, so that the values are never there twice.
fn joined(chunks: Vec<Vec<f64>>, shape: [usize; 2], device: &Device) -> Result<Tensor> {
    if let [values] = &chunks[..] {
        return Tensor::from_slice(values, shape, device);
    }
    let (mut tensor, mut start) = (device.empty([shape[0] * shape[1]], DType::F64)?, 0);
    for chunk in chunks {
        for part in chunk.chunks(BATCH / size_of::<f64>()) {
            tensor.assign(
                start..start + part.len(),
                Tensor::from_slice(part, [part.len()], device)?,
            )?;
            start += part.len();
        }
    }
    tensor.reshape(shape)
}

/// The rows so far.
struct Body<'a> {
    guesses: Vec<Verdict>,
    census: Census<'a>,
    chunks: Vec<Vec<f64>>,
    rows: usize,
}

/// A record that has this many cells, which is wrong.
struct Ragged(u64, usize);

impl Body<'_> {
    fn read(&mut self, text: &mut Text, start: u64) -> Result<()> {
        let mut records = Records::new(text.from(start)?, start, self.census.delimiter);
        let (mut ready, mut next) = (Batch::default(), Batch::default());
        ready.fill(&mut records)?;
        let mut ragged = Ok(());
        while ready.count > 0 && ragged.is_ok() {
            let filled;
            (filled, ragged) = rayon::join(
                || next.fill(&mut records),
                || self.convert(&ready.records[..ready.count]),
            );
            filled?;
            std::mem::swap(&mut ready, &mut next);
        }
        let unclosed = records.unclosed;
        drop(records);
        if let Err(Ragged(place, cells)) = ragged {
            let (line, width) = (text.line(place)?, self.guesses.len());
            let whose =
                if self.census.names.is_empty() { "other rows have" } else { "the header has" };
            let (noun, column) =
                (if cells == 1 { "cell" } else { "cells" }, self.census.title(cells.min(width)));
            let fault = if cells < width { "is missing" } else { "is one too many" };
            return Err(error!(
                Format,
                "row {line}, column {column} {fault}: the row has {cells} {noun}, and {whose} {width}"
            ));
        }
        unclosed.map_or(Ok(()), |place| {
            Err(error!(Format, "row {}: a quote is never closed", text.line(place)?))
        })
    }

    fn convert(&mut self, records: &[Record]) -> Result<(), Ragged> {
        let (width, options) = (self.guesses.len(), self.census.options);
        let least = self.guesses.iter().rposition(|it| *it != Verdict::Void).map_or(0, |it| it + 1);
        if self.chunks.last().is_none_or(|chunk| chunk.len() >= CHUNK) {
            self.chunks.push(Vec::with_capacity(if self.chunks.is_empty() {
                0
            } else {
                CHUNK + BATCH
            }));
        }
        let values = self.chunks.last_mut().expect("there is a chunk");
        let is_empty = |bytes| Cell::of(bytes, options) == Cell::Empty;
        for Record { cells, place } in records {
            if cells.iter().all(is_empty) {
                continue;
            }
            if cells.len() < least
                || (cells.len() > width && !cells.iter().skip(width).all(is_empty))
            {
                return Err(Ragged(*place, cells.len()));
            }
            for ((bytes, column), guess) in
                cells.iter().zip(&mut self.census.columns).zip(&self.guesses)
            {
                let cell = Cell::of(bytes, options);
                column.note(cell, *place, bytes);
                if let Verdict::Numbers(mark) = *guess {
                    values.push(cell.value(mark));
                }
            }
            self.rows += 1;
        }
        Ok(())
    }
}

/// Records whose memory serves again.
#[derive(Default)]
struct Batch {
    records: Vec<Record>,
    count: usize,
}

impl Batch {
    fn fill(&mut self, from: &mut Records<impl std::io::Read>) -> Result<()> {
        let mut bytes = 0;
        self.count = 0;
        while bytes < BATCH {
            if self.count == self.records.len() {
                self.records.push(Record::default());
            }
            let record = &mut self.records[self.count];
            if !from.read(record)? {
                break;
            }
            bytes += 128 + record.cells.as_slice().len() + size_of::<usize>() * record.cells.len();
            self.count += 1;
        }
        Ok(())
    }
}
