"""Mistakes raise Python's usual exceptions, and never a panic."""

import inspect

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import warploom as wl

LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    "dtype", ["uint64", "complex64", "longdouble", "object", "U3", "datetime64[s]", "i4,i4"]
)
def test_an_unsupported_dtype_is_a_type_error(dtype):
    array = np.zeros(2, dtype)
    calls = (
        wl.tensor,
        wl.from_dlpack,
        wl.sum,
        lambda it: wl.ones(2) + it,
        lambda it: wl.ones(2, it.dtype),
    )
    for call in calls:
        with pytest.raises(TypeError, match="dtype"):
            call(array)


@pytest.mark.parametrize(
    "call, kind, words",
    [
        (lambda x: x + wl.ones(4), ValueError, "do not broadcast"),
        (lambda x: x.sum(axis=2), ValueError, "axis 2 is out of range"),
        (lambda x: x.sum(axis=1.5), TypeError, "expected an integer, not 1.5"),
        (lambda x: x.sum(axes=1), TypeError, "unexpected keyword"),
        (lambda x: wl.sum({1}), TypeError, "x cannot be or hold <class 'set'>"),
        (lambda x: wl.sum(np.ma.masked_all(2)), TypeError, "mask"),
        (lambda x: x + "text", TypeError, "unsupported operand"),
        (lambda x: x & x, TypeError, "not defined for float32"),
        (lambda x: wl.gelu(x, "sigmoid"), ValueError, "'none' or 'tanh'"),
        (lambda x: wl.zeros(-1), ValueError, "not negative"),
        (lambda x: wl.zeros((1 << 40, 1 << 40)), MemoryError, "larger than any memory"),
        (lambda x: wl.tensor([[1], [1, 2]]), ValueError, "differ in length"),
        (lambda x: wl.tensor(LOOP), ValueError, "nested"),
        (lambda x: wl.ndimage.sobel(x, mode="edge"), ValueError, "edge"),
        (lambda x: x[2], IndexError, "out of range"),
        (lambda x: x[1.0], IndexError, "integers"),
        (lambda x: x[True], IndexError, "integers"),
        (lambda x: x[x > 0], IndexError, "use where"),
        (lambda x: x[[0], [0]], IndexError, "at most one array"),
        (lambda x: x[[5]].eval(), IndexError, "out of range"),
        (lambda x: x.__setitem__([0], 1), IndexError, "assign_at"),
        (lambda x: bool(x), ValueError, "one element"),
        (lambda x: list(x.sum()), TypeError, "no axes"),
        (lambda x: wl.Device("tpu"), ValueError, "unknown device"),
        (lambda x: wl.Device("cpu:3"), RuntimeError, "no such device"),
        (lambda x: wl.Device("cpu", limit=1), TypeError, "'limit'"),
        (lambda x: wl.Device("cpu", tuning=False), TypeError, "bool"),
        (lambda x: wl.Device("cpu", dtypes=["float32", "real"]), TypeError, "real"),
        (
            lambda x: wl.Kernel("@compute @workgroup_size(1) fn f() {}", tolerance=0.1),
            ValueError,
            "a tolerance needs a space",
        ),
        (lambda x: wl.Device("cpu", placement="worst"), ValueError, "best_fit"),
        (lambda x: wl.ones(1, device=0), TypeError, "a Device or its name"),
    ],
)
def test_a_mistake_has_its_usual_exception(call, kind, words):
    with pytest.raises(kind) as caught:
        call(wl.ones((2, 3)))
    assert words in str(caught.value) and ".rs:" not in str(caught.value)


def test_what_a_device_cannot_do_is_unsupported(gpu):
    source = "var<storage, read_write> x: array<f32>; @compute @workgroup_size(128, 128) fn main() { x[0] = 1; }"
    with pytest.raises(wl.UnsupportedError) as caught:
        wl.Kernel(source)(1, x=wl.ones(1, device=gpu))
    assert isinstance(caught.value, TypeError) and isinstance(caught.value, NotImplementedError)


ODD_ARRAYS = [
    np.ones(shape, dtype)
    for shape in [(), (0,), (1,), (4,), (0, 3), (4, 4), (2, 0, 2), (1, 2, 4, 4), (1,) * 6]
    for dtype in ["float32", "int64", "bool"]
]
ODD_VALUES = [None, True, 0, 1, 2, -1, -7, 2**63 - 1, -(2**63), 0.5, -0.5, 1e300, np.nan, np.inf]
ODD_VALUES += [
    "",
    "wrap",
    "omit",
    "int8",
    "same",
    (),
    (0,),
    (1, 0),
    (2, 2),
    (-1, -1),
    (2**62, 2**62),
    [[]],
    [None],
]
FUNCTIONS = [getattr(wl, it) for it in wl._functions.__all__] + [
    getattr(wl.ndimage, it) for it in wl.ndimage.__all__
]


@settings(max_examples=40 * settings().max_examples)
@given(st.data(), st.sampled_from(FUNCTIONS))
def test_no_call_panics(data, function):
    odd, arguments = st.sampled_from(ODD_VALUES), {}
    for parameter in inspect.signature(function).parameters.values():
        is_wanted = parameter.default is parameter.empty or data.draw(st.integers(0, 3)) == 0
        if is_wanted and parameter.name != "device" and parameter.kind != parameter.VAR_POSITIONAL:
            usual = st.sampled_from(ODD_ARRAYS) if "Array" in parameter.annotation else odd
            arguments[parameter.name] = data.draw(usual if data.draw(st.integers(0, 7)) else odd)
    # That would be a long wait, and no fault.
    arguments.pop("iterations", None)
    try:
        results = function(**arguments)
        for result in results if isinstance(results, tuple) else [results]:
            assert (
                not isinstance(result, wl.Tensor) or result.size > 10_000 or result.eval() is result
            )
    except (TypeError, ValueError, IndexError, MemoryError) as error:
        assert str(error)
