"""Filters and correlations of Dask arrays, in which each worker computes its chunks on a device of its own.

    with warploom.dask.connect():
        warploom.dask.gaussian_filter(dask.array.from_zarr("raw.zarr"), 2).to_zarr("smooth.zarr")

Dask does all of the scheduling, and chunks are NumPy's arrays. It needs the `dask` extra.
"""

from warploom.dask._correlation import corrcoef as corrcoef
from warploom.dask._correlation import pearsonr as pearsonr
from warploom.dask._filters import *  # noqa: F403
from warploom.dask._halos import map_local as map_local
from warploom.dask._workers import connect as connect
from warploom.dask._workers import device as device
