"""Correlations from each chunk's moments, which are merged in a tree.

A chunk gives its count, each variable's mean and deviation, and their correlations. None of those is a square, so no
scale overflows. A mean is kept as a base near the data and a small rest, so no offset costs digits.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
import numpy.typing as npt
from numpy.lib.array_utils import normalize_axis_tuple

import warploom as wl
from warploom.dask._halos import Chunked, chunked
from warploom.dask._workers import device

# [..., _ROWS + variables, variables]: counts, bases, rests and deviations, and then the correlation matrix.
Moments: TypeAlias = npt.NDArray[np.float64]
_ROWS = 4


def pearsonr(
    x: Chunked, y: Chunked, axis: int | Sequence[int] | None = 0, keepdims: bool = False
) -> da.Array:
    """Pearson's correlation along one axis, several or all, without a p-value. The arrays broadcast over the others."""
    x, y = chunked(x), chunked(y)
    dtype, rank = _result_dtype(x, y), max(x.ndim, y.ndim)
    axes = normalize_axis_tuple(range(rank) if axis is None else axis, rank)
    x, y = (it[(None,) * (rank - it.ndim)] for it in (x, y))
    if any(x.shape[it] != y.shape[it] for it in axes):
        raise ValueError(
            f"pearsonr: the shapes {x.shape} and {y.shape} differ along the axes {axes}"
        )
    if math.prod(x.shape[it] for it in axes) < 2:
        raise ValueError(
            f"pearsonr: it needs 2 or more elements along the axes {axes} of {x.shape}"
        )
    x, y = da.broadcast_arrays(x, y)
    chunks = [(1,) * len(sizes) if it in axes else sizes for it, sizes in enumerate(x.chunks)]
    moments = da.map_blocks(
        _of_pairs,
        x,
        y,
        axes=axes,
        is_wide=dtype == "float64",
        chunks=(*chunks, _ROWS + 2, 2),
        new_axis=[rank, rank + 1],
        meta=np.empty((0,) * (rank + 2)),
    )
    return _merged(moments, axes, keepdims)[..., _ROWS, 1].astype(dtype)  # type: ignore[no-any-return]


def corrcoef(x: Chunked, y: Chunked = None, rowvar: bool = True) -> da.Array:
    """The correlation matrix of the rows or the columns of x, and of y. Each task holds a whole such matrix."""
    parts = [chunked(it) for it in (x, y) if it is not None]
    if any(part.ndim not in (1, 2) for part in parts):
        raise ValueError("corrcoef: it takes vectors and matrices")
    dtype = _result_dtype(*parts)
    parts = [part[:, None] if part.ndim == 1 else part.T if rowvar else part for part in parts]
    if len({len(part) for part in parts}) > 1:
        raise ValueError(f"corrcoef: x has {len(parts[0])} observations, and y {len(parts[1])}")
    table = da.concatenate(parts, axis=1)
    if len(table) < 2:
        raise ValueError(f"corrcoef: it needs 2 or more observations, not {len(table)}")
    if table.numblocks[1] > 1:
        table = table.rechunk(("auto", -1))
    size = table.shape[1]
    moments = table.map_blocks(
        _of_table, chunks=(1, _ROWS + size, size), new_axis=2, meta=np.empty((0, 0, 0))
    )
    matrix = _merged(moments, (0,), keepdims=False)[_ROWS:].astype(dtype)
    return matrix[0, 0] if size == 1 else matrix  # type: ignore[no-any-return]


def _result_dtype(*arrays: da.Array) -> str:
    """That of the same call on one machine."""
    x, y = (wl.zeros(2, array.dtype, device="cpu") for array in (arrays[0], arrays[-1]))
    return str(wl.pearsonr(x, y).dtype)


