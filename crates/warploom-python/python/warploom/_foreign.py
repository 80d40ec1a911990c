"""Other libraries' arrays and scalars, in the forms that the native module reads."""

import sys
from typing import Any

import numpy as np
import numpy.typing as npt

_DTYPES = frozenset(np.dtype(code) for code in "? u1 i1 u2 i2 u4 i4 i8 f2 f4 f8".split())
_VERSION = (1, 1)


def adapt(value: Any) -> Any:
    """A DLPack capsule for an array, a plain Python value for what stands for one, and otherwise None."""
    if isinstance(value, np.generic):
        if value.dtype.kind not in "biuf":
            raise TypeError(f"the dtype {value.dtype} is not supported")
        return float(value) if isinstance(value, np.floating) else value.item()
    if isinstance(value, np.ndarray):
        return capsule(_plain(value))
    if isinstance(value, type):
        return None
    if hasattr(value, "__dlpack__"):
        return capsule(value)
    if isinstance(value, range):
        return list(value)
    if (
        hasattr(value, "__array__")
        or hasattr(value, "__array_interface__")
        or isinstance(value, memoryview)
    ):
        return capsule(_plain(np.asanyarray(value)))
    return None


def capsule(array: Any) -> Any:
    """A capsule that nobody else has."""
    if isinstance(array, np.ndarray):
        _check(array)
    elif not hasattr(array, "__dlpack__"):
        raise TypeError(
            f"{type(array).__name__} has no __dlpack__; to copy it, use warploom.tensor"
        )
    try:
        return array.__dlpack__(max_version=_VERSION)
    except TypeError:
        # It knows only DLPack before version 1.
        return array.__dlpack__()


def _check(array: npt.NDArray[Any]) -> None:
    if array.dtype not in _DTYPES and array.dtype.newbyteorder("=") not in _DTYPES:
        raise TypeError(f"the dtype {array.dtype} is not supported; convert the array with astype")
    # NumPy imports that module only when it is asked for.
    if "numpy.ma" in sys.modules and isinstance(array, np.ma.MaskedArray):
        raise TypeError("a mask would be ignored; use the array's filled method")


def _plain(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """The array itself, unless its bytes are swapped or its elements are not aligned."""
    if array.dtype in _DTYPES and array.flags.aligned:
        return array
    _check(array)
    return array.astype(array.dtype.newbyteorder("="))
