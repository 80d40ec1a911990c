"""What the annotations name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, SupportsFloat, SupportsIndex, TypeAlias

import numpy.typing as npt

if TYPE_CHECKING:
    from warploom._native import Device


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


Array: TypeAlias = "SupportsDLPack | npt.ArrayLike | Sequence[Array]"
Integer: TypeAlias = SupportsIndex
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
Real: TypeAlias = SupportsFloat
Reals: TypeAlias = SupportsFloat | Sequence[SupportsFloat]
Modes: TypeAlias = str | Sequence[str]
# PyTorch's dtypes are taken too.
DTypeLike: TypeAlias = npt.DTypeLike
DeviceLike: TypeAlias = "Device | str"
