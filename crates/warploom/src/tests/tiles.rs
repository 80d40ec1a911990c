//! Images that stream through a device.

use crate::backend::Limits;
use crate::graph::Settings;
use crate::image::{Boundary, Gaussian, Window};
use crate::testing::{gpu_settings, is_full, is_slow, lazy_devices, quick_devices};
use crate::{Config, DType, Device, DeviceKind, ErrorKind, Result, Tensor};

type Work = fn(&[Tensor]) -> Result<Tensor>;

/// The number of tiles, whose result has the bits of the whole.
fn streamed(
    device: &Device,
    images: &[&Tensor],
    limit: Option<usize>,
    work: Work,
) -> Result<usize> {
    let (tiles, mut reported) = (device.tiles(images, limit, work)?, Vec::new());
    let got = tiles.run(|done| reported.push(done))?;
    assert_eq!(reported, (1..=tiles.count()).collect::<Vec<_>>());
    assert!(
        limit.is_none_or(|limit| device.memory_stats().peak <= limit),
        "{:?}",
        device.memory_stats()
    );
    let whole: Vec<_> = images.iter().map(|it| it.to_device(device)).collect::<Result<_>>()?;
    let want = work(&whole)?;
    assert_eq!(
        (got.device(), got.shape(), got.dtype()),
        (images[0].device(), want.shape(), want.dtype())
    );
    assert!(got.to_bytes()? == want.to_bytes()?, "{tiles:?}");
    Ok(tiles.count())
}

const WORKS: [Work; 9] = [
    |x| x[0].gaussian_filter(Gaussian::sigma(0.8).mode(Boundary::Wrap))?.try_mul(&x[1]),
    |x| x[0].median_filter(Window::size(2).mode(Boundary::Mirror))?.uniform_filter(3),
    |x| x[0].maximum_filter(Window::size(4).origin(1).mode(Boundary::Constant).cval(0.9)),
    |x| x[0].gaussian_gradient_magnitude(0.5)?.try_sub(x[0].laplace(Boundary::Nearest)?),
    |x| x[0].greater(&x[1])?.binary_closing(()),
    |x| x[0].minimum_filter(Window::size(67).axes(0).mode(Boundary::Wrap)),
    |x| x[0].maximum_filter(Window::size(66).axes(-1))?.sobel(0, Boundary::Wrap),
    |x| x[0].generic_filter("return values[0] - values[COUNT - 1];", 3),
    |x| Tensor::map("a * b", [("a", &x[0]), ("b", &x[1])])?.median_filter(2),
];

fn images(shape: &[usize]) -> Result<[Tensor; 2]> {
    let host = Device::cpu();
    Ok([host.rand(shape, 1)?, host.rand(&shape[shape.len() - 1..], 2)?])
}

#[test]
fn tiles_give_the_bits_of_the_whole_within_a_limit() -> Result<()> {
    for shape in [&[40_001][..], &[181, 223], &[9, 4001], &[41, 30, 50]] {
        let [x, y] = images(shape)?;
        for work in WORKS {
            assert!(streamed(&Device::cpu(), &[&x, &y], Some(192 << 10), work)? > 2);
        }
    }
    Ok(())
}

/// Cut short, the last axis counts as channels, and passes that ran apart are paired.
#[test]
fn no_bit_depends_on_which_passes_share_a_kernel() -> Result<()> {
    let image = Device::cpu().rand([41, 43, 37], 1)?;
    for device in
        quick_devices().into_iter().filter(|it| is_full() || it.info().kind != DeviceKind::Software)
    {
        let (x, bell) = (image.to_device(&device)?, Gaussian::sigma(1.0).axes([0, 1]));
        for options in [bell.clone(), bell.mode(Boundary::Constant).cval(0.7)] {
            let part = x.slice((.., .., ..3))?.gaussian_filter(&options)?;
            assert!(
                part.to_bytes()? == x.gaussian_filter(options)?.slice((.., .., ..3))?.to_bytes()?
            );
        }
    }
    Ok(())
}

