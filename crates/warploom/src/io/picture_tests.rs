use std::fs;
use std::io::Cursor;

use png::{BitDepth, ColorType};
use tiff::encoder::compression::{CompressionAlgorithm, Lzw};
use tiff::encoder::{Compression, DeflateLevel, Predictor, TiffEncoder, colortype};

use super::{Format, MAX_PIXELS, read, write};
use crate::{DType, Device, ErrorKind, Result, Tensor};

// 16 x 16 pixels of `gradient`, and of its red alone.
const BASELINE: &str = "\
    ffd8ffe000104a46494600010100000100010000ffdb0043000302020302020303030304030304050805050404050a\
    070706080c0a0c0c0b0a0b0b0d0e12100d0e110e0b0b1016101113141515150c0f171816141812141514ffdb004301\
    03040405040509050509140d0b0d141414141414141414141414141414141414141414141414141414141414141414\
    1414141414141414141414141414141414ffc00011080010001003011100021101031101ffc4001500010100000000\
    000000000000000000000607ffc4001a10000105010000000000000000000000000005062231a132ffc40017010003\
    010000000000000000000000000005060708ffc4001a110002020300000000000000000000000000040305213161ff\
    da000c03010002110311003f0088a4b52a03f4ce745bad7f5919a4b52a180399ce956ad7f5918a4b5398600e673a66\
    2ad7f5919a4b52a180299ce956ad7f593fffd9";
const PROGRESSIVE: &str = "\
    ffd8ffe000104a46494600010100000100010000ffdb0043000302020302020303030304030304050805050404050a\
    070706080c0a0c0c0b0a0b0b0d0e12100d0e110e0b0b1016101113141515150c0f171816141812141514ffdb004301\
    03040405040509050509140d0b0d141414141414141414141414141414141414141414141414141414141414141414\
    1414141414141414141414141414141414ffc20011080010001003011100021101031101ffc4001500010100000000\
    000000000000000000000506ffc40017010003010000000000000000000000000004050607ffda000c030100021003\
    10000001887eb5906ad90730640abfffc400161000030000000000000000000000000000000304ffda000801010001\
    050254a2a51528a94fffc400161100030000000000000000000000000000000304ffda0008010301013f0199e4cf26\
    7933cfffc400161100030000000000000000000000000000000203ffda0008010201013f017b0f61ec3d8fffc40014\
    100100000000000000000000000000000020ffda0008010100063f021fffc400171001010101000000000000000000\
    00000000612131ffda0008010100013f219a6e789bffda000c0301000200030000001010ff00ffc400161100030000\
    000000000000000000000000002131ffda0008010301013f108b22c8b22cffc4001511010100000000000000000000\
    000000000061ffda0008010201013f10a28a28ffc4001710010101010000000000000000000000000031c1f1ffda00\
    08010100013f108b1cb8a8e5ffd9";
const GREY: &str = "\
    ffd8ffe000104a46494600010100000100010000ffdb0043000302020302020303030304030304050805050404050a\
    070706080c0a0c0c0b0a0b0b0d0e12100d0e110e0b0b1016101113141515150c0f171816141812141514ffc0000b08\
    0010001001011100ffc40014000100000000000000000000000000000008ffc4001710000301000000000000000000\
    0000000000074381ffda0008010100003f002fada582ad6d2c0a8b6960ab5b4b0fffd9";

fn gradient() -> Vec<f64> {
    (0..256).flat_map(|at| [40 + at % 16 * 8, 60 + at / 16 * 8, 128]).map(f64::from).collect()
}

fn unhex(text: &str) -> Vec<u8> {
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap())
        .collect()
}

fn parse(content: &[u8]) -> Result<Tensor> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    read(&file, &Device::cpu())
}

fn written(name: &str, tensor: &Tensor) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    write(&path, tensor).map(|()| fs::read(&path).unwrap())
}

fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.astype(DType::F64).unwrap().to_vec().unwrap()
}

fn ramp(shape: &[usize], dtype: DType) -> Tensor {
    let ramp: Vec<_> = (0..shape.iter().product::<usize>()).map(|at| (at % 7) as f32).collect();
    Tensor::from_slice(&ramp, shape, &Device::cpu()).unwrap().astype(dtype).unwrap()
}

