"""Drawn calls give what NumPy and SciPy give, in whatever way the arrays lie."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from scipy import special, stats
from scipy.spatial import distance

import warploom as wl
from drawn import FLOATS, INTEGERS, arrays, assert_close, axes_of, shapes, values, wide

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

UNARY = {
    name: getattr(np, name)
    for name in "abs sign sqrt exp expm1 log log1p log2 sin cos tanh floor ceil round isnan isfinite".split()
} | {"erf": special.erf, "sigmoid": special.expit, "relu": lambda x: np.maximum(x, 0)}


@given(st.sampled_from(list(UNARY)), arrays(shapes(0, 3, least=0)))
def test_functions_of_one_array(device, name, x):
    assert_close(getattr(wl, name)(x), UNARY[name](wide(x)))
    assert_close(getattr(wl.tensor(x), name)(), UNARY[name](wide(x)))


@given(st.data(), st.sampled_from("add sub mul truediv lt le gt ge eq ne".split()))
def test_operators_broadcast_with_an_array_on_either_side(device, data, name):
    both = data.draw(npst.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0))
    a, b = (data.draw(arrays(shape, ["float32"])) for shape in both.input_shapes)
    apply = getattr(operator, name)
    for got in apply(wl.tensor(a), b), apply(a, wl.tensor(b)):
        assert isinstance(got, wl.Tensor) and got.device == device
        assert_close(got, apply(wide(a), wide(b)))


@given(
    arrays(dtypes=INTEGERS),
    st.sampled_from("add sub mul floordiv mod and_ or_ xor".split()),
    st.integers(1, 9),
)
def test_integers_wrap_and_floor_with_a_number_on_either_side(device, x, name, number):
    apply = getattr(operator, name)
    for got, want in (
        (apply(wl.tensor(x), number), apply(x, number)),
        (apply(number, wl.tensor(x)), apply(number, x)),
    ):
        assert got.dtype == want.dtype
        assert_close(got, want)


@given(
    st.data(),
    arrays(dtypes=FLOATS + ["int16"]),
    st.sampled_from("sum mean min max var std median".split()),
    st.booleans(),
)
def test_reductions(device, data, x, name, keepdims):
    axis = data.draw(st.none() | axes_of(x) | npst.valid_tuple_axes(x.ndim, min_size=1))
    want = getattr(np, name)(wide(x), axis=axis, keepdims=keepdims)
    assert_close(getattr(wl, name)(x, axis=axis, keepdims=keepdims), want)


ALONG = {
    "argmin": np.argmin,
    "argmax": np.argmax,
    "cumsum": np.cumsum,
    "sort": np.sort,
    "flip": np.flip,
    "argsort": lambda x, axis: np.argsort(x, axis, stable=True),
    "softmax": special.softmax,
    "log_softmax": special.log_softmax,
    "rankdata": stats.rankdata,
}


@given(st.data(), arrays(dtypes=FLOATS + ["int8"]), st.sampled_from(list(ALONG)))
def test_functions_along_an_axis(device, data, x, name):
    axis = data.draw(axes_of(x))
    assert_close(getattr(wl, name)(x, axis=axis), ALONG[name](wide(x), axis=axis))


@given(st.data(), shapes(0, 4, least=0))
def test_basic_indices(device, data, shape):
    x, key = (
        data.draw(arrays(shape, ["int32"])),
        data.draw(npst.basic_indices(shape, allow_newaxis=True)),
    )
    tensor, want = wl.tensor(x), x.copy()
    assert_close(tensor[key], x[key])
    tensor[key] = want[key] = values(np.shape(x[key]), "int32", seed=1)
    assert_close(tensor, want)


@given(st.data(), shapes(1, 4, most=4))
def test_one_array_in_an_index(data, shape):
    key = [data.draw(st.integers(-size, size - 1) | st.slices(size)) for size in shape]
    axis = data.draw(st.integers(0, len(shape) - 1))
    key[axis] = data.draw(
        npst.arrays(
            "int16", shapes(1, 2, most=3), elements=st.integers(-shape[axis], shape[axis] - 1)
        )
    )
    for extra in data.draw(st.sets(st.sampled_from([None, ...]))):
        key.insert(data.draw(st.integers(0, len(key))), extra)
    x = values(shape, "float32")
    assert_close(wl.tensor(x)[tuple(key)], x[tuple(key)])


@given(st.data(), shapes(3, 3), st.sampled_from([(), (2,)]))
def test_products(device, data, sizes, batch):
    m, k, n = sizes
    a, b = data.draw(arrays((*batch, m, k))), data.draw(arrays((k, n)))
    assert_close(wl.tensor(a) @ b, wide(a) @ wide(b))
    assert_close(wl.linear(a, b.T, bias=b[0]), wide(a) @ wide(b) + b[0])


@given(arrays(shapes(2, 2, least=3, most=12)), st.booleans())
def test_statistics(device, x, rowvar):
    assert_close(wl.corrcoef(x, rowvar=rowvar), np.corrcoef(wide(x), rowvar=rowvar))
    assert_close(wl.cov([x[0], x[1]]), np.cov([wide(x[0]), wide(x[1])]))
    assert_close(wl.pearsonr(x, x[::-1]), stats.pearsonr(wide(x), wide(x[::-1])).statistic)
    assert_close(
        wl.quantile(x, np.array([0.1, 0.5]), axis=0), np.quantile(wide(x), [0.1, 0.5], axis=0)
    )
    assert_close(wl.cdist(x, x[:2], "cityblock"), distance.cdist(x, x[:2], "cityblock"))
    for got, want in zip(wl.histogram(x, 4, (-2, 2)), np.histogram(x, 4, (-2, 2)), strict=True):
        assert_close(got, want)


def test_views_that_repeat_or_overlap_are_read_as_they_lie(device):
    x = values((12,), "float32")
    for view in np.broadcast_to(x, (3, 12)), np.lib.stride_tricks.sliding_window_view(x, 4):
        assert_close(wl.sum(view, axis=1), wide(view).sum(1))
        assert_close(wl.matmul(view, view.T), wide(view) @ wide(view).T)
        assert_close(wl.reshape(view, -1), view.reshape(-1))
