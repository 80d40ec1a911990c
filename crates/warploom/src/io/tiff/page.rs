//! One page: what its tags say, and its chunks put in place.

use std::io::Read;

use tiff::decoder::{ChunkType, DecodingResult};
use tiff::tags::{ByteOrder, Tag};

use super::decoder::{Decoder, show_as_grey, tag};
use super::{DTYPES, GREY, JPEG, Layout, PALETTE, UNCOMPRESSED, YCBCR, tiff_failure};
use crate::error::{Result, ensure, error};
use crate::io::failure;
use crate::io::picture::{check_declared, unpack};

const IMAGE_DEPTH: Tag = Tag::Unknown(32997);

pub(super) struct Page {
    /// Its place in the chain, skipped pages included.
    pub(super) index: usize,
    pub(super) layout: Layout,
    compression: usize,
    is_ycbcr: bool,
    pub(super) palette: Vec<[u8; 4]>,
}

impl Page {
    pub(super) fn current(decoder: &mut Decoder, index: usize) -> Result<Self> {
        let (width, height) = decoder.dimensions().map_err(tiff_failure)?;
        let channels = tag(decoder, Tag::SamplesPerPixel, 1)?;
        let planes = if tag(decoder, Tag::PlanarConfiguration, 1)? == 2 { channels } else { 1 };
        let format = tag(decoder, Tag::SampleFormat, 1)?;
        let bits = tag(decoder, Tag::BitsPerSample, 1)?;
        let known = DTYPES.iter().find(|known| (known.0, known.1) == (format, bits));
        let &(_, _, dtype) = known.ok_or_else(|| {
            let kinds = ["unsigned", "signed", "float"];
            let kind = kinds.get(format.wrapping_sub(1)).unwrap_or(&"complex or untyped");
            error!(Unsupported, "{kind} samples of {bits} bits are not supported")
        })?;
        ensure!(
            tag(decoder, Tag::FillOrder, 1)? == 1,
            Unsupported,
            "bits in reverse order (FillOrder 2) are not supported"
        );
        ensure!(
            tag(decoder, IMAGE_DEPTH, 1)? == 1,
            Unsupported,
            "a volume within one page (ImageDepth) is not supported; save it as pages"
        );

        let compression = tag(decoder, Tag::Compression, UNCOMPRESSED)?;
        let photometric = tag(decoder, Tag::PhotometricInterpretation, GREY)?;
        let (has_palette, is_ycbcr) = (photometric == PALETTE, photometric == YCBCR);
        ensure!(photometric <= YCBCR, Unsupported, "Lab colour is not supported");
        ensure!(
            !is_ycbcr || (compression, channels, planes, bits) == (JPEG, 3, 1, 8),
            Unsupported,
            "YCbCr colour is supported only as JPEG of 8 bits in one plane"
        );
        ensure!(
            !has_palette || (channels == 1 && bits <= 8),
            Unsupported,
            "a palette is supported only for one sample of up to 8 bits"
        );
        let palette = if has_palette { palette(decoder)? } else { Vec::new() };
        let (height, width, samples) = (height as usize, width as usize, channels / planes);
        let layout = Layout { height, width, planes, samples, bits, dtype, has_palette };
        Ok(Self { index, layout, compression, is_ycbcr, palette })
    }