#[track_caller]
fn check(content: &[u8], dtype: DType, shape: &[usize], want: &[u16]) {
    let (found, want) = (parse(content).unwrap(), want.iter().copied().map(f64::from));
    assert_eq!((found.dtype(), found.shape(), values(&found)), (dtype, shape, want.collect()));
}

#[track_caller]
fn check_near(content: &[u8], shape: &[usize], want: &[f64]) {
    let found = parse(content).unwrap();
    assert_eq!((found.dtype(), found.shape()), (DType::U8, shape));
    assert!(values(&found).iter().zip(want).all(|(found, want)| (found - want).abs() <= 5.0));
}

#[track_caller]
fn refused(content: &[u8], cause: &str) {
    let error = parse(content).unwrap_err();
    assert!(error.message().contains(cause), "{error}");
}

/// A PNG whose `rows` each start with their filter, and are stored without compression.
fn png_of(info: png::Info<'static>, rows: &[u8]) -> Vec<u8> {
    let (low, high) = rows.iter().fold((1u32, 0u32), |(low, high), &byte| {
        let low = (low + u32::from(byte)) % 65521;
        (low, (high + low) % 65521)
    });
    let (size, sum) = (rows.len() as u8, ((high << 16) | low).to_be_bytes());
    let data = [&[0x78, 1, 1, size, 0, !size, 0xff][..], rows, &sum[..]].concat();
    let mut content = Vec::new();
    let mut writer = png::Encoder::with_info(&mut content, info).unwrap().write_header().unwrap();
    writer.write_chunk(png::chunk::IDAT, &data).unwrap();
    // Dropping it writes the last chunk.
    drop(writer);
    content
}

fn header(width: u32, height: u32, colour: ColorType, depth: BitDepth) -> png::Info<'static> {
    let mut info = png::Info::with_size(width, height);
    (info.color_type, info.bit_depth) = (colour, depth);
    info
}

type Tags = Vec<(u16, Vec<u32>)>;

/// The tags of a grey page in one strip at the start of the data, with some replaced or added.
fn page(width: u32, height: u32, bits: u32, bytes: u32, more: &[(u16, &[u32])]) -> Tags {
    let tags = [(256, width), (257, height), (258, bits), (262, 1), (273, 8), (279, bytes)];
    let mut tags: Tags = tags.map(|(tag, value)| (tag, vec![value])).into();
    tags.retain(|(tag, _)| more.iter().all(|other| other.0 != *tag));
    tags.extend(more.iter().map(|&(tag, values)| (tag, values.to_vec())));
    tags.retain(|(_, values)| !values.is_empty());
    tags.sort();
    tags
}

/// A big-endian TIFF with `data` at offset 8. Tags are of 32 bits, but the description is text.
fn tiff_of(data: &[u8], pages: &[Tags]) -> Vec<u8> {
    let (mut content, mut link) = ([&b"MM\0*\0\0\0\0"[..], data].concat(), 4);
    for tags in pages {
        let mut directory = (tags.len() as u16).to_be_bytes().to_vec();
        for (tag, values) in tags {
            let (kind, bytes): (u16, Vec<u8>) = match tag {
                270 => (2, values.iter().map(|&letter| letter as u8).collect()),
                _ => (4, values.iter().flat_map(|value| value.to_be_bytes()).collect()),
            };
            let value = if values.len() == 1 { values[0] } else { content.len() as u32 };
            content.extend(bytes);
            directory.extend([*tag, kind].into_iter().flat_map(u16::to_be_bytes));
            directory.extend([values.len() as u32, value].into_iter().flat_map(u32::to_be_bytes));
        }
        let start = content.len() as u32;
        content[link..link + 4].copy_from_slice(&start.to_be_bytes());
        content.extend(directory);
        link = content.len();
        content.extend([0u8; 4]);
    }
    content
}

#[test]
fn png_keeps_its_depth_and_channels() {
    let grey = |width, depth| header(width, 1, ColorType::Grayscale, depth);
    check(&png_of(grey(3, BitDepth::One), &[0, 0xa0]), DType::Bool, &[1, 3], &[1, 0, 1]);
    check(&png_of(grey(3, BitDepth::Two), &[0, 0x6c]), DType::U8, &[1, 3], &[85, 170, 255]);
    check(&png_of(grey(2, BitDepth::Four), &[0, 0x1f]), DType::U8, &[1, 2], &[17, 255]);
    check(&png_of(grey(1, BitDepth::Sixteen), &[0, 1, 2]), DType::U16, &[1, 1], &[258]);

    let mut keyed = grey(2, BitDepth::Eight);
    keyed.trns = Some(vec![0, 7].into());
    check(&png_of(keyed, &[0, 7, 8]), DType::U8, &[1, 2], &[7, 8]);

    let mut interlaced = header(2, 2, ColorType::Grayscale, BitDepth::Eight);
    interlaced.interlaced = true;
    check(&png_of(interlaced, &[0, 1, 0, 2, 0, 3, 4]), DType::U8, &[2, 2], &[1, 2, 3, 4]);
}

