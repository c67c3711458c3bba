"""What a database holds: variables along `row`, and the coordinates of any further dimensions."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Values: TypeAlias = NDArray[np.generic]
"""A stored array, of numbers or of text."""

Arrays: TypeAlias = Mapping[str, Values]
"""Some rows of a database, by variable."""

_CHUNK_BYTES = 2**24
_CHUNK_ROWS = 2**18
_BYTES_PER_VALUE = 8


@dataclass(frozen=True)
class Variable:
    """A column of a database.

    Args:
        units: its `units` attribute, such as "nm", or "1" for a pure number.
        long_name: what it is, in a few words.
        dtype: a NumPy type's name, or "str" for text. Store a time as "int64" with CF units.
        dims: its dimensions after `row`.

    Example:
        >>> Variable("nm", "diameter of the core", "float32").dims
        ()
    """

    units: str
    long_name: str
    dtype: str = "float64"
    dims: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    """The arrays of a database.

    Args:
        variables: those that run along `row`, by name. Each block gives all of them.
        fixed: those that do not, each with its values. Every dimension other than `row` has one
            here, under its own name.

    Example:
        A spectrum in each row:

        >>> layout = Layout(
        ...     variables={"q_abs": Variable("1", "absorption efficiency", dims=("wavelength",))},
        ...     fixed={"wavelength": (Variable("nm", "wavelength"), np.array([467, 530, 660]))},
        ... )
        >>> layout.row_shape("q_abs")
        (3,)
    """

    variables: Mapping[str, Variable]
    fixed: Mapping[str, tuple[Variable, Values]] = field(default_factory=dict)

    def row_shape(self, name: str) -> tuple[int, ...]:
        """The shape of one row of a variable."""
        coordinates = [self.fixed[dim] for dim in self.variables[name].dims]
        return tuple(len(values) for _, values in coordinates)

    @property
    def full_chunk_rows(self) -> int:
        """Rows in a chunk that suits a parallel file system and still fits easily in memory."""
        widest = max(math.prod(self.row_shape(name)) for name in self.variables)
        fitting = _CHUNK_BYTES // (_BYTES_PER_VALUE * widest)
        return max(min(fitting, _CHUNK_ROWS), 1)

    def conform(self, given: Mapping[str, ArrayLike], rows: int | None = None) -> dict[str, Values]:
        """A block's result in the stored types. A wrong name or shape is a fault in the workflow.

        Without `rows`, the first variable says how many there are.
        """
        if set(given) != set(self.variables):
            held = sorted(self.variables)
            raise ValueError(f"The block gave {sorted(given)}, but the database holds {held}.")
        arrays = {}
        for name, variable in self.variables.items():
            arrays[name] = np.asarray(given[name], variable.dtype)
        for name, array in arrays.items():
            if rows is None:
                rows = len(array)
            expected = (rows, *self.row_shape(name))
            if array.shape != expected:
                raise ValueError(f"The block gave {name} the shape {array.shape}, not {expected}.")
        return arrays


def row_count(arrays: Arrays) -> int:
    """The length that all of these arrays share."""
    return len(next(iter(arrays.values())))
