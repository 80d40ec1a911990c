"""Tensors among Python's and NumPy's objects."""

import copy
import pickle

import numpy as np
import pytest

import warploom as wl
from drawn import FLOATS, INTEGERS, LAYOUTS, values


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_dtype_comes_back_as_it_went(device, layout):
    for dtype in ["bool", "float16", *INTEGERS, *FLOATS]:
        array = values((3, 5), dtype)
        tensor = wl.tensor(LAYOUTS[layout](array.copy()))
        assert (tensor.shape, tensor.ndim, tensor.size, tensor.device) == ((3, 5), 2, 15, device)
        assert (
            tensor.dtype == dtype
            and tensor.dtype == array.dtype
            and tensor.dtype == array.dtype.type
        )
        np.testing.assert_array_equal(np.asarray(tensor), array, strict=True)


def test_numbers_and_sequences_take_pytorchs_dtypes():
    assert [wl.tensor(it).dtype for it in (1.5, [1, 2], [True], range(3))] == [
        "float32",
        "int64",
        "bool",
        "int64",
    ]
    made = (
        wl.arange(2),
        wl.arange(2.0),
        wl.full(1, True),
        wl.zeros(1, None),
        wl.zeros(1, "i8"),
        wl.ones(1, "f2"),
    )
    assert [it.dtype for it in made] == ["int64", "float32", "bool", "float32", "int64", "float16"]
    assert [it.itemsize for it in (wl.bfloat16, wl.int32)] == [2, 4]
    assert wl.tensor([0.1], dtype=float).item() == 0.1
    assert wl.tensor([np.arange(2), wl.ones(2, wl.int64)]).tolist() == [[0, 1], [1, 1]]
    assert (wl.ones(1, np.uint8) + np.int64(2)).dtype == np.uint8
    assert (wl.ones(1) * 10**30).item() == pytest.approx(1e30)


def test_a_tensor_and_its_array_are_apart(device):
    array = np.zeros(3, np.float32)
    tensor = wl.tensor(array)
    array[0] = 1
    read = np.asarray(tensor)
    read[1] = 2
    assert tensor.tolist() == [0, 0, 0] and not tensor.is_shared


def test_an_assignment_changes_no_other_tensor(device):
    x = wl.arange(4)
    view, pending = x[:2], x + 1
    x[1:] = x[:-1] * 10
    view[0] = 7
    x.assign_at(0, wl.tensor(3), [99])
    x[x.argmax()] = 5
    assert (x.tolist(), view.tolist(), pending.tolist()) == ([0, 0, 10, 5], [7, 1], [1, 2, 3, 4])


def test_an_assignment_is_in_place(device):
    x = wl.zeros(1 << 16).eval()
    before = device.memory_stats()["allocations"]
    x[5] = 1
    assert device.memory_stats()["allocations"] == before and x.sum().item() == 1


def test_ops_are_lazy_and_fuse(device):
    x = wl.randn(8, 8, seed=1).eval()
    before = device.kernel_stats()["launches"]
    y = wl.gelu(x * 2 + 1).sum(axis=1)
    assert device.kernel_stats()["launches"] == before and "gelu" in y.explain()
    y.eval()
    assert device.kernel_stats()["launches"] == before + 1


def test_ops_on_arrays_go_to_their_tensors_device(gpu, cpu):
    x = wl.ones(2, device=gpu)
    assert wl.maximum(np.zeros(2, "f4"), x).device == gpu and wl.abs(np.zeros(2)).device == cpu
    assert (
        wl.tensor(x).device == gpu
        and x.to_device("cpu").device == wl.tensor(x, device=cpu).device == cpu
    )
    with pytest.raises(ValueError, match="to_device"):
        x + wl.ones(2)


