"""Kinds of array that only the kernels use. `tyndall.kernels.arrays` has the common ones."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Float32Array: TypeAlias = NDArray[np.float32]
Complex64Array: TypeAlias = NDArray[np.complex64]
Int64Array: TypeAlias = NDArray[np.int64]
Words: TypeAlias = NDArray[np.uint32]

RealOrComplex: TypeAlias = NDArray[Any]
"""float64 or complex128, decided at run time. A size parameter is complex only in a host that absorbs."""

AnyArray: TypeAlias = NDArray[Any]
"""An array of NumPy or CuPy, for code that does not depend on the type of its elements."""