    pub(super) fn read(&self, decoder: &mut Decoder, length: u64, into: &mut [u8]) -> Result<()> {
        show_as_grey(decoder, self.index).map_err(tiff_failure)?;
        let Layout { height, width, samples, bits, dtype, .. } = self.layout;
        let is_tiled = decoder.get_chunk_type() == ChunkType::Tile;
        let sizes = chunk_sizes(decoder, is_tiled, length)?;
        let (across, down) = decoder.chunk_dimensions();
        let (across, down) = (across as usize, down as usize);
        let down = if is_tiled { down } else { down.min(height) };
        check_declared(&[down, across])?;

        let (pixel, is_in_place) = (samples * dtype.size(), !is_tiled && bits >= 8);
        let mut chunk = DecodingResult::U8(Vec::new());
        let (row, packed) = (width * pixel, |pixels: usize| (pixels * samples * bits).div_ceil(8));
        let planes = into.chunks_exact_mut(height * row);
        let mut index = 0;
        for band in planes.flat_map(|plane| plane.chunks_mut(down.min(height) * row)) {
            for left in (0..width).step_by(across) {
                let size = sizes.get(index as usize).copied().unwrap_or(0);
                let whole = (band.len() / row * packed(across)) as u64;
                ensure!(
                    size >= if self.compression == UNCOMPRESSED { whole } else { 1 },
                    Format,
                    "the TIFF is damaged or sparse: its strip or tile {index} has {size} bytes"
                );
                if is_in_place {
                    decoder.read_chunk_bytes(index, band).map_err(tiff_failure)?;
                } else {
                    // With its padding, so that it is read in one go. Row by row, LZW can report a false end.
                    let stride = packed(across);
                    decoder
                        .read_chunk_to_buffer(&mut chunk, index, stride)
                        .map_err(tiff_failure)?;
                    let (inside, samples) = (across.min(width - left), chunk.as_buffer(0));
                    let rows = samples.as_bytes().chunks_exact(stride);
                    for (from, to) in rows.zip(band.chunks_exact_mut(row)) {
                        let to = &mut to[left * pixel..][..inside * pixel];
                        unpack(&from[..packed(inside)], bits, to);
                    }
                }
                index += 1;
            }
        }
        if self.is_ycbcr {
            into.chunks_exact_mut(3).for_each(ycbcr_to_rgb);
        }
        Ok(())
    }

    /// ImageJ describes only the first page of a large stack. The others follow it, uncompressed.
    pub(super) fn read_stack(&self, decoder: &mut Decoder, into: &mut [u8]) -> Result<()> {
        let Layout { bits, dtype, .. } = self.layout;
        decoder.seek_to_image(self.index).map_err(tiff_failure)?;
        ensure!(
            self.compression == UNCOMPRESSED
                && bits >= 8
                && decoder.get_chunk_type() == ChunkType::Strip,
            Format,
            "the TIFF is damaged: it has only the first page of an ImageJ stack"
        );
        let start = tag(decoder, Tag::StripOffsets, 0)?;
        decoder.goto_offset_u64(start as u64).map_err(failure)?;
        decoder.inner().read_exact(into).map_err(failure)?;
        if decoder.byte_order() == ByteOrder::BigEndian {
            into.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
        }
        Ok(())
    }
}

fn palette(decoder: &mut Decoder) -> Result<Vec<[u8; 4]>> {
    let map = decoder.get_tag_u16_vec(Tag::ColorMap).map_err(tiff_failure)?;
    // Some writers store 8 bits where 16 are due.
    let (count, shift) = (map.len() / 3, if map.iter().all(|&value| value < 256) { 0 } else { 8 });
    let value = |at: usize| (map[at] >> shift) as u8;
    let colour = |at: usize| [value(at), value(count + at), value(2 * count + at), u8::MAX];
    Ok((0..count.min(256)).map(colour).collect())
}

fn ycbcr_to_rgb(pixel: &mut [u8]) {
    let (y, blue, red) =
        (f32::from(pixel[0]), f32::from(pixel[1]) - 128.0, f32::from(pixel[2]) - 128.0);
    let rgb = [y + 1.402 * red, y - 0.344136 * blue - 0.714136 * red, y + 1.772 * blue];
    pixel.copy_from_slice(&rgb.map(|value| (value + 0.5) as u8));
}

/// The stored bytes of each of the current page's chunks, which all lie within `length`.
fn chunk_sizes(decoder: &mut Decoder, is_tiled: bool, length: u64) -> Result<Vec<u64>> {
    let (starts, sizes) = if is_tiled {
        (Tag::TileOffsets, Tag::TileByteCounts)
    } else {
        (Tag::StripOffsets, Tag::StripByteCounts)
    };
    let starts = decoder.get_tag_u64_vec(starts).map_err(tiff_failure)?;
    let sizes = decoder.get_tag_u64_vec(sizes).map_err(tiff_failure)?;
    let ends = starts.iter().zip(&sizes).map(|(start, &size)| start.saturating_add(size));
    let end = ends.max().unwrap_or(0);
    ensure!(
        end <= length,
        Format,
        "the file is truncated: its header claims {end} bytes where there are {length}"
    );
    Ok(sizes)
}
