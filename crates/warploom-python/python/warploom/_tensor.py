"""The methods by which a tensor becomes one of Python's or NumPy's objects."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from warploom import _functions, _native
from warploom._dtypes import NOT_IN_NUMPY

if TYPE_CHECKING:
    from warploom._native import Tensor
    from warploom._types import Integers

_SHOWN = 1000
_EDGE = 3

# For the function that an array's operator calls, the method of the tensor on its right.
_REFLECTED = {
    getattr(np, function): f"__{method}__"
    for function, method in zip(
        """add subtract multiply divide floor_divide remainder power matmul bitwise_and bitwise_or bitwise_xor
        less less_equal greater greater_equal equal not_equal""".split(),
        "radd rsub rmul rtruediv rfloordiv rmod rpow rmatmul rand ror rxor gt ge lt le eq ne".split(),
        strict=True,
    )
}


def extend(native: type, *classes: type) -> None:
    """Gives a native class the members of Python's, from which it cannot inherit."""
    for source in classes:
        for name, member in vars(source).items():
            if callable(member):
                setattr(native, name, member)


def _widened(tensor: Tensor) -> Tensor:
    return tensor.astype("float32") if tensor.dtype in NOT_IN_NUMPY else tensor


def _on_host(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_on_host, value))
    if not isinstance(value, _native.Tensor):
        return value
    # A write to the copy would be lost.
    array = value.numpy()
    array.flags.writeable = False
    return array


# mypy: disable-error-code="misc"
class Conversions:
    def numpy(self: Tensor) -> npt.NDArray[Any]:
        """A copy of the values. It waits for them."""
        if self.dtype in NOT_IN_NUMPY:
            raise TypeError(f"NumPy has no {self.dtype}; convert the tensor with astype")
        return np.asarray(self._bytes()).view(self.dtype).reshape(self.shape)

    def tolist(self: Tensor) -> Any:
        """The values as nested lists of Python's numbers."""
        return _widened(self).numpy().tolist()

    def reshape(self: Tensor, *shape: Integers) -> Tensor:
        """The same elements under another shape, in which one size may be -1."""
        return _functions.reshape(self, shape[0] if len(shape) == 1 else shape)  # type: ignore[arg-type]

    def transpose(self: Tensor, *axes: Integers) -> Tensor:
        """A view with its axes in this order, or else reversed."""
        return _functions.transpose(self, axes[0] if len(axes) == 1 else axes or None)  # type: ignore[arg-type]

    def __array__(
        self: Tensor, dtype: npt.DTypeLike | None = None, copy: bool | None = None
    ) -> npt.NDArray[Any]:
        if copy is not False:
            return np.asarray((self if dtype is None else _widened(self)).numpy(), dtype)
        if self.device.info["driver"] != "cpu":
            raise ValueError(f"a tensor on {self.device.id} cannot be read without a copy")
        return np.asarray(np.from_dlpack(self, copy=False), dtype, copy=False)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Any:
        """NumPy's functions read the tensor, and compute on the host."""
        implementation = getattr(function, "__wrapped__", function)
        return implementation(
            *map(_on_host, args), **{name: _on_host(value) for name, value in kwargs.items()}
        )

    def __array_ufunc__(self, function: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        """Likewise, but `array + tensor` is the tensor's to compute."""
        if function in _REFLECTED and method == "__call__" and not kwargs and inputs[0] is not self:
            return getattr(self, _REFLECTED[function])(inputs[0])
        return getattr(function, method)(
            *map(_on_host, inputs), **{name: _on_host(value) for name, value in kwargs.items()}
        )

    def __contains__(self: Tensor, value: Any) -> bool:
        return self.size > 0 and bool(_functions.max(self == value))

    def __bool__(self: Tensor) -> bool:
        return bool(self.item())

    def __int__(self: Tensor) -> int:
        return int(self.item())

    def __float__(self: Tensor) -> float:
        return float(self.item())

    def __index__(self: Tensor) -> int:
        if self.ndim:
            raise TypeError("only a tensor with no axes is an index")
        return operator.index(self.item())

    def __len__(self: Tensor) -> int:
        if not self.ndim:
            raise TypeError("a tensor with no axes has no length")
        return self.shape[0]

    def __iter__(self: Tensor) -> Iterator[Tensor]:
        return (self[place] for place in range(len(self)))

    def __format__(self: Tensor, spec: str) -> str:
        return format(self.item(), spec) if spec and not self.ndim else format(repr(self), spec)

    def __repr__(self: Tensor) -> str:
        """Of a large tensor, only the edges that are shown leave the device."""
        shown, is_abridged = _widened(self), self.size > _SHOWN
        for axis, size in enumerate(self.shape):
            if is_abridged and size > 2 * _EDGE:
                shown = shown.take([*range(_EDGE + 1), *range(size - _EDGE, size)], axis)
        threshold = 0 if is_abridged else _SHOWN
        values = np.array2string(
            shown.numpy(), separator=", ", prefix="tensor(", threshold=threshold, edgeitems=_EDGE
        )
        shape = f", shape={self.shape}" if is_abridged or not self.size else ""
        return f"tensor({values}{shape}, dtype={self.dtype!r}, device={self.device.id!r})"

    def __reduce__(self: Tensor) -> tuple[Any, ...]:
        """It is unpickled on the default device."""
        return _native.tensor, (_widened(self).numpy(), self.dtype)

    def __copy__(self: Tensor) -> Tensor:
        return self.copy()

    def __deepcopy__(self: Tensor, memo: object) -> Tensor:
        return self.copy()