def test_conversions():
    x = wl.arange(6, dtype="int32").reshape(2, 3)
    assert (len(x), [row.tolist() for row in x.T]) == (2, [[0, 3], [1, 4], [2, 5]])
    assert (int(x[1, 1]), float(x[0, 1]), bool(x[0, 0]), "abcdef"[x[1, 0]]) == (4, 1.0, False, "d")
    assert f"{x.mean():.2f}" == "2.50" and x.transpose(1, 0).shape == x.transpose().shape == (3, 2)
    assert (np.sum(x), np.stack([x, x]).shape, np.sin(x).shape) == (15, (2, 2, 3), (2, 3))
    assert np.asarray(x, np.float64).dtype == np.float64
    assert [it.tolist() for it in (-x[0], +x[0], ~x[0], abs(-x[0]), x[0] ** 2, 2 ** x[0])] == [
        [0, -1, -2], [0, 1, 2], [-1, -2, -3], [0, 1, 2], [0, 1, 4], [1, 2, 4],
    ]  # fmt: skip
    assert x[: 10**30, -(10**30) :].shape == (2, 3) and x[[]].shape == (0, 3)
    assert (x == None, x != "text") == (False, True)  # noqa: E711


def test_dtypes_that_numpy_lacks():
    x = wl.tensor([1.5, 3.0], wl.bfloat16)
    assert x.tolist() == np.asarray(x, "f4").tolist() == [1.5, 3.0]
    with pytest.raises(TypeError, match="NumPy has no bfloat16"):
        np.asarray(x)
    for twin in pickle.loads(pickle.dumps(x)), copy.copy(x), copy.deepcopy(x):
        assert twin.dtype == wl.bfloat16 and twin.tolist() == [1.5, 3.0]


def test_a_large_tensor_shows_as_numpy_would_show_it():
    array = np.arange(6000, dtype="int32").reshape(2, 3, 1000)
    shown = np.array2string(array, separator=", ", prefix="tensor(")
    assert (
        repr(wl.tensor(array))
        == f"tensor({shown}, shape=(2, 3, 1000), dtype='int32', device='cpu')"
    )


def test_functions_of_several_results():
    x = wl.tensor([[3, 1, 2, 0]])
    assert [it.tolist() for it in x.top_k(2)] == [[[3, 2]], [[0, 2]]]
    assert [it.tolist() for it in x.split(2, axis=-1)] == [[[3, 1]], [[2, 0]]]


def test_quantized_weights(device):
    weights = wl.quantize(np.full((2, 32), 7, "f4"), bits=8, group_size=32)
    again = wl.Quantized(
        np.asarray(weights.words), weights.scales, weights.bits, weights.group_size
    )
    assert again.shape == (2, 32) and wl.dequantize(again).mean().item() == pytest.approx(7, 1e-2)
    assert (wl.ones(32) @ again.T).tolist() == wl.linear(wl.ones(32), weights).tolist()


def test_a_name_gives_one_device_and_options_give_another(cpu):
    assert wl.Device("cpu") == wl.Device("cpu:0") == cpu and len({cpu, wl.Device("cpu")}) == 1
    assert cpu.info in wl.devices() and cpu.id == "cpu"
    small = wl.Device("cpu", memory_limit=1 << 20, fusion=False, placement="buddy", tuning="off")
    with pytest.raises(MemoryError):
        wl.ones(1 << 20, device=small).eval()
    x = wl.ones(8, device=small).eval()
    before = small.kernel_stats()["launches"]
    assert (x + np.ones(8, "f4") + 1).tolist() == [3] * 8 and small.kernel_stats()[
        "launches"
    ] == before + 2
    del x
    assert small != cpu and small.trim() > 0 and small.memory_stats()["reserved"] == 0


def test_numpy_writes_to_its_own_arrays_and_not_to_a_tensor():
    x = wl.ones((2, 2))
    array = same = np.ones((2, 2), "f4")
    array += x
    assert array is same and (array == 2).all() and 1 in x and 2 not in x
    for write in lambda: np.copyto(x, array), lambda: np.add(array, 1, out=x):
        with pytest.raises(ValueError, match="read-only"):
            write()
    assert (np.float32(3) - x).tolist() == ((np.int8(0) < x) * 2).tolist()


def test_any_byte_but_zero_is_true(device):
    mask = np.uint8([0, 1, 2, 255]).view(bool)
    assert wl.sum(mask).item() == 3 and wl.ndimage.label(mask)[1] == 1
