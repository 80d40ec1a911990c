"""The types of elements."""

from typing import Any

import numpy as np

__all__ = [
    "DType",
    "bfloat16",
    "bool_",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
]


def name_of(dtype: Any) -> str | None:
    """The name of a dtype of NumPy's or PyTorch's, or of a type of numbers. None for anything else."""
    if isinstance(dtype, np.dtype):
        return dtype.name
    if isinstance(dtype, type) and issubclass(dtype, np.generic | int | float | complex):
        return str(np.dtype(dtype).name)
    if type(dtype).__name__ == "dtype" and type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    return None


def full_name(dtype: Any) -> str:
    """The same, also of NumPy's codes. Those are not Rust's: "i8" has eight bytes."""
    return name_of(dtype) or str(np.dtype(dtype).name)


class DType(str):
    """A dtype. It is its own name, which NumPy takes too, and it equals NumPy's and PyTorch's of that name."""

    __module__ = "warploom"
    __slots__ = ()
    __hash__ = str.__hash__

    @property
    def itemsize(self) -> int:
        """The bytes of an element."""
        return {"bfloat16": 2, "float8_e4m3fn": 1, "float8_e5m2": 1}.get(self) or np.dtype(
            self
        ).itemsize

    def __eq__(self, other: object) -> bool:
        return str(self) == (str(other) if isinstance(other, str) else name_of(other))

    def __ne__(self, other: object) -> bool:
        return not self == other


bool_ = DType("bool")
uint8 = DType("uint8")
int8 = DType("int8")
uint16 = DType("uint16")
int16 = DType("int16")
uint32 = DType("uint32")
int32 = DType("int32")
int64 = DType("int64")
float8_e4m3fn = DType("float8_e4m3fn")
float8_e5m2 = DType("float8_e5m2")
float16 = DType("float16")
bfloat16 = DType("bfloat16")
float32 = DType("float32")
float64 = DType("float64")

NOT_IN_NUMPY = (bfloat16, float8_e4m3fn, float8_e5m2)
