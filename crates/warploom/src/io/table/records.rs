//! From text to records of cells.

use std::io::{BufRead, BufReader, Chain, Read};
use std::ops::{Index, Range};

use csv_core::ReadRecordResult;

use super::text::is_break;
use crate::error::Result;
use crate::io::failure;

/// Follows the text. If it does not come out as a record of its own, a quote was left open.
const END: &[u8] = b"\n\0end\0";

/// A record's cells, without their quotes.
#[derive(Clone, Default)]
pub(super) struct Cells {
    bytes: Vec<u8>,
    spans: Vec<Range<usize>>,
}

impl Cells {
    pub(super) fn len(&self) -> usize {
        self.spans.len()
    }

    /// The memory that they take.
    pub(super) fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.spans)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        self.spans.iter().map(|span| &self.bytes[span.clone()])
    }

    fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
    }

    fn push(&mut self, cell: &[u8]) {
        self.spans.push(self.bytes.len()..self.bytes.len() + cell.len());
        self.bytes.extend(cell);
    }

    /// Takes the first record of `text`, and gives its length with the break, unless it is cut off or has a quote
    /// that is not around a whole cell. Most are so plain, and this is several times as fast as the full parser.
    fn split(&mut self, text: &[u8], delimiter: u8) -> Option<usize> {
        self.clear();
        let mut start = 0;
        loop {
            let mut end = find(text, start, [delimiter, b'"', b'\n', b'\r'])?;
            if text[end] == b'"' && end == start {
                end = find(text, start + 1, [b'"'])? + 1;
                self.spans.push(start + 1..end - 1);
            } else {
                self.spans.push(start..end);
            }
            if *text.get(end)? != delimiter {
                self.bytes.extend(&text[..end]);
                return is_break(text[end]).then_some(end + 1);
            }
            start = end + 1;
        }
    }
}

impl Index<usize> for Cells {
    type Output = [u8];

    fn index(&self, at: usize) -> &[u8] {
        &self.bytes[self.spans[at].clone()]
    }
}

