//! A table's rows, as a stream. Threads take turns to split a batch of records, and each converts its own.

use std::collections::BTreeMap;
use std::io::Read;

use parking_lot::Mutex;

use super::cell::{Cell, quick};
use super::census::{Census, Column, LATER, Verdict};
use super::oddities::{Oddities, Oddity};
use super::records::{Record, Records};
use super::text::Text;
use crate::cpu::{collect, prefer_huge_pages};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Result, error};
use crate::tensor::Tensor;

/// About the bytes of a batch. It stays in its thread's cache, and takes much longer to split than a thread to wake.
const BATCH: usize = 1 << 20;

/// Reading and splitting are a quarter of the work, so more threads than this would only wait.
const MOST_THREADS: usize = 4;

/// The values that are kept together until they join the tensor. Memory of this size goes back to the system at once.
const CHUNK: usize = 5 << 20;

pub(super) struct Body<'a> {
    pub(super) census: Census<'a>,
    values: Values,
    pub(super) oddities: Oddities,
}

/// A record that has this many cells, which is wrong.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ragged(u64, usize);

/// What one thread has read.
struct Share<'a> {
    census: Census<'a>,
    oddities: Oddities,
    ragged: Option<Ragged>,
}

impl<'a> Body<'a> {
    /// Reads from the place `start`, keeps the columns that are guessed to be numbers, and fills in the census.
    pub(super) fn read(
        text: &mut Text,
        start: u64,
        guesses: &[Verdict],
        mut census: Census<'a>,
    ) -> Result<Self> {
        let records = Records::new(text.from(start)?, start, census.delimiter);
        let (feed, values) =
            (Mutex::new(Feed { records, batches: 0, is_open: true }), Mutex::default());
        let threads = rayon::current_num_threads().min(MOST_THREADS);
        let read = |(): &mut (), _| Share::read(&feed, &values, guesses, census.blank());
        let shares: Result<Vec<_>> = collect(threads, 1, || (), read).into_iter().collect();
        let (shares, unclosed) = (shares?, feed.into_inner().records.unclosed);

        if let Some(Ragged(place, cells)) = shares.iter().filter_map(|it| it.ragged).min() {
            let (line, width) = (text.line(place)?, guesses.len());
            let whose = if census.names.is_empty() { "other rows have" } else { "the header has" };
            let (noun, column) =
                (if cells == 1 { "cell" } else { "cells" }, census.title(cells.min(width)));
            let fault = if cells < width { "is missing" } else { "is one too many" };
            let advice = if place == start { LATER } else { "" };
            return Err(error!(
                Format,
                "row {line}, column {column} {fault}: the row has {cells} {noun}, and {whose} {width}{advice}"
            ));
        }
        if let Some(place) = unclosed {
            return Err(error!(Format, "row {}: a quote is never closed", text.line(place)?));
        }
        let mut oddities = Oddities::default();
        for share in shares {
            census.merge(share.census);
            oddities.merge(share.oddities);
        }
        Ok(Self { census, values: values.into_inner(), oddities })
    }

    /// Each chunk is freed as it is copied, so that the values are never there twice.
    pub(super) fn into_tensor(self, width: usize, device: &Device) -> Result<Tensor> {
        let chunks = self.values.chunks;
        let count: usize = chunks.iter().map(Vec::len).sum();
        if let [values] = &chunks[..] {
            return Tensor::from_slice(values, [count / width, width], device);
        }
        let (mut tensor, mut start) = (device.empty([count], DType::F64)?, 0);
        for chunk in chunks {
            for part in chunk.chunks(CHUNK / 16) {
                tensor.assign(
                    start..start + part.len(),
                    Tensor::from_slice(part, [part.len()], device)?,
                )?;
                start += part.len();
            }
        }
        tensor.reshape([count / width, width])
    }
}

impl<'a> Share<'a> {
    fn read(
        feed: &Mutex<Feed<impl Read>>,
        all: &Mutex<Values>,
        guesses: &[Verdict],
        census: Census<'a>,
    ) -> Result<Self> {
        let (mut share, mut batch) =
            (Self { census, oddities: Oddities::default(), ragged: None }, Vec::new());
        loop {
            let Some((number, count)) = feed.lock().fill(&mut batch)? else { return Ok(share) };
            match share.convert(&batch[..count], guesses) {
                Ok(values) => all.lock().add(number, values),
                Err(ragged) => (share.ragged, feed.lock().is_open) = (Some(ragged), false),
            }
        }
    }