#[test]
fn a_png_palette_gives_colours() {
    let mut info = header(2, 1, ColorType::Indexed, BitDepth::Two);
    info.palette = Some(vec![1, 2, 3, 4, 5, 6].into());
    check(&png_of(info.clone(), &[0, 0x40]), DType::U8, &[1, 2, 3], &[4, 5, 6, 1, 2, 3]);
    refused(&png_of(info.clone(), &[0, 0xc0]), "palette has no colour 3");
    info.trns = Some(vec![9].into());
    check(&png_of(info, &[0, 0x40]), DType::U8, &[1, 2, 4], &[4, 5, 6, 255, 1, 2, 3, 9]);
}

#[test]
fn jpeg_gives_grey_or_rgb() {
    check_near(&unhex(BASELINE), &[16, 16, 3], &gradient());
    check_near(&unhex(PROGRESSIVE), &[16, 16, 3], &gradient());
    let padded = BASELINE.replacen("ffdb", "0000000000ffdb", 1);
    check_near(&unhex(&padded), &[16, 16, 3], &gradient());
    check_near(&unhex(GREY), &[16, 16], &gradient().into_iter().step_by(3).collect::<Vec<_>>());
}

#[test]
fn tiff_is_read_in_every_compression() {
    let want: Vec<u16> = (0..60).map(|at| at * 1000).collect();
    for (compression, predictor) in [
        (Compression::Uncompressed, Predictor::None),
        (Compression::Packbits, Predictor::None),
        (Compression::Lzw, Predictor::Horizontal),
        (Compression::Deflate(DeflateLevel::Fast), Predictor::Horizontal),
    ] {
        let mut content = Cursor::new(Vec::new());
        let encoder = TiffEncoder::new_big(&mut content).unwrap();
        let mut encoder = encoder.with_compression(compression).with_predictor(predictor);
        for half in want.chunks(30) {
            let mut image = encoder.new_image::<colortype::RGB16>(2, 5).unwrap();
            image.rows_per_strip(2).unwrap();
            image.write_data(half).unwrap();
        }
        check(content.get_ref(), DType::U16, &[2, 5, 2, 3], &want);
    }
    let jpeg = unhex(BASELINE);
    let ycbcr = page(16, 16, 8, jpeg.len() as u32, &[(259, &[7]), (262, &[6]), (277, &[3])]);
    check_near(&tiff_of(&jpeg, &[ycbcr]), &[16, 16, 3], &gradient());
}

#[test]
fn tiff_samples_are_read_as_stored() {
    let one = |data: &[u8], tags| tiff_of(data, &[tags]);
    check(&one(&[1, 2], page(1, 1, 16, 2, &[(262, &[0])])), DType::U16, &[1, 1], &[258]);
    check(&one(&[0x40, 0], page(1, 1, 16, 2, &[(339, &[3])])), DType::F16, &[1, 1], &[2]);
    check(&one(&[0x80, 0x40], page(2, 2, 1, 2, &[])), DType::Bool, &[2, 2], &[1, 0, 0, 1]);
    let extra = page(1, 1, 8, 5, &[(262, &[2]), (277, &[5]), (338, &[0, 0])]);
    check(&one(&[1, 2, 3, 4, 5], extra), DType::U8, &[1, 1, 5], &[1, 2, 3, 4, 5]);
    let palette = page(2, 1, 1, 1, &[(262, &[3]), (320, &[256, 512, 768, 1024, 1280, 1536])]);
    check(&one(&[0x80], palette), DType::U8, &[1, 2, 3], &[2, 4, 6, 1, 3, 5]);

    refused(&one(&[0; 8], page(1, 1, 64, 8, &[])), "unsigned samples of 64 bits");
    refused(&one(&[0; 3], page(1, 1, 8, 3, &[(262, &[6]), (277, &[3])])), "YCbCr");
    refused(&one(&[0], page(1, 1, 1, 1, &[(266, &[2])])), "FillOrder");
    refused(&one(&[0; 2], page(1, 1, 8, 2, &[(32997, &[2])])), "ImageDepth");
    refused(&one(&[0], page(2, 2, 8, 1, &[])), "has 1 bytes");
}

