//! What the image formats share: the limit on pixels, samples narrower than a byte, and palettes.

#![cfg_attr(not(any(feature = "png", feature = "tiff")), allow(dead_code))]

use super::MAX_PIXELS;
use crate::cpu::scratch;
use crate::error::{Result, ensure, error};
use crate::tensor::Tensor;

/// Refuses the sizes in a header if their product is over the limit.
pub(super) fn check_declared(sizes: &[usize]) -> Result<()> {
    let count = sizes.iter().fold(1u128, |count, &size| count.saturating_mul(size as u128));
    ensure!(
        count <= MAX_PIXELS as u128,
        Format,
        "it declares {count} pixels, more than the limit of {MAX_PIXELS}"
    );
    Ok(())
}

/// Refuses to write what could not be read back. Every side of what passes fits a `u32`.
pub(super) fn check_written(tensor: &Tensor, channels: usize) -> Result<()> {
    let count = tensor.size() / channels;
    ensure!(count > 0, Shape, "an image cannot be empty, as the shape {:?} is", tensor.shape());
    ensure!(
        count <= MAX_PIXELS,
        Shape,
        "{count} pixels are more than the limit of {MAX_PIXELS}; use .npy"
    );
    Ok(())
}

/// As many zero bytes as the product of `sizes`. They take memory only as they are written.
pub(super) fn buffer(sizes: &[usize]) -> Result<Vec<u8>> {
    scratch(sizes.iter().fold(1usize, |count, &size| count.saturating_mul(size)))
}

/// Grey has no axis of channels.
pub(super) fn shape(height: usize, width: usize, channels: usize) -> Vec<usize> {
    if channels == 1 { vec![height, width] } else { vec![height, width, channels] }
}

/// Fills a row from packed samples. Those under 8 bits, highest bits first, get a byte each.
pub(super) fn unpack(packed: &[u8], bits: usize, row: &mut [u8]) {
    if bits >= 8 {
        return row.copy_from_slice(packed);
    }
    for (samples, byte) in row.chunks_mut(8 / bits).zip(packed) {
        for (index, sample) in samples.iter_mut().enumerate() {
            *sample = (byte << (index * bits)) >> (8 - bits);
        }
    }
}

/// Rows of `width` flags as bits, each row starting a new byte.
pub(super) fn pack(flags: &[u8], width: usize) -> Result<Vec<u8>> {
    let mut packed = buffer(&[flags.len() / width, width.div_ceil(8)])?;
    let eights = flags.chunks_exact(width).flat_map(|row| row.chunks(8));
    for (byte, eight) in packed.iter_mut().zip(eights) {
        *byte = eight.iter().enumerate().map(|(index, &flag)| flag.min(1) << (7 - index)).sum();
    }
    Ok(packed)
}

/// Fills `pixels` with the first `channels` values of each index's colour.
pub(super) fn look_up(
    indices: &[u8],
    palette: &[[u8; 4]],
    channels: usize,
    pixels: &mut [u8],
) -> Result<()> {
    for (&index, pixel) in indices.iter().zip(pixels.chunks_exact_mut(channels)) {
        let colour = palette.get(usize::from(index)).ok_or_else(|| {
            error!(Format, "the file is damaged: its palette has no colour {index}")
        })?;
        pixel.copy_from_slice(&colour[..channels]);
    }
    Ok(())
}
