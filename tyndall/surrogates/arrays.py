"""Names for the kinds of array that learners take and give."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Array32: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

Floats: TypeAlias = NDArray[np.floating[Any]]
"""Real numbers of any precision."""

Labels: TypeAlias = NDArray[np.integer[Any]]
"""Each row's class or cluster, counted from 0."""

AnyArray: TypeAlias = NDArray[Any]
"""For code that only moves values: they may be pixels, dates or text."""
