"""Input checks that name the first offending element."""

from numbers import Integral
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tyndall.core.errors import UserError


def require(name: str, values: NDArray, valid: ArrayLike, rule: str) -> None:
    """Raise unless `valid` holds everywhere. `rule` finishes the sentence "it must ..."."""
    if not np.all(valid):
        index = np.unravel_index(int(np.argmin(valid)), values.shape)
        place = f"[{', '.join(map(str, index))}]" if values.size > 1 else ""
        raise UserError(f"{name}{place} is {values[index].item():.10g}, but it must {rule}.")


def finite(name: str, values: ArrayLike, xp: ModuleType, dtype: DTypeLike = np.float64) -> NDArray:
    """`values` as an array of finite numbers of that type, in NumPy or CuPy."""
    try:
        array = values if isinstance(values, xp.ndarray) else np.asarray(values)
        if not np.can_cast(array.dtype, dtype, "same_kind"):
            raise TypeError
    except (TypeError, ValueError):
        kind = "complex" if np.issubdtype(dtype, np.complexfloating) else "real"
        raise UserError(f"{name} must be a {kind} number, or a rectangular array of them.") from None
    array = xp.asarray(array, dtype=dtype)
    require(name, array, np.isfinite(array), "be a finite number")
    return array


def whole_number(name: str, value: float, low: int, high: int) -> int:
    """`value` as an int. 1e6 will do, and 1.5 will not."""
    if not (
        (isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())) and low <= value <= high
    ):
        raise UserError(f"{name} is {value!r}, but it must be a whole number from {low:,} to {high:,}.")
    return int(value)


def broadcast(**arrays: NDArray) -> tuple[NDArray, ...]:
    """The arrays at their common shape."""
    try:
        return np.broadcast_arrays(*arrays.values())
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise UserError(f"These shapes do not broadcast together: {shapes}.") from None
