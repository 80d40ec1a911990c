//! The `tiff` crate's decoder, made to give every sample as it is stored.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use tiff::TiffResult;
use tiff::decoder::Limits;
use tiff::tags::{ByteOrder, Tag};

use super::{GREY, tiff_failure};
use crate::error::Result;

pub(super) type Decoder = tiff::decoder::Decoder<AsGrey>;

pub(super) fn open(file: File) -> Result<Decoder> {
    // The other limits bind only the tags and single tiles, since pixels go to our own memory.
    let mut limits = Limits::default();
    limits.intermediate_buffer_size = usize::MAX;
    let file = AsGrey { file: BufReader::new(file), position: 0, photometric: None };
    Ok(Decoder::new(file).map_err(tiff_failure)?.with_limits(limits))
}

/// The first value of one of the current page's tags.
pub(super) fn tag(decoder: &mut Decoder, tag: Tag, default: usize) -> Result<usize> {
    let values = decoder.find_tag_unsigned_vec::<usize>(tag).map_err(tiff_failure)?;
    Ok(values.and_then(|values| values.first().copied()).unwrap_or(default))
}

/// A file in which one page reads as grey. Only then does the decoder give every sample as it is
/// stored: it refuses palettes, inverts `WhiteIsZero`, and drops a colour's extra samples.
pub(super) struct AsGrey {
    file: BufReader<File>,
    position: u64,
    /// Where the low byte of that page's `PhotometricInterpretation` lies.
    photometric: Option<u64>,
}

impl Read for AsGrey {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(into)?;
        let range = self.position..self.position + count as u64;
        if let Some(at) = self.photometric.filter(|at| range.contains(at)) {
            into[(at - range.start) as usize] = GREY as u8;
        }
        self.position = range.end;
        Ok(count)
    }
}

impl Seek for AsGrey {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        // An offset that no file can have is refused by the system, and lies past the end too.
        self.position = self.file.seek(to).map_err(|_| io::ErrorKind::UnexpectedEof)?;
        Ok(self.position)
    }
}

/// Makes a page the current one, and the one that [`AsGrey`] changes.
pub(super) fn show_as_grey(decoder: &mut Decoder, index: usize) -> TiffResult<()> {
    decoder.seek_to_image(index)?;
    decoder.goto_offset(2)?;
    let count_bytes = if decoder.read_short()? == 43 { 8 } else { 2 };
    let start = decoder.ifd_pointer().map_or(0, |pointer| pointer.0);
    decoder.goto_offset_u64(start + count_bytes)?;
    // An entry is a tag, a type, a count and a value. The decoder has already found this one.
    loop {
        let (tag, kind) = (decoder.read_short()?, decoder.read_short()?);
        decoder.read_ifd_offset()?;
        if tag == Tag::PhotometricInterpretation.to_u16() {
            let low = match (decoder.byte_order(), kind) {
                (ByteOrder::BigEndian, 3) => 1,
                (ByteOrder::BigEndian, 4) => 3,
                (ByteOrder::BigEndian, 16) => 7,
                _ => 0,
            };
            let file = decoder.inner();
            file.photometric = Some(file.position + low);
            return decoder.seek_to_image(index);
        }
        decoder.read_ifd_offset()?;
    }
}