#[test]
fn tiff_tiles_and_planes_are_put_in_place() {
    // Two planes of 17 x 18 pixels, each in four tiles that reach past its edges.
    let value = |plane: u32, y: u32, x: u32| (plane * 100 + y * 3 + x * 2) as u8;
    let data: Vec<u8> = (0..2048)
        .map(|at| value(at / 1024, at / 512 % 2 * 16 + at / 16 % 16, at / 256 % 2 * 16 + at % 16))
        .collect();
    let starts: Vec<u32> = (0..8).map(|tile| 8 + tile * 256).collect();
    let mut tags = page(18, 17, 8, 0, &[(273, &[]), (277, &[2]), (279, &[]), (284, &[2])]);
    tags.extend([(322, vec![16]), (323, vec![16]), (324, starts), (325, vec![256; 8])]);
    let want: Vec<_> = (0..612).map(|at| u16::from(value(at % 2, at / 36, at / 2 % 18))).collect();
    check(&tiff_of(&data, &[tags]), DType::U8, &[17, 18, 2], &want);
}

#[test]
fn a_compressed_tile_may_reach_past_the_edge() -> Result<()> {
    let tile = (Device::cpu().rand([64, 64], 1)? * 4).astype(DType::U8)?;
    let mut data = Vec::new();
    Lzw.write_to(&mut data, &tile.to_bytes()?).unwrap();
    for width in 1..64 {
        let mut tags = page(width, 60, 8, 0, &[(259, &[5]), (273, &[]), (279, &[])]);
        tags.extend(
            [(322, 64), (323, 64), (324, 8), (325, data.len() as u32)].map(|it| (it.0, vec![it.1])),
        );
        let want = tile.slice((..60, ..width as usize))?;
        assert_eq!(values(&parse(&tiff_of(&data, &[tags]))?), values(&want));
    }
    Ok(())
}

#[test]
fn written_pages_lie_end_to_end() -> Result<()> {
    let stack = ramp(&[3, 5, 7], DType::U8);
    let (content, pixels) = (written("x.tif", &stack)?, stack.to_bytes()?);
    assert!(content.windows(pixels.len()).any(|part| part == pixels));
    Ok(())
}

#[test]
fn tiff_pages_make_a_stack() {
    let (first, second) = (page(2, 1, 8, 2, &[]), page(2, 1, 8, 2, &[(273, &[10])]));
    let pages = [first.clone(), page(1, 1, 8, 1, &[(254, &[1])]), second];
    check(&tiff_of(&[1, 2, 3, 4], &pages), DType::U8, &[2, 1, 2], &[1, 2, 3, 4]);
    refused(&tiff_of(&[1, 2], &[first.clone(), page(1, 1, 8, 1, &[])]), "pages differ");

    let mut cycle = tiff_of(&[1, 2], &[first.clone(), first]);
    let link = cycle.len() - 4;
    cycle.copy_within(4..8, link);
    refused(&cycle, "cycle");

    let imagej = |images: u32| {
        let text: Vec<_> =
            format!("ImageJ=1\nimages={images}\n\0").bytes().map(u32::from).collect();
        tiff_of(&[0, 1, 0, 2, 1, 0], &[page(1, 1, 16, 2, &[(270, &text[..])])])
    };
    check(&imagej(3), DType::U16, &[3, 1, 1], &[1, 2, 256]);
    refused(&imagej(1000), "truncated");
}

