//! A tensor as pages.

use std::io::{Seek, Write};

use tiff::TiffResult;
use tiff::encoder::{TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::Tag;

use super::{DTYPES, GREY, Layout, RGB, UNCOMPRESSED, shape_note, tiff_failure};
use crate::dtype::DType;
use crate::error::{Result, error};
use crate::io::picture::{check_written, pack};
use crate::tensor::Tensor;

/// Writes each page as one uncompressed strip. They lie end to end, as tifffile expects under its note of the shape.
pub(in crate::io) fn write(to: &mut (impl Write + Seek), tensor: &Tensor) -> Result<()> {
    let (count, height, width, samples) = match *tensor.shape() {
        [height, width] => (1, height, width, 1),
        [height, width, samples @ (3 | 4)] => (1, height, width, samples),
        [count, height, width] => (count, height, width, 1),
        [count, height, width, samples @ (3 | 4)] => (count, height, width, samples),
        _ => {
            return Err(error!(
                Shape,
                "a TIFF holds [y, x] or [y, x, 3 or 4 channels], or pages of either, not {:?}",
                tensor.shape()
            ));
        }
    };
    check_written(tensor, samples)?;
    let known = DTYPES.iter().find(|known| known.2 == tensor.dtype());
    let &(format, bits, dtype) =
        known.ok_or_else(|| error!(DType, "TIFF has no {}", tensor.dtype()))?;
    let mut bytes = tensor.to_bytes()?;
    if dtype == DType::Bool {
        bytes = pack(&bytes, width * samples)?;
    }
    let layout = Layout { height, width, planes: 1, samples, bits, dtype, has_palette: false };
    let (pages, note) = ((&bytes[..], count), shape_note(tensor.shape()) + "}");
    // A page's tags take less than 512 bytes.
    let written = if bytes.len() as u64 + 512 * count as u64 > u64::from(u32::MAX) {
        write_pages::<TiffKindBig>(to, pages, layout, format, &note)
    } else {
        write_pages::<TiffKindStandard>(to, pages, layout, format, &note)
    };
    written.map_err(tiff_failure)
}

fn write_pages<K: TiffKind>(
    to: &mut (impl Write + Seek),
    (bytes, count): (&[u8], usize),
    Layout { height, width, samples, bits, .. }: Layout,
    format: usize,
    description: &str,
) -> TiffResult<()> {
    let mut encoder = TiffEncoder::<_, K>::new_generic(to)?;
    let (size, mut start) = ((bytes.len() / count) as u64, 0);
    for index in 0..count as u64 {
        let mut page = encoder.image_directory()?;
        if index == 0 {
            start = page.write_data(bytes)?;
            // Values and directories must start at even offsets.
            if bytes.len() % 2 == 1 {
                page.write_data(0u8)?;
            }
            let width = description.len() | 1;
            page.write_tag(Tag::ImageDescription, format!("{description:width$}").as_str())?;
        }
        page.write_tag(Tag::ImageWidth, width as u32)?;
        page.write_tag(Tag::ImageLength, height as u32)?;
        page.write_tag(Tag::RowsPerStrip, height as u32)?;
        page.write_tag(Tag::StripOffsets, K::convert_offset(start + index * size)?)?;
        page.write_tag(Tag::StripByteCounts, K::convert_offset(size)?)?;
        page.write_tag(Tag::Compression, UNCOMPRESSED as u16)?;
        let photometric = if samples == 1 { GREY } else { RGB };
        page.write_tag(Tag::PhotometricInterpretation, photometric as u16)?;
        page.write_tag(Tag::SamplesPerPixel, samples as u16)?;
        page.write_tag(Tag::BitsPerSample, &[bits as u16; 4][..samples])?;
        page.write_tag(Tag::SampleFormat, &[format as u16; 4][..samples])?;
        if samples == 4 {
            // Alpha, by which the colours are not multiplied.
            page.write_tag(Tag::ExtraSamples, 2u16)?;
        }
        page.finish()?;
    }
    Ok(())
}
