//! JPEG, baseline and progressive, which is only read.

use std::fs::File;

use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::picture::{buffer, check_declared, shape};
use super::read_claimed;
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use crate::tensor::Tensor;

/// The most pixels that a byte can stand for: each block of 64 samples takes at least a bit, and
/// subsampling leaves at least half a sample to a pixel.
const PIXELS_PER_BYTE: usize = 1024;

fn jpeg_failure(cause: DecodeErrors) -> Error {
    match cause {
        DecodeErrors::ExhaustedData | DecodeErrors::IoErrors(_) => {
            error!(Format, "the file is truncated")
        }
        DecodeErrors::Unsupported(_) => error!(Unsupported, "{cause}"),
        _ => error!(Format, "the JPEG is damaged: {}", cause.to_string().trim_matches('"')),
    }
}

/// Reads a file that holds `length` bytes.
pub(super) fn read(mut file: File, length: u64, device: &Device) -> Result<Tensor> {
    let content = read_claimed(&mut file, usize::try_from(length).unwrap_or(usize::MAX), length)?;
    // Some cameras leave padding between the headers.
    let options = DecoderOptions::default()
        .set_strict_mode(false)
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into());
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&content[..]), options);
    decoder.decode_headers().map_err(jpeg_failure)?;
    let info = decoder.info().ok_or_else(|| error!(Format, "the JPEG has no frame"))?;
    // The decoder keeps the precision under this name.
    let bits = info.pixel_density;
    let (height, width) = (usize::from(info.height), usize::from(info.width));
    ensure!(bits == 8, Unsupported, "only JPEG of 8 bits is supported, not of {bits}");
    ensure!(height > 0, Unsupported, "its header does not tell its height");
    check_declared(&[height, width])?;
    ensure!(
        height * width / PIXELS_PER_BYTE <= content.len(),
        Format,
        "the file is truncated: {length} bytes cannot hold {width} x {height} pixels"
    );

    let colours = if info.components == 1 { ColorSpace::Luma } else { ColorSpace::RGB };
    // Unless it is strict, the decoder paints what is missing grey.
    decoder.set_options(options.set_strict_mode(true).jpeg_set_out_colorspace(colours));
    let shape = shape(height, width, colours.num_components());
    let mut bytes = buffer(&shape)?;
    decoder.decode_into(&mut bytes).map_err(jpeg_failure)?;
    Tensor::from_bytes(&bytes, DType::U8, shape, device)
}
