//! TIFF and BigTIFF: a chain of pages, each cut into chunks, which are strips or tiles.
//!
//! The decoder parses tags and decompresses single chunks. Placing them and what their samples mean
//! are settled here.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};

use tiff::decoder::{ChunkType, Limits};
use tiff::encoder::{TiffEncoder, TiffKind, TiffKindBig, TiffKindStandard};
use tiff::tags::{ByteOrder, Tag};
use tiff::{TiffError, TiffResult};

use super::failure;
use super::picture::{buffer, check_declared, check_written, look_up, pack, shape, unpack};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Error, Result, ensure, error};
use crate::tensor::Tensor;

type Decoder = tiff::decoder::Decoder<AsGrey>;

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

/// A file in which one page reads as grey. Only then does the decoder give every sample as it is
/// stored: it refuses palettes, inverts `WhiteIsZero`, and drops a colour's extra samples.
struct AsGrey {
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

/// The first value of one of the current page's tags.
fn tag(decoder: &mut Decoder, tag: Tag, default: usize) -> Result<usize> {
    let values = decoder.find_tag_unsigned_vec::<usize>(tag).map_err(tiff_failure)?;
    Ok(values.and_then(|values| values.first().copied()).unwrap_or(default))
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

struct Page {
    /// Its place in the chain, skipped pages included.
    index: usize,
    layout: Layout,
    compression: usize,
    is_ycbcr: bool,
    palette: Vec<[u8; 4]>,
}

impl Page {
    fn current(decoder: &mut Decoder, index: usize) -> Result<Self> {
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

    fn read(&self, decoder: &mut Decoder, length: u64, into: &mut [u8]) -> Result<()> {
        show_as_grey(decoder, self.index).map_err(tiff_failure)?;
        let Layout { height, width, samples, bits, dtype, .. } = self.layout;
        let is_tiled = decoder.get_chunk_type() == ChunkType::Tile;
        let sizes = chunk_sizes(decoder, is_tiled, length)?;
        let (across, down) = decoder.chunk_dimensions();
        let (across, down) = (across as usize, down as usize);
        let down = if is_tiled { down } else { down.min(height) };
        check_declared(&[down, across])?;

        let (pixel, is_in_place) = (samples * dtype.size(), !is_tiled && bits >= 8);
        let mut chunk = if is_in_place { Vec::new() } else { buffer(&[down, across, pixel])? };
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
                    decoder.read_chunk_bytes(index, &mut chunk).map_err(tiff_failure)?;
                    let inside = across.min(width - left);
                    let rows = chunk.chunks_exact(packed(inside));
                    for (from, to) in rows.zip(band.chunks_exact_mut(row)) {
                        unpack(from, bits, &mut to[left * pixel..][..inside * pixel]);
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
    fn read_stack(&self, decoder: &mut Decoder, into: &mut [u8]) -> Result<()> {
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

/// Makes a page the current one, and the one that [`AsGrey`] changes.
fn show_as_grey(decoder: &mut Decoder, index: usize) -> TiffResult<()> {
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

/// The pages at full resolution, which share a layout. The decoder refuses a cycle of them.
fn pages(decoder: &mut Decoder) -> Result<Vec<Page>> {
    let mut pages: Vec<Page> = Vec::new();
    for index in 0.. {
        let is_reduced = tag(decoder, Tag::NewSubfileType, 0)? & 1 == 1
            || tag(decoder, Tag::SubfileType, 1)? == 2;
        if !is_reduced {
            let page = Page::current(decoder, index)?;
            let first = pages.first().unwrap_or(&page);
            ensure!(
                page.layout == first.layout,
                Unsupported,
                "its pages differ: page {} is {}, and page {index} is {}",
                first.index,
                first.layout.describe(),
                page.layout.describe()
            );
            pages.push(page);
        }
        if !decoder.more_images() {
            break;
        }
        decoder.next_image().map_err(tiff_failure)?;
    }
    Ok(pages)
}

/// The start of the current page's description, in whatever encoding.
fn description(decoder: &mut Decoder) -> Result<String> {
    let mut start = [0; 256];
    let found = decoder.image_ifd().find_tag_bytes(Tag::ImageDescription, &mut start, 0);
    found.map_err(tiff_failure)?;
    Ok(String::from_utf8_lossy(&start).trim_end_matches('\0').to_owned())
}

/// How tifffile's description opens. It tells a stack of one page from a single image.
fn shape_note(shape: &[usize]) -> String {
    format!("{{\"shape\": {shape:?}")
}

/// Reads a file that holds `length` bytes.
pub(super) fn read(file: File, length: u64, device: &Device) -> Result<Tensor> {
    // The other limits bind only the tags, since pixels go to our own memory.
    let mut limits = Limits::default();
    limits.intermediate_buffer_size = usize::MAX;
    let file = AsGrey { file: BufReader::new(file), position: 0, photometric: None };
    let decoder = &mut Decoder::new(file).map_err(tiff_failure)?.with_limits(limits);
    let description = description(decoder)?;
    ensure!(
        !description.contains("\"truncated\": true"),
        Unsupported,
        "it describes only its first page; write it without tifffile's truncate option"
    );
    let pages = pages(decoder)?;
    let first = pages.first().ok_or_else(|| error!(Unsupported, "it has only thumbnails"))?;
    let Layout { height, width, planes, samples, dtype, has_palette, .. } = first.layout;
    let imagej = description.strip_prefix("ImageJ=").unwrap_or_default();
    let images = imagej.lines().find_map(|line| line.strip_prefix("images=")?.parse().ok());
    let count = pages.len().max(images.unwrap_or(0));
    ensure!(
        pages.len() == count || pages.len() == 1,
        Format,
        "the file is truncated: it has {} of an ImageJ stack's {count} pages",
        pages.len()
    );
    check_declared(&[count, height, width])?;

    let mut bytes = buffer(&[count, planes, height, width, samples, dtype.size()])?;
    let size = bytes.len() / count;
    if pages.len() < count {
        first.read_stack(decoder, &mut bytes)?;
    } else {
        for (page, into) in pages.iter().zip(bytes.chunks_exact_mut(size)) {
            page.read(decoder, length, into)?;
        }
    }
    let (dtype, samples) = if has_palette { (DType::U8, 3) } else { (dtype, samples) };
    if has_palette {
        let indices = std::mem::replace(&mut bytes, buffer(&[count, size, 3])?);
        let pairs = indices.chunks_exact(size).zip(bytes.chunks_exact_mut(size * 3));
        for ((from, to), page) in pairs.zip(pages.iter().cycle()) {
            look_up(from, &page.palette, 3, to)?;
        }
    }

    let page = if planes > 1 { vec![planes, height, width] } else { shape(height, width, samples) };
    let stack = [&[count][..], &page[..]].concat();
    let is_stack = count > 1 || description.starts_with(&shape_note(&stack));
    let tensor = Tensor::from_bytes(&bytes, dtype, if is_stack { stack } else { page }, device)?;
    if planes > 1 { tensor.swapaxes(-3, -2)?.swapaxes(-2, -1) } else { Ok(tensor) }
}

/// Writes each page as one uncompressed strip.
pub(super) fn write(to: &mut (impl Write + Seek), tensor: &Tensor) -> Result<()> {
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
    let (pages, note) = (bytes.chunks_exact(bytes.len() / count), shape_note(tensor.shape()) + "}");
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
    pages: std::slice::ChunksExact<'_, u8>,
    Layout { height, width, samples, bits, .. }: Layout,
    format: usize,
    description: &str,
) -> TiffResult<()> {
    let mut encoder = TiffEncoder::<_, K>::new_generic(to)?;
    for (index, bytes) in pages.enumerate() {
        let mut page = encoder.image_directory()?;
        let start = page.write_data(bytes)?;
        // Values and directories must start at even offsets.
        if bytes.len() % 2 == 1 {
            page.write_data(0u8)?;
        }
        if index == 0 {
            let width = description.len() | 1;
            page.write_tag(Tag::ImageDescription, format!("{description:width$}").as_str())?;
        }
        page.write_tag(Tag::ImageWidth, width as u32)?;
        page.write_tag(Tag::ImageLength, height as u32)?;
        page.write_tag(Tag::RowsPerStrip, height as u32)?;
        page.write_tag(Tag::StripOffsets, K::convert_offset(start)?)?;
        page.write_tag(Tag::StripByteCounts, K::convert_offset(bytes.len() as u64)?)?;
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
