//! Conventions that no formula settles, by the values that SciPy 1.17 gives; and where we differ from it.

use crate::image::Boundary::*;
use crate::image::{Filter, Gaussian, Morphology, Rotate, Shift, Window, Zoom};
use crate::testing::{is_full, quick_devices};
use crate::{DType, Device, DeviceKind, Result, Tensor};

const NAN: f32 = f32::NAN;

/// Most of these are settled on the host, so software gets them only in a full run.
fn devices() -> impl Iterator<Item = Device> {
    quick_devices().into_iter().filter(|it| is_full() || it.info().kind != DeviceKind::Software)
}

fn line(values: &[f32], device: &Device) -> Tensor {
    Tensor::from_slice(values, [values.len()], device).unwrap()
}

fn samples(device: &Device) -> (Tensor, Tensor) {
    let plane = line(&[1.0, 4.0, 2.0, 8.0, 5.0, 7.0], device).reshape([2, 3]).unwrap();
    (line(&[1.0, 4.0, 2.0, 8.0, 5.0], device), plane)
}

/// To the five places that are written.
#[track_caller]
fn gives<T: Copy + Into<f64>>(result: Result<Tensor>, want: &[T]) {
    let result = result.unwrap();
    let got = result.astype(DType::F32).unwrap().to_vec::<f32>().unwrap();
    let agrees = |(&got, &want): (&f32, &T)| {
        (f64::from(got) - want.into()).abs() < 1e-5 || (got.is_nan() && want.into().is_nan())
    };
    assert!(
        got.len() == want.len() && got.iter().zip(want).all(agrees),
        "{:?}: {got:?}",
        result.device()
    );
}

#[test]
fn a_cubic_spline_has_scipys_edges_in_every_mode() {
    for device in devices() {
        let (x, _) = samples(&device);
        let shifted = |mode| x.shift(Shift::by(1.4).mode(mode).cval(-1.0));
        gives(shifted(Constant), &[-1.0, -1.0, 2.92857, 2.344, 5.90343]);
        gives(shifted(Nearest), &[1.11603, 0.56697, 3.26407, 2.28874, 5.78898]);
        gives(shifted(Mirror), &[3.06457, 2.04571, 2.92857, 2.344, 5.90343]);
        gives(shifted(Wrap), &[5.90343, 6.21029, 2.92857, 2.344, 5.90343]);
        gives(shifted(GridConstant), &[-1.10006, -0.19456, 3.4223, 2.28936, 5.62825]);
        gives(shifted(GridWrap), &[7.27345, 1.688, 3.02255, 2.38982, 5.62618]);
        gives(shifted(Reflect), &[2.58721, 0.22488, 3.35326, 2.27407, 5.75847]);
    }
}

#[test]
fn rotations_and_zooms_have_scipys_grids() {
    for device in devices() {
        let (x, plane) = samples(&device);
        gives(plane.rotate(90.0), &[2, 7, 4, 5, 1, 8]);
        let turned = plane.rotate(Rotate::by(30.0).order(1).mode(Nearest)).unwrap();
        assert_eq!(turned.shape(), [3, 4]);
        gives(turned.slice(1), &[1.0, 3.60048, 5.18301, 7.0]);
        gives(x.zoom(Zoom::by(1.8).order(0)), &[1, 4, 4, 2, 2, 8, 8, 5, 5]);
        let by_edges = Zoom::by(1.6).order(1).grid_mode(true).mode(Nearest);
        gives(x.zoom(by_edges), &[1.0, 2.3125, 3.875, 2.625, 3.875, 7.625, 6.3125, 5.0]);
    }
}

#[test]
fn linear_filters_have_scipys_weights_and_centres() {
    for device in devices() {
        let (x, plane) = samples(&device);
        let bell = Gaussian::sigma(1.0);
        gives(
            x.gaussian_filter(bell.clone().truncate(1.0)),
            &[1.82221, 2.62966, 4.19255, 5.53338, 5.82221],
        );
        gives(
            x.gaussian_filter(bell.order(2).radius(2)),
            &[0.57818, -0.13929, 0.17556, -1.74977, -0.37844],
        );
        gives(
            plane.gaussian_laplace(0.8),
            &[3.71065, 1.12528, 2.55574, -3.71779, -1.13243, -2.56289],
        );
        gives(plane.gaussian_gradient_magnitude(0.8), &[1.98008, 1.25709, 1.45303].repeat(2));
        gives(plane.laplace(()), &[10, -4, 7, -10, 4, -7]);
        gives(plane.prewitt(0, ()), &[15, 13, 11].repeat(2));
        gives(x.uniform_filter(Window::size(4).origin(1)), &[2.0, 2.5, 2.0, 3.75, 4.75]);
        gives(
            x.convolve(&line(&[1.0, 10.0], &device), Filter::new().origin(-1)),
            &[11, 14, 42, 28, 85],
        );
        gives(plane.correlate1d(&line(&[1.0, 2.0], &device), 0, ()), &[3, 12, 6, 17, 14, 16]);
    }
}

