"""The functions of scipy.ndimage, less `output`. Linear filters of integers give float32."""

# generate.py writes this file from the table in warploom-expr.

from __future__ import annotations

from warploom._native import Tensor, rows
from warploom._types import Array, Integer, Integers, Modes, Real, Reals

# mypy: disable-error-code="no-any-return"
_ROWS = dict(rows())

__all__ = [
    "affine_transform",
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_opening",
    "convolve",
    "correlate",
    "correlate1d",
    "distance_transform_edt",
    "gaussian_filter",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "generic_filter",
    "grey_dilation",
    "grey_erosion",
    "label",
    "laplace",
    "maximum_filter",
    "median_filter",
    "minimum_filter",
    "percentile_filter",
    "prewitt",
    "rotate",
    "shift",
    "sobel",
    "uniform_filter",
    "zoom",
]


def gaussian_filter(
    input: Array,
    sigma: Reals,
    order: Integers = 0,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    truncate: Real = 4.0,
    radius: Integers | None = None,
    axes: Integers | None = None,
) -> Tensor:
    """The image smoothed by a Gaussian, or by its derivative of an order."""
    return _ROWS["gaussian_filter"](input, sigma, order, mode, cval, truncate, radius, axes)


def gaussian_laplace(
    input: Array,
    sigma: Reals,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    truncate: Real = 4.0,
    radius: Integers | None = None,
    axes: Integers | None = None,
) -> Tensor:
    """The sum of the Gaussian's second derivatives."""
    return _ROWS["gaussian_laplace"](input, sigma, mode, cval, truncate, radius, axes)


def gaussian_gradient_magnitude(
    input: Array,
    sigma: Reals,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    truncate: Real = 4.0,
    radius: Integers | None = None,
    axes: Integers | None = None,
) -> Tensor:
    """The length of the Gaussian's gradient."""
    return _ROWS["gaussian_gradient_magnitude"](input, sigma, mode, cval, truncate, radius, axes)


