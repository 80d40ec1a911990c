"""Exchange without a copy, on the CPU."""

import gc
import weakref

import numpy as np
import pytest

import warploom as wl
from drawn import FLOATS, INTEGERS, values


def address(array):
    return array.__array_interface__["data"][0]


class Legacy:
    """A library that knows only DLPack before version 1."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("dtype", ["bool", "float16", *INTEGERS, *FLOATS])
@pytest.mark.parametrize("wrap", [lambda it: it, Legacy])
def test_a_view_goes_there_and_back_without_a_copy(dtype, wrap):
    array = values((5, 6), dtype)[1:, ::2].T
    back = np.from_dlpack(wrap(wl.from_dlpack(wrap(array))))
    assert (address(back), back.strides) == (address(array), array.strides)
    np.testing.assert_array_equal(back, array, strict=True)


@pytest.mark.parametrize("dtype", [wl.bfloat16, wl.float8_e4m3fn, wl.float8_e5m2])
def test_dtypes_that_numpy_lacks_pass_too(dtype):
    back = wl.from_dlpack(wl.tensor([1.5, -2], dtype))
    assert back.dtype == dtype and back.tolist() == [1.5, -2]


def test_an_op_on_a_borrowed_array_sees_the_values_of_its_call(device):
    array = np.ones(4, "f4")
    results = [
        wl.sqrt(array),
        wl.mean_squared_error(array, np.zeros(4, "f4")),
        wl.ones(4) * array,
        wl.tensor(array),
    ]
    array[:] = 9
    assert all((np.asarray(it) == 1).all() for it in results)


def test_a_borrowed_tensor_follows_its_owner_and_never_writes_to_it():
    array = np.ones(4, "f4")
    tensor = wl.from_dlpack(array)
    before = tensor + 1
    array[:] = 5
    assert tensor.is_shared and (before.tolist(), (tensor + 1).tolist()) == ([2] * 4, [6] * 4)
    tensor[0] = 0
    assert not tensor.is_shared and array[0] == 5


def test_a_call_on_an_array_copies_nothing_and_fuses(cpu):
    image = values((64, 64), "uint16")
    launches, allocations = cpu.kernel_stats()["launches"], cpu.memory_stats()["allocations"]
    wl.ndimage.gaussian_filter(image, 1)
    assert cpu.kernel_stats()["launches"] == launches + 1
    assert cpu.memory_stats()["allocations"] - allocations <= 2, "the result, and the weights"


def test_a_borrowed_array_lives_as_long_as_its_tensor():
    array = np.arange(4.0)
    owner, view = weakref.ref(array), wl.from_dlpack(array)[1:]
    del array
    gc.collect()
    assert owner() is not None and view.tolist() == [1, 2, 3]
    del view
    assert owner() is None


def test_an_exported_buffer_is_not_moved_updated_or_reused():
    device = wl.Device("cpu", pooling=True)
    tensors = [wl.full(1 << 16, it, device=device).eval() for it in range(64)]
    kept, last = tensors[40], np.from_dlpack(tensors[-1])
    array = np.from_dlpack(kept)
    del tensors
    device.defragment()
    assert address(np.from_dlpack(kept)) == address(array)
    kept[:] = -1
    del kept
    assert all(wl.ones(1 << 16, device=device).eval().size for _ in range(64))
    assert (array == 40).all() and (last == 63).all()
    del array, last
    assert device.memory_stats()["in_use"] == 0


def test_a_write_through_an_export_changes_no_earlier_result():
    x = wl.ones(4)
    earlier = (x + 1) * 2
    array = np.from_dlpack(x)
    later = x + 1
    array[:] = 7
    assert (earlier.tolist(), later.tolist(), x.tolist()) == ([4] * 4, [2] * 4, [7] * 4)
    del array
    assert not x.is_shared


def test_read_only_memory_stays_so():
    array = np.frombuffer(bytes(8), "f4")
    tensor = wl.from_dlpack(array)
    assert not np.from_dlpack(tensor).flags.writeable
    assert address(np.from_dlpack(Legacy(tensor))) != address(array)
    with pytest.raises(BufferError):
        tensor.__dlpack__(copy=False)


def test_the_copy_argument():
    x = wl.arange(4.0)
    assert (
        address(np.from_dlpack(x, copy=True))
        != address(np.from_dlpack(x))
        == address(np.asarray(x, copy=False))
    )
    assert np.from_dlpack(x[::-1]).strides == (4,) and np.from_dlpack(
        x[::-1], copy=False
    ).strides == (-4,)
    assert np.from_dlpack(x[:0]).shape == wl.from_dlpack(np.zeros(0)).shape == (0,)


def test_a_capsule_that_nobody_takes_is_freed():
    x = wl.ones(4)
    for version in None, (1, 0):
        capsule = x.__dlpack__(max_version=version)
        assert x.is_shared
        del capsule
        assert not x.is_shared


def test_a_gpus_tensor_reaches_the_host_only_as_a_copy(gpu):
    x = wl.arange(3, device=gpu)
    assert np.from_dlpack(x, device="cpu").tolist() == [0, 1, 2]
    for call in (
        lambda: np.from_dlpack(x, device="cpu", copy=False),
        lambda: wl.from_dlpack(np.ones(1), device=gpu),
    ):
        with pytest.raises(BufferError):
            call()
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(x, copy=False)


def test_an_op_that_changes_nothing_still_gives_memory_of_its_own():
    x = wl.from_dlpack(np.ones((3, 3), "f4"))
    filters = wl.ndimage
    results = (
        filters.gaussian_filter(x, 0),
        filters.median_filter(x, 1),
        filters.rotate(x, 0),
        x.clip(),
        +x,
    )
    assert not any(it.is_shared for it in results) and x.T.is_shared
    x = wl.ones(2)
    np.from_dlpack(wl.tensor(x))[0] = 7
    assert x.tolist() == [1, 1]
