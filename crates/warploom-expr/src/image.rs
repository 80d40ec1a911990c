//! The rows of the table for images. The signatures are those of `scipy.ndimage`, less `output`.

use warploom::image::{
    Affine, Boundary, Distance, Filter, Gaussian, Label, Morphology, Rotate, Shift, Window, Zoom,
};
use warploom::{Axes, DType, Tensor};

use crate::error::{Fault, Result};
use crate::options::{about, per_axis, set};
use crate::table::{Call, Function, pair, whole};
use crate::value::{HOST, Value, real};

/// A row whose method takes the image, any further operands, and the options that a reader finds.
macro_rules! row {
    ($name:ident($parameters:expr), $doc:literal, $options:ident $(, |$call:ident| $($operand:expr),+)?) => {
        whole(concat!(stringify!($name), "(input, ", $parameters, ")"), $doc, |call| {
            $(let $call = call;)?
            Ok(call.tensor(0)?.$name($($($operand,)+)? $options(call)?)?)
        })
    };
}

macro_rules! windowed {
    ($name:ident($before:literal, $after:literal), $doc:literal $($operands:tt)*) => {
        row!($name(concat!($before, "size=None, footprint=None, ", $after, "mode='reflect', cval=0.0, origin=0, axes=None")), $doc, window $($operands)*)
    };
}

macro_rules! binary {
    ($name:ident($parameters:literal), $doc:literal) => {
        row!(
            $name(concat!("structure=None, iterations=1, ", $parameters, ", axes=None")),
            $doc,
            morphology
        )
        .waiting()
    };
}

pub(crate) const FUNCTIONS: &[Function] = &[
    row!(
        gaussian_filter(
            "sigma, order=0, mode='reflect', cval=0.0, truncate=4.0, radius=None, axes=None"
        ),
        "The image smoothed by a Gaussian, or by its derivative of an order.",
        gaussian
    ),
    row!(
        gaussian_laplace("sigma, mode='reflect', cval=0.0, truncate=4.0, radius=None, axes=None"),
        "The sum of the Gaussian's second derivatives.",
        gaussian
    ),
    row!(
        gaussian_gradient_magnitude(
            "sigma, mode='reflect', cval=0.0, truncate=4.0, radius=None, axes=None"
        ),
        "The length of the Gaussian's gradient.",
        gaussian
    ),
    row!(
        uniform_filter("size=3, mode='reflect', cval=0.0, origin=0, axes=None"),
        "The mean of each window.",
        window
    ),
    row!(
        correlate("weights, mode='reflect', cval=0.0, origin=0, axes=None"),
        "The sum of the pixels around each, times the weights.",
        filter,
        |c| &beside(c, &c.values[1])?
    ),
    row!(
        convolve("weights, mode='reflect', cval=0.0, origin=0, axes=None"),
        "correlate, with the weights turned about their centre.",
        filter,
        |c| &beside(c, &c.values[1])?
    ),
    row!(
        correlate1d("weights, axis=-1, mode='reflect', cval=0.0, origin=0"),
        "correlate, with a vector of weights along one axis.",
        filter,
        |c| &beside(c, &c.values[1])?,
        c.values[2].integer()?
    ),
    row!(
        sobel("axis=-1, mode='reflect', cval=0.0, axes=None"),
        "The slope along an axis, smoothed by [1, 2, 1] along the others.",
        filter,
        |c| c.values[1].integer()?
    ),
    row!(
        prewitt("axis=-1, mode='reflect', cval=0.0, axes=None"),
        "The slope along an axis, smoothed by [1, 1, 1] along the others.",
        filter,
        |c| c.values[1].integer()?
    ),
    row!(
        laplace("mode='reflect', cval=0.0, axes=None"),
        "The sum of the second differences.",
        filter
    ),
    windowed!(median_filter("", ""), "The median of each window."),
    windowed!(percentile_filter("percentile, ", ""), "A percentile of each window.", |c| scalar(
        &c.values[1]
    )?),
    windowed!(minimum_filter("", ""), "The least of each window."),
    windowed!(maximum_filter("", ""), "The greatest of each window."),
    windowed!(
        grey_erosion("", "structure=None, "),
        "The least of each window, less the structure."
    ),
    windowed!(
        grey_dilation("", "structure=None, "),
        "The greatest of each mirrored window, plus the structure."
    ),
    windowed!(
        generic_filter("function, ", ""),
        "A function of each window, given as the body of a WGSL function.",
        |c| c.values[1].text()?
    ),
    binary!(
        binary_erosion("mask=None, border_value=0, origin=0"),
        "Whether the structure fits within the foreground. With iterations below 1, until nothing changes."
    ),
    binary!(
        binary_dilation("mask=None, border_value=0, origin=0"),
        "Whether the structure touches the foreground. With iterations below 1, until nothing changes."
    ),
    binary!(
        binary_opening("origin=0, mask=None, border_value=0"),
        "An erosion and then a dilation."
    ),
    binary!(
        binary_closing("origin=0, mask=None, border_value=0"),
        "A dilation and then an erosion."
    ),
    pair(
        "label(input, structure=None, axes=None)",
        "A number from one for each connected region, and how many there are.",
        |c| {
            let (labels, count) = c.tensor(0)?.label(label(c)?)?;
            Ok((labels, Value::Scalar(count.into())))
        },
    )
    .waiting(),
    row!(
        distance_transform_edt("sampling=None, axes=None"),
        "The Euclidean distance from each pixel to the nearest zero.",
        distance
    ),
    row!(
        affine_transform(
            "matrix, offset=0.0, output_shape=None, order=3, mode='constant', cval=0.0, prefilter=True, axes=None"
        ),
        "The image sampled at matrix @ index + offset.",
        affine,
        |c| &steering(&c.values[1])?
    ),
    row!(
        shift("shift, order=3, mode='constant', cval=0.0, prefilter=True, axes=None"),
        "The image moved by this many pixels.",
        shift
    ),
    row!(
        zoom(
            "zoom, order=3, mode='constant', cval=0.0, prefilter=True, grid_mode=False, axes=None"
        ),
        "The image scaled by a factor.",
        zoom
    ),
    row!(
        rotate(
            "angle, axes=(1,0), reshape=True, order=3, mode='constant', cval=0.0, prefilter=True"
        ),
        "The image turned by an angle in degrees, in the plane of two axes.",
        rotate
    ),
];

