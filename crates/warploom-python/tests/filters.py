"""Drawn calls of the local filters."""

import numpy as np
from hypothesis import strategies as st

from drawn import FLOATS, MODES, arrays, values

WINDOWED = "median_filter minimum_filter maximum_filter grey_erosion grey_dilation percentile_filter uniform_filter".split()
GAUSSIAN = "gaussian_filter gaussian_laplace gaussian_gradient_magnitude".split()
WEIGHTED = "correlate convolve correlate1d".split()
DERIVATIVES = "sobel prewitt laplace".split()
BINARY = "binary_erosion binary_dilation binary_opening binary_closing".split()


@st.composite
def local_calls(draw, shapes):
    """A name, an image and options. An option for each axis is a tuple, a list or an array."""
    name, shape = (
        draw(st.sampled_from(WINDOWED + GAUSSIAN + WEIGHTED + DERIVATIVES + BINARY)),
        draw(shapes),
    )

    def each(strategy):
        return draw(st.sampled_from([tuple, list, np.array]))([draw(strategy) for _ in shape])

    if name in BINARY:
        options = {"iterations": draw(st.integers(1, 3)), "border_value": draw(st.integers(0, 1))}
        if draw(st.booleans()):
            options["mask"] = draw(arrays(shape, ["bool"]))
        return name, draw(arrays(shape, ["bool"])), options

    options = {"mode": draw(st.sampled_from(MODES)), "cval": draw(st.sampled_from([0.0, 2.0]))}
    sizes = each(st.integers(1, 4))
    origin = tuple(
        draw(st.integers(-((size - 1) // 2), (size - 1) // 2)) for size in map(int, sizes)
    )
    if name in WINDOWED:
        options |= {"size": sizes, "origin": origin} | (
            {"percentile": 30} if name == "percentile_filter" else {}
        )
    elif name in GAUSSIAN:
        options["sigma"] = each(st.sampled_from([0.5, 0.8]))
    elif name == "correlate1d":
        options |= {
            "weights": values(sizes[0], "float64"),
            "axis": draw(st.integers(0, len(shape) - 1)),
        }
    elif name in WEIGHTED:
        options |= {"weights": values(tuple(sizes), "float64"), "origin": origin}
    if name in GAUSSIAN + DERIVATIVES + ["uniform_filter"] and draw(st.booleans()):
        options["mode"] = [draw(st.sampled_from(MODES)) for _ in shape]
    return name, draw(arrays(shape, FLOATS + ["uint8"])), options
