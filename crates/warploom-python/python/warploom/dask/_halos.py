"""Local work on chunks. The library tells how far it looks, and Dask gives each chunk that much of its neighbours."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
import numpy.typing as npt
from dask.array.overlap import ensure_minimum_chunksize, overlap
from dask.utils import funcname

import warploom as wl
from warploom._native import halo
from warploom.dask._workers import device

# A Dask array, or what becomes one: NumPy's, or Zarr's.
Chunked: TypeAlias = Any


def chunked(array: Chunked) -> da.Array:
    array = da.asarray(array if hasattr(array, "dtype") else np.asarray(array))
    if np.isnan(array.shape).any():
        raise ValueError("the array's chunks are of unknown sizes; call its compute_chunk_sizes")
    return array  # type: ignore[no-any-return]


@dataclass(frozen=True)
class _Cut:
    """How one axis is cut."""

    chunks: tuple[int, ...]
    depth: int = 0
    wraps: bool = False

    @classmethod
    def of(cls, chunks: tuple[int, ...], reach: tuple[int, bool] | None) -> "_Cut":
        if reach is None or reach[0] >= sum(chunks):
            return cls((sum(chunks),))
        chunks = ensure_minimum_chunksize(max(reach[0], 1), chunks)
        return cls(chunks, *reach) if len(chunks) > 1 else cls(chunks)

    def turn(self, place: int) -> int:
        """A chunk at an edge must end there too, so that any mode does what it would to the whole. So a halo that
        came from the other edge is rolled to the far side, where only wrapping finds it.
        """
        return self.depth * self.wraps * ((place == len(self.chunks) - 1) - (place == 0))

    def results(self, place: int) -> slice:
        start = self.depth * (place > 0) + max(self.turn(place), 0)
        return slice(start, start + self.chunks[place])


def map_local(work: Callable[..., wl.Tensor], *images: Chunked) -> da.Array:
    """What `work` would make of the whole images, computed chunk by chunk. They broadcast together.

    `work` is given a Tensor for each, and may use elementwise ops and filters with a window, which fuse. It is called
    once here on the default device, computing nothing, to learn its halo. Anything in it that is not local is an
    error, and it must not depend on a chunk's shape. The result has the chunks of the first image.
    """
    return _map(work, images, funcname(work), wl.default_device())


def map_filter(
    function: Callable[..., wl.Tensor], image: Chunked, /, mask: Chunked = None, **options: Any
) -> da.Array:
    """One of warploom.ndimage. A mask is cut as the image is, and any other array goes to the workers whole."""
    options |= {name: np.array(it) for name, it in options.items() if hasattr(it, "__array__")}
    images = (image,) if mask is None else (image, mask)
    return _map(partial(_filter, function, options), images, function.__name__, wl.Device("cpu"))


def _filter(
    function: Callable[..., wl.Tensor], options: dict[str, Any], image: wl.Tensor, *mask: wl.Tensor
) -> wl.Tensor:
    return function(image, **options, **dict(zip(["mask"], mask, strict=False)))


def _map(
    work: Callable[..., wl.Tensor], images: tuple[Chunked, ...], name: str, stage: wl.Device
) -> da.Array:
    if not images:
        raise TypeError("map_local needs an image")
    arrays = [chunked(image) for image in images]
    shape = np.broadcast_shapes(*(array.shape for array in arrays))
    arrays = [da.broadcast_to(array, shape) for array in arrays]
    reaches, dtype = halo(
        work, [([max(size, 1) for size in shape], array.dtype) for array in arrays], stage
    )
    meta, chunks = np.empty((0,) * len(shape), dtype), arrays[0].chunks
    if 0 in shape:
        return da.empty(shape, dtype=dtype, chunks=chunks)  # type: ignore[no-any-return]

    cuts = [_Cut.of(*axis) for axis in zip(chunks, reaches, strict=True)]
    sizes = tuple(cut.chunks for cut in cuts)
    depth = {axis: cut.depth for axis, cut in enumerate(cuts)}
    boundary = {axis: "periodic" if cut.wraps else "none" for axis, cut in enumerate(cuts)}
    tiles = [
        overlap(array.rechunk(sizes), depth, boundary, allow_rechunk=False) for array in arrays
    ]
    result: da.Array = da.map_blocks(
        partial(_compute, work, cuts), *tiles, chunks=sizes, meta=meta, token=name
    )
    return result.rechunk(chunks)  # type: ignore[no-any-return]


def _compute(
    work: Callable[..., wl.Tensor],
    cuts: list[_Cut],
    *tiles: npt.NDArray[Any],
    block_id: tuple[int, ...] = (),
) -> npt.NDArray[Any]:
    turns = [cut.turn(place) for cut, place in zip(cuts, block_id, strict=True)]
    if any(turns):
        tiles = tuple(np.roll(tile, turns, range(len(turns))) for tile in tiles)
    # Stored whole first, so that it fuses as it would on the whole image.
    result = work(*(wl.tensor(tile, device=device()) for tile in tiles)).eval()
    if result.shape != tiles[0].shape:
        raise ValueError("the work depends on a chunk's shape")
    return result[
        tuple(cut.results(place) for cut, place in zip(cuts, block_id, strict=True))
    ].numpy()