fn scalar(value: &Value) -> Result<f64> {
    value.scalar().map(real)
}

fn boundary(value: &Value) -> Result<Boundary> {
    Ok(value.text()?.parse()?)
}

fn axes(value: &Value) -> Result<Axes> {
    value.axes()
}

/// A tensor that only the host reads. Written numbers keep all of their digits.
fn steering(value: &Value) -> Result<Tensor> {
    match value {
        Value::Tensor(tensor, _) | Value::Array(tensor) => Ok(tensor.clone()),
        written => written.tensor_as(Some(DType::F64), &HOST),
    }
}

/// A tensor that meets the image. Written numbers, and the host's, keep as many digits as that has.
fn beside(call: &Call, value: &Value) -> Result<Tensor> {
    let is_precise = matches!(&call.values[0], Value::Tensor(it, _) | Value::Array(it) if it.dtype() == DType::F64);
    let dtype = match value {
        Value::Tensor(..) => None,
        Value::Array(array) => (array.dtype() == DType::F64 && !is_precise).then_some(DType::F32),
        _ => is_precise.then_some(DType::F64),
    };
    value.tensor_as(dtype, call.device)
}

fn filter(call: &Call) -> Result<Filter> {
    set!(call, Filter::new(); mode: per_axis(boundary), cval: scalar, origin: per_axis(Value::integer), axes: axes)
}

fn gaussian(call: &Call) -> Result<Gaussian> {
    set!(call, Gaussian::sigma(per_axis(scalar)(&call.values[1])?);
        order: per_axis(Value::size), truncate: scalar, radius: per_axis(Value::size),
        mode: per_axis(boundary), cval: scalar, axes: axes)
}

fn window(call: &Call) -> Result<Window> {
    let structure = call.named("structure").map(|it| beside(call, it)).transpose()?;
    let window = match (call.named("size"), call.named("footprint"), &structure) {
        (Some(_), Some(_), _) => return Err(Fault::new("give a size or a footprint, not both")),
        (Some(size), None, _) => Window::size(per_axis(Value::size)(size).map_err(about("size"))?),
        (None, Some(footprint), _) => Window::footprint(&steering(footprint)?),
        (None, None, Some(structure)) => {
            Window::footprint(&HOST.ones(structure.shape(), DType::Bool)?)
        }
        (None, None, None) => return Err(Fault::new("the window needs a size or a footprint")),
    };
    set!(call, structure.iter().fold(window, Window::structure);
        mode: per_axis(boundary), cval: scalar, origin: per_axis(Value::integer), axes: axes)
}

fn morphology(call: &Call) -> Result<Morphology> {
    let structure = call.named("structure").map(steering).transpose()?;
    let mask = call.named("mask").map(|mask| mask.tensor(call.device)).transpose()?;
    let options = structure.iter().fold(Morphology::new(), Morphology::structure);
    set!(call, mask.iter().fold(options, Morphology::mask);
        iterations: |it: &Value| it.integer().map(|count| count.max(0) as usize),
        border_value: |it| scalar(it).map(|value| value != 0.0),
        origin: per_axis(Value::integer), axes: axes)
}

fn label(call: &Call) -> Result<Label> {
    let structure = call.named("structure").map(steering).transpose()?;
    set!(call, structure.iter().fold(Label::new(), Label::structure); axes: axes)
}

fn distance(call: &Call) -> Result<Distance> {
    set!(call, Distance::new(); sampling: per_axis(scalar), axes: axes)
}

macro_rules! resampling {
    ($call:ident, $options:expr; $($key:ident: $read:expr),*) => {
        set!($call, $options; order: Value::size, mode: boundary, cval: scalar, prefilter: Value::flag, axes: axes $(, $key: $read)*)
    };
}

fn affine(call: &Call) -> Result<Affine> {
    resampling!(call, Affine::new(); offset: per_axis(scalar), output_shape: Value::shape)
}

fn shift(call: &Call) -> Result<Shift> {
    resampling!(call, Shift::by(per_axis(scalar)(&call.values[1])?);)
}

fn zoom(call: &Call) -> Result<Zoom> {
    resampling!(call, Zoom::by(per_axis(scalar)(&call.values[1])?); grid_mode: Value::flag)
}

fn rotate(call: &Call) -> Result<Rotate> {
    resampling!(call, Rotate::by(scalar(&call.values[1])?); reshape: Value::flag)
}
