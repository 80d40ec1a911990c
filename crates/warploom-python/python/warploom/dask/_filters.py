"""The local filters of warploom.ndimage, over Dask arrays."""

# generate.py writes this file from the table in warploom-expr.

from __future__ import annotations

import dask.array as da

from warploom import ndimage
from warploom._types import Array, Integer, Integers, Modes, Real, Reals
from warploom.dask._halos import Chunked, map_filter

__all__ = [
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_opening",
    "convolve",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "generic_filter",
    "grey_dilation",
    "grey_erosion",
    "laplace",
    "maximum_filter",
    "median_filter",
    "minimum_filter",
    "percentile_filter",
    "prewitt",
    "sobel",
    "uniform_filter",
]


def gaussian_filter(
    input: Chunked,
    sigma: Reals,
    order: Integers = 0,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    truncate: Real = 4.0,
    radius: Integers | None = None,
    axes: Integers | None = None,
) -> da.Array:
    """The image smoothed by a Gaussian, or by its derivative of an order."""
    return map_filter(
        ndimage.gaussian_filter,
        input,
        sigma=sigma,
        order=order,
        mode=mode,
        cval=cval,
        truncate=truncate,
        radius=radius,
        axes=axes,
    )


def gaussian_laplace(
    input: Chunked,
    sigma: Reals,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    truncate: Real = 4.0,
    radius: Integers | None = None,
    axes: Integers | None = None,
) -> da.Array:
    """The sum of the Gaussian's second derivatives."""
    return map_filter(
        ndimage.gaussian_laplace,
        input,
        sigma=sigma,
        mode=mode,
        cval=cval,
        truncate=truncate,
        radius=radius,
        axes=axes,
    )


def gaussian_gradient_magnitude(
    input: Chunked,
    sigma: Reals,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    truncate: Real = 4.0,
    radius: Integers | None = None,
    axes: Integers | None = None,
) -> da.Array:
    """The length of the Gaussian's gradient."""
    return map_filter(
        ndimage.gaussian_gradient_magnitude,
        input,
        sigma=sigma,
        mode=mode,
        cval=cval,
        truncate=truncate,
        radius=radius,
        axes=axes,
    )


