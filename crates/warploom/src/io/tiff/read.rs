//! A file's pages as one tensor.

use std::fs::File;

use tiff::tags::Tag;

use super::decoder::{Decoder, open, tag};
use super::page::Page;
use super::{Layout, shape_note, tiff_failure};
use crate::device::Device;
use crate::dtype::DType;
use crate::error::{Result, ensure, error};
use crate::io::picture::{buffer, check_declared, look_up, shape};
use crate::tensor::Tensor;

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

/// Reads a file that holds `length` bytes.
pub(in crate::io) fn read(file: File, length: u64, device: &Device) -> Result<Tensor> {
    let decoder = &mut open(file)?;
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