def _describe(
    chunk: npt.NDArray[Any], axes: tuple[int, ...], is_wide: bool, rows: Moments
) -> wl.Tensor:
    """Fills the first rows of a chunk's moments, which are the last axis of `rows`. Gives the chunk as floats."""
    first = chunk[tuple(slice(1 if axis in axes else None) for axis in range(chunk.ndim))]
    values, base, dtype = (
        wl.tensor(chunk, device=device()),
        first.astype(np.float64),
        "f8" if is_wide else "f4",
    )
    if chunk.dtype.kind == "f":
        values, origin = values.astype(dtype), first.astype(dtype)
    else:
        # Integers are subtracted exactly, before they become floats.
        base = np.minimum(base, np.nextafter(2.0**63, 0))
        values, origin = (
            (values.astype("i8") - base.astype("i8")).astype(dtype),
            np.zeros(first.shape, dtype),
        )
    deviation = np.asarray(values.std(axes, keepdims=True))
    # A power of two is exact, and keeps the differences and their sum in range.
    scale = np.ldexp(
        np.ones_like(deviation), -np.frexp(deviation)[1].clip(0, np.finfo(dtype).maxexp - 4)
    )
    rest = (
        np.asarray((values * scale - origin * scale).mean(axes, keepdims=True), np.float64) / scale
    )
    rows[..., 0] = math.prod(chunk.shape[axis] for axis in axes)
    rows[..., 1], rows[..., 2], rows[..., 3] = base, rest, deviation
    return values


def _of_pairs(
    x: npt.NDArray[Any], y: npt.NDArray[Any], axes: tuple[int, ...], is_wide: bool
) -> Moments:
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    moments = np.zeros([*shape, _ROWS + 2, 2])
    if x.size:
        a, b = (_describe(it, axes, is_wide, moments[..., at]) for at, it in enumerate([x, y]))
        if x.size > math.prod(shape):
            moments[..., _ROWS, 1] = np.asarray(wl.pearsonr(a, b, axes, keepdims=True))
    return moments


def _of_table(table: npt.NDArray[Any]) -> Moments:
    moments = np.zeros((1, _ROWS + table.shape[1], table.shape[1]))
    if table.size:
        values = _describe(table, (0,), table.dtype.name == "float64", moments.mT)
        if len(table) > 1:
            moments[0, _ROWS:] = np.asarray(wl.corrcoef(values, rowvar=False))
    return moments


def _merged(moments: da.Array, axes: tuple[int, ...], keepdims: bool) -> da.Array:
    merged: da.Array = da.reduction(
        moments,
        _merge,
        _merge,
        axis=axes,
        keepdims=keepdims,
        dtype=float,
        meta=moments._meta,
        name="correlation",
    )
    return merged


def _merge(moments: Moments, axis: tuple[int, ...], keepdims: bool) -> Moments:
    """The moments of all the parts along these axes together."""
    counts, bases, rests, deviations = (moments[..., row : row + 1, :] for row in range(_ROWS))
    with np.errstate(all="ignore"):
        count = counts.sum(axis, keepdims=True)
        shares = counts / np.maximum(count, 1)
        # One part's base serves for all, so those of a constant variable cancel exactly.
        base = np.where(
            count > 0, bases.max(axis, keepdims=True, where=counts > 0, initial=-np.inf), 0
        )
        rests = (bases - base) + rests
        rest = (shares * rests).sum(axis, keepdims=True)
        within, between = np.sqrt(shares) * deviations, np.sqrt(shares) * (rests - rest)
        scale = np.maximum(within, abs(between)).max(axis, keepdims=True)
        within, between = within / scale, between / scale
        length = np.sqrt((within**2 + between**2).sum(axis, keepdims=True))
        # A part in which a variable is constant has no correlations for it, and adds none.
        weights = within * within.mT
        products = (
            np.where(weights == 0, 0, weights * moments[..., _ROWS:, :]) + between * between.mT
        )
        matrix = np.clip(products.sum(axis, keepdims=True) / (length * length.mT), -1, 1)
    merged = np.concatenate(
        [count, base, rest, np.where(scale == 0, 0, scale * length), matrix], axis=-2
    )
    return merged if keepdims else merged.squeeze(axis)