#[test]
fn every_dtype_survives_png_and_tiff() {
    let png: &[&[usize]] = &[&[3, 11], &[3, 5, 2], &[3, 5, 3], &[1, 1, 4]];
    let tiff: &[&[usize]] =
        &[&[3, 11], &[3, 5, 3], &[3, 5, 1], &[2, 3, 5], &[1, 3, 5], &[2, 3, 5, 4], &[1, 3, 5, 3]];
    for (name, shapes) in [("x.PNG", png), ("x.tif", tiff), ("x.Tiff", &tiff[..1])] {
        let format = Format::for_path(name).unwrap();
        for (&dtype, &shape) in DType::ALL.iter().flat_map(|d| shapes.iter().map(move |s| (d, s))) {
            let x = ramp(shape, dtype);
            let found = parse(&written(name, &x).unwrap()).unwrap();
            let (stored, scale) = match (format, dtype, shape.len()) {
                (Format::Png, DType::Bool, 3) => (DType::U8, 255.0),
                _ => (format.stored(dtype), 1.0),
            };
            let want: Vec<f64> = values(&x).iter().map(|value| value * scale).collect();
            assert_eq!((found.dtype(), found.shape(), values(&found)), (stored, shape, want));
            assert!(x.device().take_notices().is_empty());
        }
    }
}

#[test]
fn png_rounds_and_tells_of_clamping() {
    let device = Device::cpu();
    let x = [-0.4f32, 0.5, 1.5, 255.4, -0.6, 255.5, f32::NAN, f32::INFINITY];
    let x = Tensor::from_slice(&x, [2, 4], &device).unwrap();
    check(&written("x.png", &x).unwrap(), DType::U8, &[2, 4], &[0, 0, 2, 255, 0, 255, 0, 255]);
    let notices = device.take_notices();
    assert!(notices.len() == 1 && notices[0].message().contains("x.png: 4 of 8"), "{notices:?}");
    assert!(written("missing/x.png", &x).is_err() && device.take_notices().is_empty());

    let x = Tensor::from_slice(&[-1i64, 7, 256], [1, 3], &device).unwrap();
    check(&written("x.png", &x).unwrap(), DType::U8, &[1, 3], &[0, 7, 255]);
    assert!(device.take_notices()[0].message().contains("2 of 3"));
}

#[test]
fn what_is_no_image_is_not_written() {
    let why = |name: &str, shape: &[usize]| written(name, &ramp(shape, DType::U8)).unwrap_err();
    assert!(why("x.JPG", &[2, 2]).message().contains("use PNG or TIFF"));
    assert_eq!(why("x.png", &[2, 2, 5]).kind(), ErrorKind::Shape);
    for name in ["x.png", "x.tif"] {
        for shape in [&[][..], &[4], &[0, 4], &[2, 2, 0], &[2, 2, 2, 2]] {
            assert_eq!(why(name, shape).kind(), ErrorKind::Shape, "{name} {shape:?}");
        }
    }
}

#[test]
fn a_small_file_cannot_declare_a_huge_image() {
    let png = |side| png_of(header(side, side, ColorType::Grayscale, BitDepth::Eight), &[0]);
    let tiff = |side| tiff_of(&[0], &[page(side, side, 8, 1, &[])]);
    let jpeg = |side: u16| {
        let mut content = unhex(GREY);
        let frame = content.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
        content[frame + 5..frame + 9].copy_from_slice(&side.to_be_bytes().repeat(2));
        content
    };
    for content in [png(50_000), jpeg(50_000), tiff(50_000)] {
        refused(&content, &format!("2500000000 pixels, more than the limit of {MAX_PIXELS}"));
    }
    refused(&png(20_000), "truncated");
    refused(&jpeg(20_000), "truncated");
    refused(&tiff(20_000), "damaged");
    refused(&tiff_of(&[0], &vec![page(30_000, 30_000, 8, 1, &[]); 3]), "2700000000 pixels");
}

#[test]
fn no_cut_loses_pixels_and_no_changed_byte_panics() {
    let png = written("x.png", &ramp(&[3, 5, 3], DType::U16)).unwrap();
    let tiff = written("x.tif", &ramp(&[2, 3, 2], DType::U16)).unwrap();
    for whole in [png, tiff, unhex(BASELINE), unhex(PROGRESSIVE)] {
        let want = values(&parse(&whole).unwrap());
        for at in 0..whole.len() {
            // A JPEG's last marker holds no pixels.
            if let Ok(found) = parse(&whole[..at]) {
                assert!(at + 2 >= whole.len() && values(&found) == want, "cut to {at} bytes");
            }
            let mut changed = whole.clone();
            changed[at] ^= [1, 0x80, 0xff][at % 3];
            // Only PNG has checksums, and so can promise the right values.
            if let (Ok(found), 0x89) = (parse(&changed), whole[0]) {
                assert_eq!(values(&found), want);
            }
        }
    }
}
