//! Bad options are errors at the call, which name their cause.

use crate::image::{Affine, Boundary, Distance, Gaussian, Label, Morphology, Rotate, Window};
use crate::{DType, Device, Result, Tensor};

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, message: &str) {
    let error = result.unwrap_err();
    assert!(error.message().starts_with(message), "{error}");
}

fn ones(shape: &[usize]) -> Tensor {
    Device::cpu().ones(shape, DType::U8).unwrap()
}

#[test]
fn windows_are_checked() {
    let x = ones(&[4, 5]);
    refused(
        x.gaussian_filter(-1.0),
        "gaussian_filter: sigma must be finite and not negative, not -1",
    );
    refused(x.gaussian_filter(f64::NAN), "gaussian_filter: sigma must be finite");
    refused(x.gaussian_filter(1e12), "gaussian_filter: the window has 8000000000001 pixels");
    refused(x.gaussian_filter([1.0; 3]), "gaussian_filter: sigma has 3 values for 2 axes");
    refused(
        x.gaussian_laplace(Gaussian::sigma(1.0).order(1)),
        "gaussian_laplace: it takes no order",
    );
    refused(x.median_filter(0), "median_filter: size must be 1 or more, not 0");
    refused(x.median_filter(5000), "median_filter: the window has 25000000 pixels");
    refused(x.percentile_filter(101.0, 3), "percentile_filter: the percentile must be from -100");
    refused(
        x.uniform_filter(Window::size(4).origin(2)),
        "uniform_filter: origin must be from -2 to 1",
    );
    refused(
        x.maximum_filter(Window::size(3).axes([0, 0])),
        "maximum_filter: axis 0 is named twice",
    );
    refused(
        x.maximum_filter(Window::footprint(&(&x - 1))),
        "maximum_filter: the footprint holds only zeros",
    );
    let below = Window::size(3).mode(Boundary::Constant).cval(-1.0);
    refused(x.minimum_filter(below), "minimum_filter: cval is -1, which uint8 cannot hold");
    refused(x.correlate(&ones(&[3]), ()), "correlate: weights must have an axis for each of the 2");
    refused(x.sobel(2, ()), "sobel: axis 2 is out of range");
    refused(ones(&[1; 5]).laplace(()), "laplace: an image has one to four axes, not 5");
    refused(
        "bounce".parse::<Boundary>(),
        "unknown mode \"bounce\"; the modes are reflect, constant",
    );
}

#[test]
fn structures_and_maps_are_checked() {
    let x = ones(&[4, 5]);
    let lopsided = Tensor::from_slice(&[1, 0, 0], [3], x.device()).unwrap();
    let for_ever = Morphology::new().structure(&lopsided).axes(0).iterations(0);
    refused(x.binary_dilation(for_ever), "binary_dilation: to go on until nothing changes");
    refused(x.binary_erosion(Morphology::new().mask(&lopsided)), "binary_erosion: the mask is [3]");
    refused(
        x.label(Label::new().structure(&lopsided).axes(0)),
        "label: the structure must be symmetric",
    );
    refused(x.label(Label::new().structure(&x)), "label: the structure must have 3 pixels");
    refused(
        x.distance_transform_edt(Distance::new().sampling(0.0)),
        "distance_transform_edt: sampling must be",
    );
    refused(x.rotate(Rotate::by(1.0).order(2)), "rotate: order must be 0, 1 or 3, not 2");
    refused(x.zoom(-2.0), "zoom: the zoom must be finite and not negative");
    refused(x.shift(f64::INFINITY), "shift: the coordinates must be finite");
    refused(
        x.affine_transform(&x, Affine::new()),
        "affine_transform: for 2 axes the matrix is [2], [2, 2]",
    );
}

#[test]
fn a_users_function_is_checked() {
    let x = ones(&[4, 5]);
    refused(x.generic_filter("return 0.0;", 33), "generic_filter: the window has 1089 pixels");
    let error = x.generic_filter("let a = 1.0;\nreturn valeus[0];", 3).unwrap_err();
    assert!(error.message().contains("valeus"), "{error}");
    let past_the_end = "return values[i32(values[0]) + 99];";
    let ramp = Tensor::from_slice(&[1u8, 2, 3], [3], x.device()).unwrap();
    assert_eq!(
        ramp.generic_filter(past_the_end, 3).unwrap().to_vec::<f32>().unwrap(),
        [2.0, 3.0, 3.0]
    );
}
