"""Drawn calls of warploom.ndimage give what those of scipy.ndimage give."""

import inspect

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import warploom as wl
from drawn import FLOATS, MODES, arrays, assert_close, shapes, values, wide
from filters import local_calls

images = shapes(1, 3, least=4, most=9)


@given(st.data())
def test_local_filters(device, data):
    name, image, options = data.draw(local_calls(images))
    got = getattr(wl.ndimage, name)(image, **options)
    assert got.device == device
    assert_close(
        got, getattr(ndimage, name)(image if name.startswith("binary") else wide(image), **options)
    )


@given(arrays(images, ["bool"]))
def test_labels_and_distances(device, image):
    (labels, count), (want, wanted_count) = wl.ndimage.label(image), ndimage.label(image)
    assert count == wanted_count
    assert_close(labels, want)
    if not image.all():
        assert_close(
            wl.ndimage.distance_transform_edt(image), ndimage.distance_transform_edt(image)
        )


@given(
    arrays(shapes(2, 2, least=5, most=9), FLOATS),
    st.sampled_from([1, 3]),
    st.sampled_from(["mirror", "grid-wrap"]),
)
def test_resampling(device, image, order, mode):
    matrix = np.array([[0.9, 0.2], [-0.1, 1.1]])
    for name, amount in (
        ("shift", np.array([0.3, -1.2])),
        ("zoom", 1.5),
        ("rotate", 20),
        ("affine_transform", matrix),
    ):
        got = getattr(wl.ndimage, name)(image, amount, order=order, mode=mode)
        assert_close(got, getattr(ndimage, name)(wide(image), amount, order=order, mode=mode))


@pytest.mark.parametrize("mode", MODES)
def test_a_filter_of_ones_own(mode):
    image = values((6, 7), "float32")
    got = wl.ndimage.generic_filter(image, "return values[0] - values[8];", 3, mode=mode)
    assert_close(got, ndimage.generic_filter(image, lambda it: it[0] - it[8], 3, mode=mode))


@pytest.mark.parametrize("name", wl.ndimage.__all__)
def test_a_positional_argument_and_a_default_mean_what_they_do_in_scipy(name):
    ours, theirs = (inspect.signature(getattr(it, name)).parameters for it in (wl.ndimage, ndimage))
    positional = [it.name for it in ours.values() if it.kind == it.POSITIONAL_OR_KEYWORD]
    assert positional == list(theirs)[: len(positional)]
    for shared in ours.keys() & theirs.keys():
        assert ours[shared].default == theirs[shared].default