#[test]
fn an_axis_that_is_sliced_stays_whole() -> Result<()> {
    let works: [Work; 6] = [
        |x| (x[0].slice((.., .., 0))? * 0.3 + x[0].slice((.., .., 1))?).gaussian_filter(1.0),
        |x| x[0].slice((.., .., ..3))?.flip(2)?.uniform_filter(3),
        |x| x[0].try_add(x[0].flip(0)?)?.median_filter([3, 3, 1]),
        |x| x[0].slice(1..)?.try_sub(x[0].slice(..-1)?)?.laplace(Boundary::Wrap),
        |x| Ok(x[0].slice((.., .., 3))?.sobel(0, ())?.t()),
        |x| x[0].slice((.., .., ..1))?.try_mul(&x[1])?.maximum_filter(2),
    ];
    let [x, y] = images(&[120, 119, 4])?;
    for work in works {
        assert!(streamed(&Device::cpu(), &[&x, &y], Some(256 << 10), work)? > 2);
    }
    let rows = streamed(&Device::cpu(), &[&x], Some(400 << 10), |x| Ok(x[0].reshape([-1, 4])? * 2));
    assert_eq!(rows.unwrap_err().message(), "tiles: the work depends on a tile's shape");
    Ok(())
}

#[test]
fn tiles_are_in_order_on_a_gpus_streams() -> Result<()> {
    let [x, y] = images(&[181, 223])?;
    for (at, work) in WORKS.into_iter().enumerate() {
        for (_, device) in lazy_devices(&Config::new()) {
            let is_real = device.info().kind != DeviceKind::Software;
            if is_real || is_full() || (at == 0 && !is_slow(&device.engine().settings)) {
                assert!(streamed(&device, &[&x, &y], Some(192 << 10), work)? > 2);
            }
        }
    }
    Ok(())
}

#[test]
fn the_memory_and_the_binding_limit_cut_an_image_too() -> Result<()> {
    let [x, y] = images(&[300, 300])?;
    let count = |device: &Device| device.tiles(&[&x, &y], None, WORKS[0]).map(|it| it.count());
    assert_eq!(count(&Device::cpu())?, 1);
    let small = Device::open_with("cpu", Config::new().memory_limit(256 << 10))?;
    let got = small.tiles(&[&x, &y], None, WORKS[0])?.run(drop)?;
    assert!(got.to_bytes()? == WORKS[0](&[x.clone(), y.to_device(x.device())?])?.to_bytes()?);
    for settings in gpu_settings() {
        let limits = Limits { binding_bytes: 64 << 10, ..settings.limits };
        assert!(count(&Device::with(Settings { limits, ..settings }))? > 5);
    }
    Ok(())
}

#[test]
fn work_that_is_not_local_is_refused() -> Result<()> {
    let ([x, _], device) = (images(&[64, 64])?, Device::cpu());
    let refusal = |work: Work| device.tiles(&[&x], Some(64 << 10), work).unwrap_err();
    let far: [(&str, Work); 8] = [
        ("max: it needs more", |x| x[0].try_sub(x[0].max(..)?)),
        ("layer_norm: it needs more", |x| x[0].layer_norm(())?.laplace(())),
        ("rotate: it needs more", |x| x[0].rotate(10.0)),
        ("shift: it needs more", |x| x[0].shift(0.5)?.try_add(&x[0])),
        ("reads values of the whole image", |x| Ok(x[0].label(())?.0)),
        ("distance_transform_edt: it needs more", |x| x[0].distance_transform_edt(())),
        ("add: it needs more", |x| x[0].try_add(x[0].t())),
        ("not of the image", |x| x[0].device().zeros([64, 64], DType::F32)),
    ];
    for (cause, work) in far {
        let error = refusal(work);
        assert!(
            error.kind() == ErrorKind::Unsupported && error.message().contains(cause),
            "{error}"
        );
    }
    let error =
        device.tiles(&[&x], Some(4096), |x: &[Tensor]| x[0].gaussian_filter(8.0)).unwrap_err();
    assert_eq!(error.message(), "tiles: not even the smallest tile with its halo fits 4.0 KiB");
    let turned = device.tiles(&[&x], Some(4096), |x: &[Tensor]| x[0].flip(..)?.laplace(()));
    assert_eq!(turned.unwrap_err().kind(), ErrorKind::OutOfMemory);
    Ok(())
}
