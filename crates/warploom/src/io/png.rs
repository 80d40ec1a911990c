//! PNG. Samples are decoded as they are stored and expanded here, since the decoder's own
//! expansion would turn a colour key into a channel.

use std::fs::File;
use std::io::{BufReader, Write};

use png::{BitDepth, ColorType, Decoder, DecodingError, Encoder, EncodingError, Info, Limits};

use super::failure;
use super::picture::{buffer, check_declared, check_written, look_up, pack, shape, unpack};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use crate::tensor::Tensor;

/// The most bytes that one deflated byte can stand for.
const DEFLATE_RATIO: u64 = 1032;

fn read_failure(cause: DecodingError) -> Error {
    match cause {
        DecodingError::IoError(cause) => failure(cause),
        _ => error!(Format, "the PNG is damaged: {cause}"),
    }
}

fn write_failure(cause: EncodingError) -> Error {
    match cause {
        EncodingError::IoError(cause) => failure(cause),
        _ => error!(Format, "{cause}"),
    }
}

/// Reads a file that holds `length` bytes. An animation gives its still image.
pub(super) fn read(file: File, length: u64, device: &Device) -> Result<Tensor> {
    let mut decoder = Decoder::new_with_limits(BufReader::new(file), Limits { bytes: usize::MAX });
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info().map_err(read_failure)?;
    let (height, width) = (header.height as usize, header.width as usize);
    let (colour, bits) = (header.color_type, usize::from(header.bit_depth as u8));
    let mut channels = colour.samples();
    check_declared(&[height, width])?;
    let row = (width as u64 * (channels * bits) as u64).div_ceil(8);
    ensure!(
        height as u64 * row / DEFLATE_RATIO <= length,
        Format,
        "the file is truncated: {length} bytes cannot hold {width} x {height} pixels"
    );

    let mut reader = decoder.read_info().map_err(read_failure)?;
    let mut bytes = buffer(&[reader.output_buffer_size().unwrap_or(usize::MAX)])?;
    reader.next_frame(&mut bytes).map_err(read_failure)?;
    reader.finish().map_err(read_failure)?;
    if bits < 8 {
        let packed = std::mem::replace(&mut bytes, buffer(&[height, width])?);
        for (from, to) in packed.chunks_exact(row as usize).zip(bytes.chunks_exact_mut(width)) {
            unpack(from, bits, to);
        }
    }
    let dtype = match (colour, bits) {
        (ColorType::Indexed, _) => {
            channels = if reader.info().trns.is_some() { 4 } else { 3 };
            let indices = std::mem::replace(&mut bytes, buffer(&[height, width, channels])?);
            look_up(&indices, &palette(reader.info()), channels, &mut bytes)?;
            DType::U8
        }
        (_, 1) => DType::Bool,
        (_, 2 | 4) => {
            let step = u8::MAX / (u8::MAX >> (8 - bits));
            bytes.iter_mut().for_each(|sample| *sample *= step);
            DType::U8
        }
        (_, 16) => {
            bytes.chunks_exact_mut(2).for_each(<[u8]>::reverse);
            DType::U16
        }
        _ => DType::U8,
    };
    Tensor::from_bytes(&bytes, dtype, shape(height, width, channels), device)
}

fn palette(info: &Info) -> Vec<[u8; 4]> {
    let colours = info.palette.as_deref().unwrap_or_default().chunks_exact(3);
    let alphas = info.trns.as_deref().unwrap_or_default().iter().copied();
    let alphas = alphas.chain(std::iter::repeat(u8::MAX));
    colours.zip(alphas).map(|(rgb, alpha)| [rgb[0], rgb[1], rgb[2], alpha]).collect()
}

/// Gives a notice if clamping changed any value.
pub(super) fn write(to: &mut impl Write, tensor: &Tensor) -> Result<Option<Error>> {
    use ColorType::{Grayscale, GrayscaleAlpha, Rgb, Rgba};
    let (height, width, channels) = match *tensor.shape() {
        [height, width] => (height, width, 1),
        [height, width, channels @ 1..=4] => (height, width, channels),
        _ => {
            return Err(error!(
                Shape,
                "a PNG holds [y, x] or [y, x, 1 to 4 channels], not {:?}; TIFF holds pages",
                tensor.shape()
            ));
        }
    };
    check_written(tensor, channels)?;
    let mut clamped = 0;
    let (depth, bytes) = match tensor.dtype() {
        DType::Bool if channels == 1 => (BitDepth::One, pack(&tensor.to_bytes()?, width)?),
        DType::Bool => {
            let mut bytes = tensor.to_bytes()?;
            bytes.iter_mut().for_each(|flag| *flag = (*flag).min(1) * u8::MAX);
            (BitDepth::Eight, bytes)
        }
        DType::U8 => (BitDepth::Eight, tensor.to_bytes()?),
        DType::U16 => {
            let mut bytes = tensor.to_bytes()?;
            bytes.chunks_exact_mut(2).for_each(<[u8]>::reverse);
            (BitDepth::Sixteen, bytes)
        }
        DType::F64 => (BitDepth::Eight, clamp(&tensor.to_vec::<f64>()?, &mut clamped)?),
        _ => (BitDepth::Eight, clamp(&tensor.astype(DType::F32)?.to_vec::<f32>()?, &mut clamped)?),
    };

    let mut encoder = Encoder::new(to, width as u32, height as u32);
    encoder.set_color([Grayscale, GrayscaleAlpha, Rgb, Rgba][channels - 1]);
    encoder.set_depth(depth);
    let mut writer = encoder.write_header().map_err(write_failure)?;
    writer.write_image_data(&bytes).map_err(write_failure)?;
    writer.finish().map_err(write_failure)?;
    Ok((clamped > 0).then(|| {
        error!(
            DType,
            "{clamped} of {} values were clamped to 0..255; for more, use astype uint16 or TIFF",
            tensor.size()
        )
    }))
}

/// The nearest bytes, ties to even. Values that have none, NaN among them, are counted.
fn clamp<T: Copy + Into<f64>>(values: &[T], clamped: &mut usize) -> Result<Vec<u8>> {
    let mut bytes = buffer(&[values.len()])?;
    for (byte, &value) in bytes.iter_mut().zip(values) {
        let rounded = f64::round_ties_even(value.into());
        *byte = rounded as u8;
        *clamped += usize::from(f64::from(*byte) != rounded);
    }
    Ok(bytes)
}
