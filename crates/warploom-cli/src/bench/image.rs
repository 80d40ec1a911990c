//! The cases of image processing.

use warploom::image::Rotate;
use warploom::{DType, Device, Result, Slice, Tensor};

use super::cases::{Case, Work, case};

const PLANE: &[usize] = &[8192, 8192];
const SMALL: &[usize] = &[2048, 2048];

/// Ten times the pixels of a plane, and of the volume.
const VAST: &[usize] = &[25904, 25904];
const VAST_VOLUME: &[usize] = &[1104, 1104, 1104];

/// The side of the corner that is checked, and how much of its far edges may differ.
const CORNER: usize = 160;
const MARGIN: usize = 64;

type Filter = fn(&[Tensor; 2]) -> Result<Tensor>;

macro_rules! cases {
    ($prefix:literal, $plane:expr, $volume:expr) => {
        &[
            case(concat!($prefix, "gaussian-2"), |d| {
                local(noise(d, $plane)?, |x| x[0].gaussian_filter(2.0))
            }),
            case(concat!($prefix, "gaussian-8"), |d| {
                local(noise(d, $plane)?, |x| x[0].gaussian_filter(8.0))
            }),
            case(concat!($prefix, "gaussian-3d"), |d| {
                local(noise(d, $volume)?, |x| x[0].gaussian_filter(2.0))
            }),
            case(concat!($prefix, "uniform-15"), |d| {
                local(noise(d, $plane)?, |x| x[0].uniform_filter(15))
            }),
            case(concat!($prefix, "sobel"), |d| local(noise(d, $plane)?, |x| x[0].sobel(-1, ()))),
            case(concat!($prefix, "correlate-7"), |d| {
                local(noise(d, $plane)?, |x| x[0].correlate(&x[1], ()))
            }),
            case(concat!($prefix, "median-3"), |d| {
                local(noise(d, $plane)?, |x| x[0].median_filter(3))
            }),
            case(concat!($prefix, "median-5"), |d| {
                local(noise(d, $plane)?, |x| x[0].median_filter(5))
            }),
            case(concat!($prefix, "median-11-u8"), |d| {
                local(bytes(d, $plane)?, |x| x[0].median_filter(11))
            }),
            case(concat!($prefix, "maximum-31"), |d| {
                local(noise(d, $plane)?, |x| x[0].maximum_filter(31))
            }),
            case(concat!($prefix, "rotate"), |d| global(noise(d, $plane)?, |x| turned(&x[0]))),
            case(concat!($prefix, "label"), |d| {
                global(blobs(d, $plane)?, |x| Ok(x[0].label(())?.0))
            }),
            case(concat!($prefix, "distance"), |d| {
                local(blobs(d, $plane)?, |x| x[0].distance_transform_edt(()))
            }),
        ]
    };
}

pub const CASES: [&[Case]; 3] = [
    cases!("image/", PLANE, &[512, 512, 512]),
    cases!("vast/", VAST, VAST_VOLUME),
    &[
        case("image/maximum-101", |d| local(noise(d, PLANE)?, |x| x[0].maximum_filter(101))),
        case("image/maximum-1001", |d| global(noise(d, PLANE)?, |x| x[0].maximum_filter(1001))),
        case("image/median-11", |d| local(noise(d, PLANE)?, |x| x[0].median_filter(11))),
        case("image/gaussian-2-rgb", |d| {
            let photo = bytes(d, &[4000, 6000, 3])?;
            local(photo, |x| x[0].gaussian_filter([2.0, 2.0, 0.0]))
        }),
        case("image/gaussian-2-alone", |d| {
            Ok(Work { repeats: Some(1), ..local(noise(d, PLANE)?, |x| x[0].gaussian_filter(2.0))? })
        }),
        case("image/gaussian-2-odd", |d| {
            local(noise(d, &[8191, 8191])?, |x| x[0].gaussian_filter(2.0))
        }),
        case("image/rotate-cubic", |d| {
            global(noise(d, PLANE)?, |x| x[0].rotate(Rotate::by(17.0).reshape(false)))
        }),
        case("cpu/gaussian-2", |d| local(noise(d, SMALL)?, |x| x[0].gaussian_filter(2.0))),
        case("cpu/median-5", |d| local(noise(d, SMALL)?, |x| x[0].median_filter(5))),
    ],
];

fn noise(device: &Device, shape: &[usize]) -> Result<Tensor> {
    device.rand(shape, 1)
}

fn bytes(device: &Device, shape: &[usize]) -> Result<Tensor> {
    (noise(device, shape)? * 255).astype(DType::U8)
}

fn blobs(device: &Device, shape: &[usize]) -> Result<Tensor> {
    noise(device, shape)?.gaussian_filter(4.0)?.greater(0.5)
}

fn turned(image: &Tensor) -> Result<Tensor> {
    image.rotate(Rotate::by(17.0).reshape(false).order(1))
}

/// A filter whose far corner is checked, against the CPU's result for that corner alone.
fn local(image: Tensor, filter: Filter) -> Result<Work> {
    work(image, filter, |shape, margin| {
        let from = |&size: &usize| if size > CORNER { size - CORNER + margin } else { 0 };
        shape.iter().map(|size| Slice::from(from(size)..)).collect()
    })
}

/// A filter that is checked whole against the CPU.
fn global(image: Tensor, filter: Filter) -> Result<Work> {
    work(image, filter, |_, _| Vec::new())
}

fn work(image: Tensor, filter: Filter, part: fn(&[usize], usize) -> Vec<Slice>) -> Result<Work> {
    let weights = image.device().rand([7, 7], 2)?;
    let operands = [image, weights];
    operands.iter().try_for_each(Tensor::eval)?;
    let bytes =
        operands[0].size() * (operands[0].dtype().size() + filter(&operands)?.dtype().size());
    let [image, weights] = operands.clone();
    let is_right = move || {
        let (host, shape) = (Device::cpu(), image.shape());
        let got = filter(&[image.clone(), weights.clone()])?.slice(part(shape, MARGIN))?;
        let want =
            filter(&[image.slice(part(shape, 0))?.to_device(&host)?, weights.to_device(&host)?])?;
        let kept = want.shape().iter().zip(got.shape()).map(|(all, own)| Slice::from(all - own..));
        let want = want.slice(kept.collect::<Vec<_>>())?.to_device(image.device())?;
        if !want.dtype().is_float() {
            return got.equal(want)?.min(..)?.item();
        }
        ((got - &want).abs()? / (want.abs()? + 1)).max(..)?.less(1e-5)?.item()
    };
    let run = Box::new(move || filter(&operands)?.eval());
    Ok(Work { run, is_right: Box::new(is_right), bytes, flops: 0, repeats: None })
}