/// The first of these bytes from `start`, short of the last few. It looks at a word at a time, since a branch on a cell's
/// length would be a toss-up.
#[inline(always)]
fn find<const N: usize>(text: &[u8], mut start: usize, bytes: [u8; N]) -> Option<usize> {
    const EACH: u64 = u64::MAX / 0xff;
    loop {
        let word = u64::from_le_bytes(*text.get(start..)?.first_chunk()?);
        // The lowest byte that is zero gets its top bit set, and none below it.
        let zeros = |word: u64| word.wrapping_sub(EACH) & !word & (0x80 * EACH);
        match bytes
            .into_iter()
            .fold(0, |found, byte| found | zeros(word ^ (u64::from(byte) * EACH)))
        {
            0 => start += 8,
            found => return Some(start + found.trailing_zeros() as usize / 8),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Record {
    pub(super) cells: Cells,
    pub(super) place: u64,
}

impl Record {
    /// Whether it is `""`, which in a table of one column is a cell and no blank line.
    pub(super) fn is_empty_cell(&self) -> bool {
        self.cells.len() == 1 && self.cells[0].is_empty()
    }
}

/// Where a space is the delimiter, so is a tab.
struct Spaced<R>(R, bool);

impl<R: Read> Read for Spaced<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = self.0.read(buffer)?;
        if self.1 {
            buffer[..length]
                .iter_mut()
                .for_each(|byte| *byte = if *byte == b'\t' { b' ' } else { *byte });
        }
        Ok(length)
    }
}

/// The records of text that starts at a place in its file.
pub(super) struct Records<R> {
    text: BufReader<Spaced<Chain<R, &'static [u8]>>>,
    parser: csv_core::Reader,
    delimiter: u8,
    /// That of the next record, or of blank lines before it.
    pub(super) place: u64,
    spare: Cells,
    /// The place of a last record whose quote is never closed.
    pub(super) unclosed: Option<u64>,
}

impl<R: Read> Records<R> {
    pub(super) fn new(text: R, place: u64, delimiter: u8) -> Self {
        let text = BufReader::with_capacity(64 << 10, Spaced(text.chain(END), delimiter == b' '));
        let parser = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        Self { text, parser, delimiter, place, spare: Cells::default(), unclosed: None }
    }

    /// Whether there is one more.
    pub(super) fn read(&mut self, Record { cells, place }: &mut Record) -> Result<bool> {
        *place = self.place;
        let text = self.text.fill_buf().map_err(failure)?;
        let blank = text.iter().take_while(|&&byte| is_break(byte)).count();
        let length = cells.split(&text[blank..], self.delimiter);
        if let Some(length) = length {
            self.consume(blank + length);
        } else {
            self.parse(cells)?;
            if cells.len() == 0 || cells.bytes == END[1..] {
                return Ok(false);
            }
            if cells.bytes.ends_with(END) {
                self.unclosed = Some(*place);
                return Ok(false);
            }
        }
        if self.delimiter == b' ' || (length.is_none() && cells.bytes.contains(&b'"')) {
            self.tidy(cells);
        }
        Ok(true)
    }

    fn consume(&mut self, length: usize) {
        self.text.consume(length);
        self.place += length as u64;
    }

    /// Any record, or no cells at the end.
    fn parse(&mut self, cells: &mut Cells) -> Result<()> {
        let (mut bytes, mut ends) = ([0; 1024], [0; 64]);
        cells.clear();
        loop {
            let text = self.text.fill_buf().map_err(failure)?;
            let (outcome, taken, written, ended) =
                self.parser.read_record(text, &mut bytes, &mut ends);
            self.consume(taken);
            cells.bytes.extend(&bytes[..written]);
            for &end in &ends[..ended] {
                cells.spans.push(cells.spans.last().map_or(0, |last| last.end)..end);
            }
            if matches!(outcome, ReadRecordResult::Record | ReadRecordResult::End) {
                return Ok(());
            }
        }
    }

    /// Drops what lies within a run of spaces, and joins a cell that a space before its quote let the parser split.
    fn tidy(&mut self, cells: &mut Cells) {
        self.spare.clear();
        let mut rest = cells.iter();
        while let Some(cell) = rest.next() {
            let is_closed = |cell: &[u8]| cell.trim_ascii_end().ends_with(b"\"");
            if let [b' ', ..] = cell
                && let [b'"', inside @ ..] = cell.trim_ascii_start()
                && !is_closed(inside)
                && let Some(more) = rest.clone().position(is_closed)
            {
                let parts: Vec<_> =
                    [cell].into_iter().chain(rest.by_ref().take(more + 1)).collect();
                self.spare.push(&parts.join(&self.delimiter));
            } else if self.delimiter != b' ' || !cell.is_empty() {
                self.spare.push(cell);
            }
        }
        drop(rest);
        std::mem::swap(cells, &mut self.spare);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_agrees_with_the_full_parser() {
        let (mut random, mut quick) = (crate::testing::Random::new(1), 0);
        for _ in 0..20_000 {
            let letters = b"1111 ,,,\"\"\n\r-\x80";
            let mut text: Vec<_> =
                (0..random.below(24)).map(|_| letters[random.below(letters.len())]).collect();
            text.insert(0, b"1\","[random.below(3)]);
            text.extend(b"\n12345678");
            let (mut got, mut want, mut records) =
                (Cells::default(), Cells::default(), Records::new(&text[..], 0, b','));
            let Some(length) = got.split(&text, b',') else { continue };
            records.parse(&mut want).unwrap();
            assert!(
                got.iter().eq(want.iter()) && length as u64 == records.place,
                "{}",
                text.escape_ascii()
            );
            quick += 1;
        }
        assert!(quick > 5000, "{quick}");
    }
}