def uniform_filter(
    input: Chunked,
    size: Integers = 3,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> da.Array:
    """The mean of each window."""
    return map_filter(
        ndimage.uniform_filter, input, size=size, mode=mode, cval=cval, origin=origin, axes=axes
    )


def correlate(
    input: Chunked,
    weights: Array,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> da.Array:
    """The sum of the pixels around each, times the weights."""
    return map_filter(
        ndimage.correlate, input, weights=weights, mode=mode, cval=cval, origin=origin, axes=axes
    )


def convolve(
    input: Chunked,
    weights: Array,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> da.Array:
    """correlate, with the weights turned about their centre."""
    return map_filter(
        ndimage.convolve, input, weights=weights, mode=mode, cval=cval, origin=origin, axes=axes
    )


def correlate1d(
    input: Chunked,
    weights: Array,
    axis: Integers = -1,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
) -> da.Array:
    """correlate, with a vector of weights along one axis."""
    return map_filter(
        ndimage.correlate1d, input, weights=weights, axis=axis, mode=mode, cval=cval, origin=origin
    )


def sobel(
    input: Chunked,
    axis: Integers = -1,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    axes: Integers | None = None,
) -> da.Array:
    """The slope along an axis, smoothed by [1, 2, 1] along the others."""
    return map_filter(ndimage.sobel, input, axis=axis, mode=mode, cval=cval, axes=axes)


def prewitt(
    input: Chunked,
    axis: Integers = -1,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    axes: Integers | None = None,
) -> da.Array:
    """The slope along an axis, smoothed by [1, 1, 1] along the others."""
    return map_filter(ndimage.prewitt, input, axis=axis, mode=mode, cval=cval, axes=axes)


def laplace(
    input: Chunked, *, mode: Modes = "reflect", cval: Real = 0.0, axes: Integers | None = None
) -> da.Array:
    """The sum of the second differences."""
    return map_filter(ndimage.laplace, input, mode=mode, cval=cval, axes=axes)


def median_filter(
    input: Chunked,
    size: Integers | None = None,
    footprint: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> da.Array:
    """The median of each window."""
    return map_filter(
        ndimage.median_filter,
        input,
        size=size,
        footprint=footprint,
        mode=mode,
        cval=cval,
        origin=origin,
        axes=axes,
    )


def percentile_filter(
    input: Chunked,
    percentile: Real,
    size: Integers | None = None,
    footprint: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> da.Array:
    """A percentile of each window."""
    return map_filter(
        ndimage.percentile_filter,
        input,
        percentile=percentile,
        size=size,
        footprint=footprint,
        mode=mode,
        cval=cval,
        origin=origin,
        axes=axes,
    )


def minimum_filter(
    input: Chunked,
    size: Integers | None = None,
    footprint: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> da.Array:
    """The least of each window."""
    return map_filter(
        ndimage.minimum_filter,
        input,
        size=size,
        footprint=footprint,
        mode=mode,
        cval=cval,
        origin=origin,
        axes=axes,
    )


def maximum_filter(
    input: Chunked,
    size: Integers | None = None,
    footprint: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> da.Array:
    """The greatest of each window."""
    return map_filter(
        ndimage.maximum_filter,
        input,
        size=size,
        footprint=footprint,
        mode=mode,
        cval=cval,
        origin=origin,
        axes=axes,
    )


def grey_erosion(
    input: Chunked,
    size: Integers | None = None,
    footprint: Array | None = None,
    structure: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> da.Array:
    """The least of each window, less the structure."""
    return map_filter(
        ndimage.grey_erosion,
        input,
        size=size,
        footprint=footprint,
        structure=structure,
        mode=mode,
        cval=cval,
        origin=origin,
        axes=axes,
    )


def grey_dilation(
    input: Chunked,
    size: Integers | None = None,
    footprint: Array | None = None,
    structure: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> da.Array:
    """The greatest of each mirrored window, plus the structure."""
    return map_filter(
        ndimage.grey_dilation,
        input,
        size=size,
        footprint=footprint,
        structure=structure,
        mode=mode,
        cval=cval,
        origin=origin,
        axes=axes,
    )


def generic_filter(
    input: Chunked,
    function: str,
    size: Integers | None = None,
    footprint: Array | None = None,
    *,
    mode: Modes = "reflect",
    cval: Real = 0.0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> da.Array:
    """A function of each window, given as the body of a WGSL function."""
    return map_filter(
        ndimage.generic_filter,
        input,
        function=function,
        size=size,
        footprint=footprint,
        mode=mode,
        cval=cval,
        origin=origin,
        axes=axes,
    )


def binary_erosion(
    input: Chunked,
    structure: Array | None = None,
    iterations: Integer = 1,
    mask: Chunked | None = None,
    *,
    border_value: Real = 0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> da.Array:
    """Whether the structure fits within the foreground. With iterations below 1, until nothing changes."""
    return map_filter(
        ndimage.binary_erosion,
        input,
        structure=structure,
        iterations=iterations,
        mask=mask,
        border_value=border_value,
        origin=origin,
        axes=axes,
    )


def binary_dilation(
    input: Chunked,
    structure: Array | None = None,
    iterations: Integer = 1,
    mask: Chunked | None = None,
    *,
    border_value: Real = 0,
    origin: Integers = 0,
    axes: Integers | None = None,
) -> da.Array:
    """Whether the structure touches the foreground. With iterations below 1, until nothing changes."""
    return map_filter(
        ndimage.binary_dilation,
        input,
        structure=structure,
        iterations=iterations,
        mask=mask,
        border_value=border_value,
        origin=origin,
        axes=axes,
    )


def binary_opening(
    input: Chunked,
    structure: Array | None = None,
    iterations: Integer = 1,
    *,
    origin: Integers = 0,
    mask: Chunked | None = None,
    border_value: Real = 0,
    axes: Integers | None = None,
) -> da.Array:
    """An erosion and then a dilation."""
    return map_filter(
        ndimage.binary_opening,
        input,
        structure=structure,
        iterations=iterations,
        origin=origin,
        mask=mask,
        border_value=border_value,
        axes=axes,
    )


def binary_closing(
    input: Chunked,
    structure: Array | None = None,
    iterations: Integer = 1,
    *,
    origin: Integers = 0,
    mask: Chunked | None = None,
    border_value: Real = 0,
    axes: Integers | None = None,
) -> da.Array:
    """A dilation and then an erosion."""
    return map_filter(
        ndimage.binary_closing,
        input,
        structure=structure,
        iterations=iterations,
        origin=origin,
        mask=mask,
        border_value=border_value,
        axes=axes,
    )
