"""What a database holds: variables along `row`, and the coordinates of any further dimensions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

Arrays = Mapping[str, NDArray]

_CHUNK_BYTES = 2**24
_CHUNK_ROWS = 2**18


@dataclass(frozen=True)
class Variable:
    """A column. `dims` are its dimensions after `row`. Store a time as int64 with CF units, and text as "str"."""

    units: str
    long_name: str
    dtype: str = "float64"
    dims: tuple[str, ...] = ()


@dataclass(frozen=True)
class Layout:
    """`fixed` holds arrays that do not run along `row`. Each further dimension has one there, under its name."""

    variables: Mapping[str, Variable]
    fixed: Mapping[str, tuple[Variable, NDArray]] = field(default_factory=dict)

    def row_shape(self, name: str) -> tuple[int, ...]:
        return tuple(len(self.fixed[dim][1]) for dim in self.variables[name].dims)

    @property
    def full_chunk_rows(self) -> int:
        """Rows in a chunk that suits a parallel file system and still fits easily in memory."""
        widest = max(math.prod(self.row_shape(name)) for name in self.variables)
        return max(min(_CHUNK_BYTES // (8 * widest), _CHUNK_ROWS), 1)

    def conform(self, given: Mapping[str, ArrayLike], rows: int | None = None) -> dict[str, NDArray]:
        """A block's result in the stored types. A wrong name or shape is a fault in the workflow."""
        if set(given) != set(self.variables):
            raise ValueError(f"The block gave {sorted(given)}, but the database holds {sorted(self.variables)}.")
        arrays = {name: np.asarray(given[name], variable.dtype) for name, variable in self.variables.items()}
        for name, array in arrays.items():
            rows = len(array) if rows is None else rows
            if array.shape != (expected := (rows, *self.row_shape(name))):
                raise ValueError(f"The block gave {name} the shape {array.shape}, not {expected}.")
        return arrays
