"""The rate of each stage of examples/python/filter_volume.py on one thread, and of a local cluster as a whole.

Usage: python cluster_stages.py FOLDER WORKERS. It writes up to 4 GiB there, and needs warploom[dask] and zarr.
"""

import runpy
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import zarr

import warploom as wl
import warploom.dask

EXAMPLE = Path(__file__).parents[1] / "examples" / "python" / "filter_volume.py"
SIDE, CHUNK = 1024, 256


def report(stage: str, size: int, run: Callable[[], Any], repeats: int = 5) -> None:
    """The median, in megabytes of the volume a second."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    print(f"| {stage} | {size / 1e6 / statistics.median(times):.0f} |")


def main(folder: Path, workers: int) -> None:
    example, device = runpy.run_path(str(EXAMPLE)), wl.default_device()
    raw, clean = str(folder / "raw.zarr"), str(folder / "clean.zarr")
    print(f"| On {device.info['name']} | MB/s |\n|---|--:|")
    with warploom.dask.connect(n_workers=workers, threads_per_worker=1, memory_limit="2GB"):
        example["make_up"](raw, SIDE, CHUNK)
        report(f"{workers} workers", 2 * SIDE**3, lambda: example["filter_volume"](raw, clean), 1)

    part, source, destination = (slice(CHUNK),) * 3, zarr.open_array(raw), zarr.open_array(clean)
    chunk = np.asarray(source[part])
    tensor = wl.tensor(chunk)
    result = example["clean"](tensor).eval()
    values = np.asarray(result)
    stages: dict[str, Callable[[], Any]] = {
        "Read and decompress": lambda: source[part],
        "Upload": lambda: wl.tensor(chunk).device.synchronize(),
        "Kernels": lambda: example["clean"](tensor).eval().device.synchronize(),
        "Download": lambda: np.asarray(result),
        "Compress and write": lambda: destination.__setitem__(part, values),
    }
    for stage, run in stages.items():
        report(stage, chunk.nbytes, run)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
