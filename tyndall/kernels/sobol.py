"""Sobol points by row number.

SciPy's generator must walk to a row, so a database's last block would cost as much as drawing all of it, and its
scrambling may change between releases. Here a row depends only on its number and the seed.
"""

import numpy as np
from numpy.typing import NDArray

BITS = 32

# Primitive polynomials and initial direction numbers of dimensions 2 and up: Joe and Kuo (2008), set D(6).
_POLYNOMIALS = (
    (3, (1,)),
    (7, (1, 3)),
    (11, (1, 3, 1)),
    (13, (1, 1, 1)),
    (19, (1, 1, 3, 3)),
    (25, (1, 3, 5, 13)),
    (37, (1, 1, 5, 5, 17)),
    (41, (1, 1, 5, 5, 5)),
    (47, (1, 1, 7, 11, 19)),
    (55, (1, 1, 5, 1, 1)),
    (59, (1, 1, 1, 3, 11)),
    (61, (1, 3, 5, 5, 31)),
    (67, (1, 3, 3, 9, 7, 49)),
    (91, (1, 1, 1, 15, 21, 21)),
    (97, (1, 3, 1, 13, 27, 49)),
)
MAX_DIMENSIONS = len(_POLYNOMIALS) + 1


def _directions(dimensions: int) -> NDArray[np.uint64]:
    rows = [[1] * BITS]
    for polynomial, initial in _POLYNOMIALS[: dimensions - 1]:
        row, degree = list(initial), len(initial)
        while len(row) < BITS:
            number = row[-degree]
            for back in range(1, degree + 1):
                if polynomial >> (degree - back) & 1:
                    number ^= row[-back] << back
            row.append(number)
        rows.append(row)
    return np.array(rows, np.uint64) << np.arange(BITS - 1, -1, -1, dtype=np.uint64)


def sobol(rows: range, dimensions: int, seed: int | None) -> NDArray[np.float64]:
    """Those rows of the sequence, strictly inside the unit cube. A seed shifts their digits at random."""
    if not 1 <= dimensions <= MAX_DIMENSIONS or rows.stop > 2**BITS:
        raise ValueError(f"The design has up to {MAX_DIMENSIONS} dimensions and 2**{BITS} rows.")
    number = np.arange(rows.start, rows.stop, rows.step, dtype=np.uint64)[:, None]
    gray = number ^ (number >> np.uint64(1))
    digits = np.zeros((len(rows), dimensions), np.uint64)
    for bit, direction in enumerate(_directions(dimensions).T):
        digits ^= (gray >> np.uint64(bit) & np.uint64(1)) * direction
    if seed is not None:
        digits ^= np.random.SeedSequence(seed).generate_state(dimensions)
    return (digits + 0.5) / 2.0**BITS
