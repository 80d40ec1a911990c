//! TIFF and BigTIFF: a chain of pages, each cut into chunks, which are strips or tiles.
//!
//! The decoder parses tags and decompresses single chunks. Placing them and what their samples mean
//! are settled here.

mod decoder;
mod page;
mod read;
mod write;

use std::io;

use tiff::TiffError;

pub(super) use self::read::read;
pub(super) use self::write::write;
use super::failure;
use super::picture::shape;
use crate::dtype::DType;
use crate::error::{Error, error};

/// `SampleFormat` and `BitsPerSample`. Writing takes a dtype's first row.
const DTYPES: [(usize, usize, DType); 13] = [
    (1, 1, DType::Bool),
    (1, 8, DType::U8),
    (1, 4, DType::U8),
    (1, 2, DType::U8),
    (1, 16, DType::U16),
    (1, 32, DType::U32),
    (2, 8, DType::I8),
    (2, 16, DType::I16),
    (2, 32, DType::I32),
    (2, 64, DType::I64),
    (3, 16, DType::F16),
    (3, 32, DType::F32),
    (3, 64, DType::F64),
];

// Values of `PhotometricInterpretation`. The others below `YCBCR` need no conversion.
const GREY: usize = 1;
const RGB: usize = 2;
const PALETTE: usize = 3;
const YCBCR: usize = 6;

// Values of `Compression`.
const UNCOMPRESSED: usize = 1;
const JPEG: usize = 7;

fn tiff_failure(cause: TiffError) -> Error {
    match cause {
        TiffError::IoError(cause)
            if cause.kind() == io::ErrorKind::UnexpectedEof || cause.raw_os_error().is_some() =>
        {
            failure(cause)
        }
        TiffError::UnsupportedError(cause) => error!(Unsupported, "{cause}"),
        TiffError::FormatError(cause) => error!(Format, "the TIFF is damaged: {cause}"),
        _ => error!(Format, "the TIFF is damaged: {cause}"),
    }
}

/// What the pages of a file must share.
#[derive(Clone, Copy, PartialEq)]
struct Layout {
    height: usize,
    width: usize,
    /// A pixel's samples lie in several planes or together in one, so one of these is 1.
    planes: usize,
    samples: usize,
    bits: usize,
    dtype: DType,
    has_palette: bool,
}

impl Layout {
    fn describe(&self) -> String {
        let Self { height, width, planes, samples, bits, dtype, has_palette } = *self;
        let kind = if has_palette { "palette" } else { dtype.name() };
        let planar = if planes > 1 { ", in planes" } else { "" };
        format!("{:?} of {bits}-bit {kind}{planar}", shape(height, width, planes * samples))
    }
}

/// How tifffile's description opens. It tells a stack of one page from a single image.
fn shape_note(shape: &[usize]) -> String {
    format!("{{\"shape\": {shape:?}")
}
