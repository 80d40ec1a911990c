"""Arrays as users have them, for the differential tests."""

import numpy as np
from hypothesis import strategies as st

FLOATS = ["float32", "float64"]
INTEGERS = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "int64"]
MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]


def read_only(array):
    array.flags.writeable = False
    return array


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def field(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


# Each gives the same values in another way.
LAYOUTS = {
    "packed": lambda a: a,
    "fortran": lambda a: a.copy(order="F"),
    "negative": lambda a: np.flip(np.flip(a).copy()) if a.ndim else a,
    "gaps": lambda a: np.stack([a, np.ones_like(a)], -1)[..., 0],
    "swapped": lambda a: a.astype(a.dtype.newbyteorder("S")),
    "read-only": read_only,
    "unaligned": unaligned,
    "field": field,
}


def values(shape, dtype, seed=0):
    random = np.random.default_rng(seed)
    if dtype == "bool":
        return np.asarray(random.random(shape) < 0.6)
    if dtype in INTEGERS:
        return np.asarray(random.integers(0 if dtype[0] == "u" else -100, 100, shape), dtype)
    return np.asarray(random.standard_normal(shape), dtype)


def shapes(least_axes=1, most_axes=3, least=1, most=7):
    return st.lists(st.integers(least, most), min_size=least_axes, max_size=most_axes).map(tuple)


@st.composite
def arrays(draw, shape=None, dtypes=FLOATS):
    shape = draw(shapes()) if shape is None else shape if isinstance(shape, tuple) else draw(shape)
    array = values(shape, draw(st.sampled_from(dtypes)), draw(st.integers(0, 2**16)))
    return LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](array)


def axes_of(array):
    return st.integers(-array.ndim, array.ndim - 1)


def assert_close(got, want):
    """To a few roundings of the result's own dtype, and exactly for integers."""
    got, want = np.asarray(got), np.asarray(want)
    assert got.shape == want.shape
    if got.dtype.kind != "f":
        return np.testing.assert_array_equal(got, want)
    tolerance = {4: 2e-5, 8: 1e-11}[got.dtype.itemsize]
    scale = np.abs(want[np.isfinite(want)]).max(initial=1)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance * scale)


def wide(array):
    return array.astype(np.float64)
