"""The image cases as CuPy, SciPy and OpenCV run them."""

from collections.abc import Iterator
from functools import partial

from peers import Function, Timing, Work


def gpu() -> Iterator[Timing]:
    import cupy
    from cupyx.scipy import ndimage
    from triton.testing import do_bench

    noise = partial(cupy.random.rand, dtype=cupy.float32)
    plane, volume, weights = noise(8192, 8192), noise(512, 512, 512), noise(7, 7)
    grey, odd = (plane * 255).astype(cupy.uint8), noise(8191, 8191)
    photo = (noise(4000, 6000, 3) * 255).astype(cupy.uint8)
    blobs = ndimage.gaussian_filter(plane, 4) > 0.5
    cases: dict[str, Function] = {
        "gaussian-2": lambda: ndimage.gaussian_filter(plane, 2),
        "gaussian-8": lambda: ndimage.gaussian_filter(plane, 8),
        "gaussian-3d": lambda: ndimage.gaussian_filter(volume, 2),
        "uniform-15": lambda: ndimage.uniform_filter(plane, 15),
        "sobel": lambda: ndimage.sobel(plane),
        "correlate-7": lambda: ndimage.correlate(plane, weights),
        "median-3": lambda: ndimage.median_filter(plane, 3),
        "median-5": lambda: ndimage.median_filter(plane, 5),
        "median-11-u8": lambda: ndimage.median_filter(grey, 11),
        "maximum-31": lambda: ndimage.maximum_filter(plane, 31),
        "rotate": lambda: ndimage.rotate(plane, 17, reshape=False, order=1),
        "label": lambda: ndimage.label(blobs),
        "distance": lambda: ndimage.distance_transform_edt(blobs, float64_distances=False),
        "maximum-101": lambda: ndimage.maximum_filter(plane, 101),
        "maximum-1001": lambda: ndimage.maximum_filter(plane, 1001),
        "median-11": lambda: ndimage.median_filter(plane, 11),
        "gaussian-2-rgb": lambda: ndimage.gaussian_filter(photo, (2, 2, 0), output=cupy.float32),
        "gaussian-2-odd": lambda: ndimage.gaussian_filter(odd, 2),
        "rotate-cubic": lambda: ndimage.rotate(plane, 17, reshape=False),
    }
    for name, run in cases.items():
        yield f"image/{name}", "CuPy", do_bench(run, warmup=500, rep=100, return_mode="median")


def cpu() -> list[Work]:
    import cv2
    import numpy
    from scipy import ndimage

    plane = numpy.random.default_rng(0).random((2048, 2048), dtype=numpy.float32)
    return [
        ("gaussian-2", "SciPy", lambda: ndimage.gaussian_filter(plane, 2)),
        ("gaussian-2", "OpenCV", lambda: cv2.GaussianBlur(plane, (17, 17), 2)),
        ("median-5", "SciPy", lambda: ndimage.median_filter(plane, 5)),
        ("median-5", "OpenCV", lambda: cv2.medianBlur(plane, 5)),
    ]
