"""Filters a Zarr volume that is larger than a worker's memory, on a Dask cluster.

If the input does not exist, it makes one up: 2 GiB, against a limit of 1 GB for each worker.
"""

import argparse
import time
from pathlib import Path

import dask.array as da

import warploom as wl
import warploom.dask


def clean(volume: wl.Tensor) -> wl.Tensor:
    """It is written as if the volume were whole. The halo, 1 + 6 voxels, is worked out from it."""
    despeckled = wl.ndimage.median_filter(volume, 3, axes=(1, 2))
    return wl.ndimage.gaussian_filter(despeckled, 1.5).round().astype(volume.dtype)


def filter_volume(source: str, destination: str) -> None:
    warploom.dask.map_local(clean, da.from_zarr(source)).to_zarr(destination)


def make_up(path: str, side: int, chunk: int) -> None:
    da.random.default_rng(1).integers(0, 4096, (side,) * 3, "uint16", chunks=chunk).to_zarr(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("destination")
    parser.add_argument("--scheduler", help="its address; without one, a local cluster starts")
    parser.add_argument("--workers", type=int, default=2, help="of a local cluster")
    parser.add_argument("--memory-limit", default="1GB", help="of each of those")
    arguments = parser.parse_args()

    local = {
        "n_workers": arguments.workers,
        "threads_per_worker": 1,
        "memory_limit": arguments.memory_limit,
    }
    with warploom.dask.connect(
        arguments.scheduler, **({} if arguments.scheduler else local)
    ) as client:
        print("devices:", *client.run(lambda: wl.default_device().id).values())
        if not Path(arguments.source).exists():
            make_up(arguments.source, side=1024, chunk=128)
        start = time.perf_counter()
        filter_volume(arguments.source, arguments.destination)
        seconds, size = time.perf_counter() - start, da.from_zarr(arguments.source).nbytes
        print(f"{size / 1e9:.1f} GB in {seconds:.1f} s, {size / 1e6 / seconds:.0f} MB/s")


# Workers are spawned, and import this file.
if __name__ == "__main__":
    main()