def uniform_filter(
    input: Array,
    size: Integers = 3,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> Tensor:
    """The mean of each window."""
    return _ROWS["uniform_filter"](input, size, mode, cval, origin, axes)


def correlate(
    input: Array,
    weights: Array,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> Tensor:
    """The sum of the pixels around each, times the weights."""
    return _ROWS["correlate"](input, weights, mode, cval, origin, axes)


def convolve(
    input: Array,
    weights: Array,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> Tensor:
    """correlate, with the weights turned about their centre."""
    return _ROWS["convolve"](input, weights, mode, cval, origin, axes)


def correlate1d(
    input: Array,
    weights: Array,
    axis: Integers = -1,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
) -> Tensor:
    """correlate, with a vector of weights along one axis."""
    return _ROWS["correlate1d"](input, weights, axis, mode, cval, origin)


def sobel(
    input: Array,
    axis: Integers = -1,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    axes: Integers | None = None,
) -> Tensor:
    """The slope along an axis, smoothed by [1, 2, 1] along the others."""
    return _ROWS["sobel"](input, axis, mode, cval, axes)


def prewitt(
    input: Array,
    axis: Integers = -1,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    axes: Integers | None = None,
) -> Tensor:
    """The slope along an axis, smoothed by [1, 1, 1] along the others."""
    return _ROWS["prewitt"](input, axis, mode, cval, axes)


def laplace(
    input: Array, *, mode: Modes = "reflect", cval: Real = 0.0, axes: Integers | None = None
) -> Tensor:
    """The sum of the second differences."""
    return _ROWS["laplace"](input, mode, cval, axes)


def median_filter(
    input: Array,
    size: Integers | None = None,
    footprint: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> Tensor:
    """The median of each window."""
    return _ROWS["median_filter"](input, size, footprint, mode, cval, origin, axes)


def percentile_filter(
    input: Array,
    percentile: Real,
    size: Integers | None = None,
    footprint: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> Tensor:
    """A percentile of each window."""
    return _ROWS["percentile_filter"](input, percentile, size, footprint, mode, cval, origin, axes)


def minimum_filter(
    input: Array,
    size: Integers | None = None,
    footprint: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> Tensor:
    """The least of each window."""
    return _ROWS["minimum_filter"](input, size, footprint, mode, cval, origin, axes)


def maximum_filter(
    input: Array,
    size: Integers | None = None,
    footprint: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> Tensor:
    """The greatest of each window."""
    return _ROWS["maximum_filter"](input, size, footprint, mode, cval, origin, axes)


def grey_erosion(
    input: Array,
    size: Integers | None = None,
    footprint: Array | None = None,
    structure: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> Tensor:
    """The least of each window, less the structure."""
    return _ROWS["grey_erosion"](input, size, footprint, structure, mode, cval, origin, axes)


def grey_dilation(
    input: Array,
    size: Integers | None = None,
    footprint: Array | None = None,
    structure: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> Tensor:
    """The greatest of each mirrored window, plus the structure."""
    return _ROWS["grey_dilation"](input, size, footprint, structure, mode, cval, origin, axes)


def generic_filter(
    input: Array,
    function: str,
    size: Integers | None = None,
    footprint: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> Tensor:
    """A function of each window, given as the body of a WGSL function."""
    return _ROWS["generic_filter"](input, function, size, footprint, mode, cval, origin, axes)


def binary_erosion(
    input: Array,
    structure: Array | None = None,
    iterations: Integer = 1,
    mask: Array | None = None,
    *,
    border_value: Real = 0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> Tensor:
    """Whether the structure fits within the foreground. With iterations below 1, until nothing changes."""
    return _ROWS["binary_erosion"](input, structure, iterations, mask, border_value, origin, axes)


def binary_dilation(
    input: Array,
    structure: Array | None = None,
    iterations: Integer = 1,
    mask: Array | None = None,
    *,
    border_value: Real = 0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> Tensor:
    """Whether the structure touches the foreground. With iterations below 1, until nothing changes."""
    return _ROWS["binary_dilation"](input, structure, iterations, mask, border_value, origin, axes)


def binary_opening(
    input: Array,
    structure: Array | None = None,
    iterations: Integer = 1,
    *,
    origin: Integers = 0,
    mask: Array | None = None,
    border_value: Real = 0,
    axes: Integers | None = None,
) -> Tensor:
    """An erosion and then a dilation."""
    return _ROWS["binary_opening"](input, structure, iterations, origin, mask, border_value, axes)


def binary_closing(
    input: Array,
    structure: Array | None = None,
    iterations: Integer = 1,
    *,
    origin: Integers = 0,
    mask: Array | None = None,
    border_value: Real = 0,
    axes: Integers | None = None,
) -> Tensor:
    """A dilation and then an erosion."""
    return _ROWS["binary_closing"](input, structure, iterations, origin, mask, border_value, axes)


def label(
    input: Array, structure: Array | None = None, *, axes: Integers | None = None
) -> tuple[Tensor, int]:
    """A number from one for each connected region, and how many there are."""
    return _ROWS["label"](input, structure, axes)


def distance_transform_edt(
    input: Array, sampling: Reals | None = None, *, axes: Integers | None = None
) -> Tensor:
    """The Euclidean distance from each pixel to the nearest zero."""
    return _ROWS["distance_transform_edt"](input, sampling, axes)


def affine_transform(
    input: Array,
    matrix: Array,
    offset: Reals = 0.0,
    output_shape: Integers | None = None,
    *,
    order: Integer = 3,
    mode: Modes = "constant",
    cval: Real = 0.0,
    prefilter: bool = True,
    axes: Integers | None = None,
) -> Tensor:
    """The image sampled at matrix @ index + offset."""
    return _ROWS["affine_transform"](
        input, matrix, offset, output_shape, order, mode, cval, prefilter, axes
    )


def shift(
    input: Array,
    shift: Reals,
    *,
    order: Integer = 3,
    mode: Modes = "constant",
    cval: Real = 0.0,
    prefilter: bool = True,
    axes: Integers | None = None,
) -> Tensor:
    """The image moved by this many pixels."""
    return _ROWS["shift"](input, shift, order, mode, cval, prefilter, axes)


def zoom(
    input: Array,
    zoom: Reals,
    *,
    order: Integer = 3,
    mode: Modes = "constant",
    cval: Real = 0.0,
    prefilter: bool = True,
    grid_mode: bool = False,
    axes: Integers | None = None,
) -> Tensor:
    """The image scaled by a factor."""
    return _ROWS["zoom"](input, zoom, order, mode, cval, prefilter, grid_mode, axes)


def rotate(
    input: Array,
    angle: Real,
    axes: Integers = (1, 0),
    reshape: bool = True,
    *,
    order: Integer = 3,
    mode: Modes = "constant",
    cval: Real = 0.0,
    prefilter: bool = True,
) -> Tensor:
    """The image turned by an angle in degrees, in the plane of two axes."""
    return _ROWS["rotate"](input, angle, axes, reshape, order, mode, cval, prefilter)