    fn convert(&mut self, records: &[Record], guesses: &[Verdict]) -> Result<Vec<f64>, Ragged> {
        let Census { ref mut columns, delimiter, options, .. } = self.census;
        let (width, is_told) = (guesses.len(), !options.missing_values.is_empty());
        let least = guesses.iter().rposition(|it| *it != Verdict::Void).map_or(0, |it| it + 1);
        let is_empty = |bytes: &[u8]| {
            !bytes.last().is_some_and(u8::is_ascii_digit) && Cell::of(bytes, options) == Cell::Empty
        };
        let mut values = Vec::with_capacity((records.len() * width).min(BATCH));
        for record @ &Record { ref cells, place } in records {
            if cells.iter().all(is_empty) && !(width == 1 && record.is_empty_cell()) {
                (cells.len() > 1).then(|| self.oddities.note(Oddity::Blank, place));
                continue;
            }
            if (delimiter == b' ' && &cells[0] == b"#")
                || (cells.len() == 1 && cells[0].starts_with(b"# "))
            {
                self.oddities.note(Oddity::Comment, place);
                continue;
            }
            if cells.len() < least
                || (cells.len() > width && !cells.iter().skip(width).all(is_empty))
            {
                return Err(Ragged(place, cells.len()));
            }
            let mut others = 0;
            for ((bytes, column), guess) in cells.iter().zip(&mut *columns).zip(guesses) {
                // Apart from the rest, so that a quick cell never passes through memory.
                if !is_told && let Some(cell) = quick(bytes) {
                    take(cell, (place, bytes), column, *guess, &mut values);
                    continue;
                }
                let cell = Cell::of(bytes, options);
                take(cell, (place, bytes), column, *guess, &mut values);
                if let (Cell::Either(..), Verdict::Numbers(_), Some(value)) =
                    (cell, guess, values.last_mut())
                    && options.missing_values.contains(value)
                {
                    *value = f64::NAN;
                }
                others += usize::from(matches!(cell, Cell::Empty | Cell::Word));
                if cell == Cell::Word {
                    Oddity::of_word(bytes, delimiter, width)
                        .inspect(|it| self.oddities.note(*it, place));
                }
            }
            if others == cells.len() && width > 1 {
                self.oddities.note(Oddity::Wordy, place);
            }
            self.oddities.last = place;
        }
        Ok(values)
    }
}

#[inline(always)]
fn take(
    cell: Cell,
    (place, bytes): (u64, &[u8]),
    column: &mut Column,
    guess: Verdict,
    values: &mut Vec<f64>,
) {
    column.note(cell, place, bytes);
    if let Verdict::Numbers(mark) = guess {
        values.push(cell.value(mark));
    }
}

struct Feed<R> {
    records: Records<R>,
    batches: usize,
    is_open: bool,
}

impl<R: Read> Feed<R> {
    /// The next batch's number, and how many of the records it fills. Their memory serves again.
    fn fill(&mut self, batch: &mut Vec<Record>) -> Result<Option<(usize, usize)>> {
        let (mut count, mut bytes) = (0, 0);
        while self.is_open && bytes < BATCH {
            batch.resize_with(batch.len().max(count + 1), Record::default);
            let outcome = self.records.read(&mut batch[count]);
            self.is_open = matches!(outcome, Ok(true));
            bytes += 128 + batch[count].cells.size();
            count += usize::from(outcome?);
        }
        self.batches += 1;
        Ok((count > 0).then_some((self.batches - 1, count)))
    }
}

/// The batches' values in their order.
#[derive(Default)]
struct Values {
    chunks: Vec<Vec<f64>>,
    batches: usize,
    early: BTreeMap<usize, Vec<f64>>,
}

impl Values {
    fn add(&mut self, number: usize, values: Vec<f64>) {
        self.early.insert(number, values);
        while let Some(values) = self.early.remove(&self.batches) {
            self.batches += 1;
            match self.chunks.last_mut() {
                Some(chunk) if chunk.len() + values.len() <= CHUNK => chunk.extend(values),
                None => self.chunks.push(values),
                Some(_) => {
                    let mut chunk = Vec::<f64>::with_capacity(CHUNK);
                    prefer_huge_pages(chunk.as_mut_ptr().cast(), CHUNK * size_of::<f64>());
                    chunk.extend(values);
                    self.chunks.push(chunk);
                }
            }
        }
    }
}
