"""Chunked results equal those of one machine. test_cluster.py has the same on real workers."""

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import warploom as wl
import warploom.dask as wd
from drawn import MODES, arrays, assert_close, shapes, values, wide
from filters import local_calls

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@st.composite
def cut(draw, array):
    """In uneven chunks, which may be thinner than a halo."""

    def chunks(size):
        ends = sorted(draw(st.sets(st.integers(1, size), max_size=3)) | {size})
        return tuple(int(it) for it in np.diff([0, *ends]))

    return da.from_array(array, tuple(chunks(size) for size in array.shape))


@settings(max_examples=3 * settings().max_examples)
@given(st.data())
def test_a_filter_has_the_same_bits_in_chunks(data):
    name, image, options = data.draw(local_calls(shapes(1, 3, most=14)))
    chunked = data.draw(cut(image))
    got = getattr(wd, name)(chunked, **options)
    want = np.asarray(getattr(wl.ndimage, name)(image, **options))
    assert (got.chunks, got.dtype) == (chunked.chunks, want.dtype)
    np.testing.assert_array_equal(got.compute(), want, strict=True)


@pytest.mark.parametrize("first", MODES)
def test_a_chain_mixes_modes_and_images(device, first):
    def work(image, dark):
        smooth = wl.ndimage.gaussian_filter(image - dark, 1, mode=first)
        return wl.ndimage.maximum_filter(smooth, 3, mode="wrap") * 2

    image, dark = values((30, 22), "uint16"), values((22,), "float32")
    got = wd.map_local(work, da.from_array(image, (10, 8)), dark)
    np.testing.assert_array_equal(
        got.compute(), np.asarray(work(wl.tensor(image), wl.tensor(dark)))
    )


def test_a_filter_of_ones_own_and_a_mask_in_other_chunks():
    image, body = values((9, 8), "float32"), "return values[0] - values[8];"
    got = wd.generic_filter(da.from_array(image, 4), body, 3).compute()
    assert_close(got, wl.ndimage.generic_filter(image, body, 3))
    got = wd.binary_dilation(
        da.from_array(image > 1, 4), mask=da.from_array(image > 0, 3)
    ).compute()
    assert_close(got, wl.ndimage.binary_dilation(image > 1, mask=image > 0))


def test_the_halo_is_what_the_parameters_ask_for():
    def halo(work):
        return wl._native.halo(work, [((10**5, 10**5, 10**3), "uint8")], "cpu")[0]

    assert halo(lambda x: wl.ndimage.gaussian_filter(x, (2, 1), axes=(0, 2), mode=["wrap", "mirror"])) == [
        (8, True), (0, False), (4, False),
    ]  # fmt: skip
    assert halo(lambda x: wl.ndimage.binary_opening(x, iterations=3)) == [(6, False)] * 3
    assert halo(lambda x: wl.ndimage.median_filter(x, 5, origin=1, axes=(1,)))[:2] == [
        (0, False),
        (3, False),
    ]


def test_only_neighbouring_chunks_are_read():
    read = set()

    def chunk(block_id):
        read.add(block_id)
        return np.ones((10, 10), "f4")

    image = da.map_blocks(chunk, chunks=((10,) * 5, (10,) * 5), meta=np.empty((0, 0), "f4"))
    assert wd.uniform_filter(image, 3, axes=(0,)).blocks[2, 2].compute() == pytest.approx(1)
    assert read == {(1, 2), (2, 2), (3, 2)}


def test_mistakes_show_at_the_call():
    image = da.ones((8, 8), chunks=4)
    for work in (
        lambda x: x - x.mean(),
        lambda x: wl.ndimage.label(x)[0],
        lambda x: wl.ndimage.binary_dilation(x, iterations=0),
    ):
        with pytest.raises(wl.UnsupportedError):
            wd.map_local(work, image)
    with pytest.raises(ValueError, match="keep the axes"):
        wd.map_local(lambda x: x.T, image)
    with pytest.raises(ValueError, match="sigma"):
        wd.gaussian_filter(image, (1, 2, 3))
    with pytest.raises(TypeError, match="complex"):
        wd.sobel(image.astype("complex64"))
    with pytest.raises(ValueError, match="unknown sizes"):
        wd.sobel(image[image > 0])
    with pytest.raises(ValueError, match="differ"):
        wd.pearsonr(image, image[:1])
    with pytest.raises(ValueError, match="observations"):
        wd.corrcoef(image, image[:, 1:])
    assert wd.sobel(image[:0]).compute().shape == (0, 8)


