//! From a file's bytes to its text, and its lines.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read, Seek};

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Result, ensure, error};
use crate::io::failure;

/// A sample has whole blocks of this size: enough for so many line ends, or for fewer once it has so many bytes.
const SAMPLE: usize = 64 << 10;
const ENOUGH: [(usize, usize); 3] = [(48, 0), (6, 1 << 20), (0, 64 << 20)];

pub(super) trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

/// A file as text: UTF-16 is transcoded, and all else stays as it is until a cell is [`decoded`]. Places count its bytes.
pub(super) struct Text<'a> {
    source: &'a mut dyn Source,
    /// Of UTF-16 without a byte-order mark.
    encoding: Option<&'static Encoding>,
}

impl<'a> Text<'a> {
    pub(super) fn new(source: &'a mut dyn Source) -> Result<Self> {
        let mut start = Vec::new();
        source.take(4).read_to_end(&mut start).map_err(failure)?;
        let encoding = match start[..] {
            [1..=0xfd, 0, 1..=0xff, 0] => Some(UTF_16LE),
            [0, 1..=0xff, 0, 1..=0xff] => Some(UTF_16BE),
            _ => None,
        };
        Ok(Self { source, encoding })
    }

    pub(super) fn from(&mut self, place: u64) -> Result<impl Read + Send + use<'_, 'a>> {
        self.source
            .rewind()
            .map_err(|_| error!(Io, "it is a pipe or the like, not a regular file"))?;
        let mut builder = DecodeReaderBytesBuilder::new();
        builder.encoding(self.encoding).utf8_passthru(true).strip_bom(true);
        let mut text = builder.build(&mut *self.source);
        std::io::copy(&mut (&mut text).take(place), &mut std::io::sink()).map_err(failure)?;
        Ok(text)
    }

    /// Whole lines from `place` on.
    pub(super) fn sample(&mut self, place: u64) -> Result<Vec<u8>> {
        let (mut text, mut sample, mut lines) = (self.from(place)?, Vec::new(), 0);
        loop {
            let known = sample.len();
            let added =
                (&mut text).take(SAMPLE as u64).read_to_end(&mut sample).map_err(failure)?;
            ensure!(
                !sample[known..].contains(&0),
                Format,
                "the content is not text in UTF-8, UTF-16 or Latin-1, nor .npy, .npz, .safetensors, PNG, JPEG or TIFF"
            );
            lines += sample[known..].iter().filter(|&&byte| is_break(byte)).count();
            if added < SAMPLE {
                return Ok(sample);
            }
            if ENOUGH.iter().any(|&(ends, bytes)| lines >= ends && sample.len() >= bytes) {
                sample.truncate(
                    sample.iter().rposition(|&byte| is_break(byte)).unwrap_or(sample.len()),
                );
                return Ok(sample);
            }
        }
    }

    /// Visits each byte's place with its line, from one, until that gives something.
    fn find<T>(&mut self, mut visit: impl FnMut(u64, usize, u8) -> Option<T>) -> Result<Option<T>> {
        let (mut text, mut place, mut line, mut last) = (BufReader::new(self.from(0)?), 0, 1, 0);
        while let buffer @ [_, ..] = text.fill_buf().map_err(failure)? {
            for &byte in buffer {
                if let Some(found) = visit(place, line, byte) {
                    return Ok(Some(found));
                }
                line += usize::from(is_break(byte) && (last, byte) != (b'\r', b'\n'));
                (place, last) = (place + 1, byte);
            }
            let length = buffer.len();
            text.consume(length);
        }
        Ok(None)
    }

    /// Where the first text after so many lines is.
    pub(super) fn after(&mut self, lines: usize) -> Result<u64> {
        let place =
            self.find(|place, line, byte| (line > lines && !is_break(byte)).then_some(place))?;
        place.ok_or_else(|| match lines {
            0 => error!(Format, "the file is empty"),
            _ => error!(Format, "nothing comes after the {lines} lines to skip"),
        })
    }

    /// The line of the record at `place`, which is its row in a spreadsheet. Only a message needs it.
    pub(super) fn line(&mut self, record: u64) -> Result<usize> {
        let line =
            self.find(|place, line, byte| (place >= record && !is_break(byte)).then_some(line))?;
        Ok(line.unwrap_or_default())
    }
}

pub(super) fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// As UTF-8 if it is that, and else as Latin-1 in the form that Windows writes.
pub(super) fn decoded(cell: &[u8]) -> Cow<'_, str> {
    str::from_utf8(cell)
        .map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(cell).0, Cow::from)
}

/// Without the spaces around it, or the quotes that followed such spaces.
pub(super) fn trimmed(cell: &str) -> &str {
    let cell = cell.trim_matches(|c: char| {
        c.is_whitespace() || matches!(c, '\u{1a}' | '\u{feff}' | '\u{200b}')
    });
    cell.strip_prefix('"').and_then(|it| it.strip_suffix('"')).map_or(cell, str::trim)
}