#[test]
fn morphology_has_scipys_centres_and_borders() {
    for device in devices() {
        let (x, _) = samples(&device);
        gives(
            x.grey_erosion(Window::size(2).structure(&line(&[1.0, 0.0], &device))),
            &[0, 0, 2, 1, 5],
        );
        gives(x.grey_dilation(2), &[4, 4, 8, 8, 5]);
        gives(x.percentile_filter(-30.0, 4), &[4, 2, 4, 5, 5]);

        let flags = line(&[1.0, 0.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0], &device);
        gives(flags.binary_opening(()), &[0, 0, 1, 1, 1, 1, 0, 0, 0, 0]);
        gives(flags.binary_closing(()), &[0, 1, 1, 1, 1, 1, 0, 0, 0, 0]);
        let twice = Morphology::new().structure(&line(&[1.0; 2], &device)).iterations(2);
        gives(flags.binary_erosion(twice), &[0, 0, 0, 0, 1, 1, 0, 0, 0, 0]);
        let seed = device.arange(0, 10, 1, DType::I32).unwrap().equal(3).unwrap();
        let flood = Morphology::new().iterations(0).mask(&flags);
        gives(seed.binary_dilation(flood), &[0, 0, 1, 1, 1, 1, 0, 0, 0, 0]);

        let solid = device.ones([2, 2], DType::Bool).unwrap();
        gives(solid.distance_transform_edt(()), &[1.0, 2.0, 4.0, 5.0].map(f64::sqrt));
    }
}

#[test]
fn weights_lie_in_the_images_order_however_the_axes_are_listed() -> Result<()> {
    let (_, plane) = samples(&Device::cpu());
    let row = line(&[1.0, 2.0, 0.0], plane.device()).reshape([1, 3])?;
    gives(plane.correlate(&row, Filter::new().axes([1, 0])), &[3, 9, 8, 24, 18, 19]);
    gives(plane.maximum_filter(Window::footprint(&row).axes([1, 0])), &[1, 4, 4, 8, 8, 7]);
    gives(
        plane.grey_erosion(Window::size([3, 1]).axes([1, 0]).structure(&row)),
        &[-1, 0, 0, 5, 3, 4],
    );
    Ok(())
}

#[test]
fn heights_saturate_integers() -> Result<()> {
    for device in devices() {
        let ball = Window::size(3).structure(&line(&[-f32::INFINITY, 1.9, -1e10], &device));
        let x = line(&[-10.0, 20.0, 127.0], &device);
        gives(x.astype(DType::I8)?.grey_dilation(&ball), &[-9, 21, 127]);
        gives(x.abs()?.astype(DType::U8)?.grey_erosion(&ball), &[9, 19, 126]);
        if device.info().dtypes.contains(&DType::I64) {
            let ends = Tensor::from_slice(&[i64::MAX - 1, 0, 0, i64::MIN + 1], [4], &device)?;
            let fives = Window::size(3).structure(&device.full([3], 5, DType::I64)?);
            assert_eq!(ends.grey_dilation(&fives)?.to_vec::<i64>()?, [i64::MAX, i64::MAX, 5, 5]);
            assert_eq!(ends.grey_erosion(&fives)?.to_vec::<i64>()?, [-5, -5, i64::MIN, i64::MIN]);
            let pit = Window::size(1).structure(&device.full([1], i64::MIN, DType::I64)?);
            gives(x.astype(DType::I8)?.grey_erosion(pit), &[127; 3]);
        }
    }
    Ok(())
}

#[test]
fn a_nan_spoils_exactly_the_windows_that_hold_it() {
    for device in devices() {
        let x = line(&[3.0, 3.0, 3.0, NAN, 3.0, 3.0, 3.0], &device);
        let three = [3.0, 3.0, NAN, NAN, NAN, 3.0, 3.0];
        gives(x.uniform_filter(3), &three);
        gives(x.gaussian_filter(Gaussian::sigma(1.0).radius(1)), &three);
        gives(x.median_filter(3), &three);
        gives(x.minimum_filter(3), &three);
        gives((-&x).maximum_filter(3).map(|it| -it), &three);
        gives(
            x.correlate(&line(&[0.5, 0.0, 0.5], &device), ()),
            &[3.0, 3.0, NAN, 3.0, NAN, 3.0, 3.0],
        );
        gives(x.shift(Shift::by(0.5).order(1).mode(Nearest)), &[3.0, 3.0, 3.0, NAN, NAN, 3.0, 3.0]);
        gives(x.shift(Shift::by(0.5).mode(Mirror)), &[NAN; 7]);
    }
}

#[test]
fn integers_give_floats_where_scipy_would_wrap() {
    let x = Tensor::from_slice(&[200u8, 100, 1], [3], &Device::cpu()).unwrap();
    assert_eq!(x.sobel(0, ()).unwrap().to_vec::<f32>().unwrap(), [-100.0, -199.0, -99.0]);
    assert_eq!(x.zoom(Zoom::by(1.7).order(1)).unwrap().to_vec::<f32>().unwrap()[3], 50.5);
}

#[test]
fn an_empty_image_gives_an_empty_result() {
    for device in quick_devices() {
        let x = device.zeros([0, 5], DType::F32).unwrap();
        let (labels, count) = x.label(()).unwrap();
        let results = [
            x.gaussian_filter(1.0),
            x.median_filter(3),
            x.maximum_filter(99),
            x.shift(0.5),
            x.distance_transform_edt(()),
        ];
        for result in results.map(Result::unwrap).into_iter().chain([labels]) {
            assert_eq!(
                (result.shape(), result.to_bytes().unwrap().len(), count),
                (&[0, 5][..], 0, 0)
            );
        }
    }
}