@given(st.data(), shapes(1, 3, least=3, most=12), st.booleans())
def test_pearsonr(data, shape, keepdims):
    x, y = (data.draw(arrays(shape, ["float32", "float64", "uint8"])) for _ in range(2))
    axis = data.draw(st.sampled_from([0, -1, None, tuple(range(len(shape)))[-2:]]))
    got, want = (
        wd.pearsonr(data.draw(cut(x)), data.draw(cut(y)), axis, keepdims),
        wl.pearsonr(x, y, axis, keepdims),
    )
    assert got.dtype == want.dtype and got.shape == want.shape
    assert_close(got.compute(), wl.pearsonr(wide(x), wide(y), axis, keepdims))


@given(
    st.data(),
    arrays(shapes(2, 2, least=3, most=12), ["float32", "float64", "int16"]),
    st.booleans(),
)
def test_corrcoef(data, x, rowvar):
    assert_close(
        wd.corrcoef(data.draw(cut(x)), rowvar=rowvar).compute(), np.corrcoef(wide(x), rowvar=rowvar)
    )
    assert_close(
        wd.corrcoef(data.draw(cut(x[0])), x[1]).compute(), np.corrcoef(wide(x[0]), wide(x[1]))
    )


@pytest.mark.parametrize(
    "dtype, scale, offset",
    [
        ("float32", 1, 1e6),
        ("float32", 1e30, 0),
        ("float32", 1e-30, 0),
        ("float64", 1e200, 0),
        ("float64", 1, 1e4),
        ("int32", 1e3, 2e9),
    ],
)
def test_correlations_survive_offsets_and_scales(device, dtype, scale, offset):
    trend = np.linspace(-2, 2, 500)[:, None] * [1, -1, 0]
    table = ((values((500, 3), "float64") + trend) * scale + offset).astype(dtype)
    exact, chunked = (wide(table) - offset) / scale, da.from_array(table, (64, 3))
    assert_close(wd.corrcoef(chunked, rowvar=False).compute(), np.corrcoef(exact, rowvar=False))
    assert_close(
        wd.pearsonr(chunked, chunked[:, :1]).compute(),
        stats.pearsonr(exact, exact[:, :1]).statistic,
    )


def test_constants_nans_and_empty_chunks():
    table = values((12, 4), "float32")
    table[:, 0], table[:6, 1], table[3, 2] = 0.1, 5, np.nan
    got = wd.corrcoef(da.from_array(table, ((6, 0, 1, 5), 4)), rowvar=False).compute()
    assert np.isnan(got[[0, 2]]).all()
    assert_close(got, wl.corrcoef(table, rowvar=False))
    assert_close(
        wd.sobel(da.from_array(table, ((6, 0, 1, 5), 4))).compute(), wl.ndimage.sobel(table)
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_timestamps_and_the_ends_of_a_dtype(dtype):
    rising = da.arange(100, chunks=10, dtype=dtype)
    stamps = da.arange(100, chunks=10) + 1_700_000_000_000_000_000
    ends = da.from_array(np.float32([3e38, -3e38, 1, 2, 3e38, 3e38]), 3)
    assert_close(wd.pearsonr(stamps, rising).compute(), 1.0)
    assert_close(wd.pearsonr(ends, ends.astype(dtype)).compute(), 1.0)


def test_work_may_make_and_capture_tensors(device):
    image, scale = values((8, 8), "float32"), wl.tensor(2.0)

    def work(x):
        return wl.ndimage.correlate(x, wl.ones((3, 3))) * scale - wl.sqrt(np.float32([2]))

    np.testing.assert_array_equal(
        wd.map_local(work, da.from_array(image, 4)).compute(), work(wl.tensor(image))
    )


def test_weights_are_those_of_the_call():
    weights = np.ones(3)
    sums = wd.correlate(da.ones(6, chunks=3), weights)
    weights[:] = 0
    assert (sums.compute() == 3).all()
