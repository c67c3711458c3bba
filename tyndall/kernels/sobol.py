"""Sobol points by row number, so that a database keeps its rows when it grows.

SciPy makes the plain sequence, with the direction numbers of Joe and Kuo (2008). Its scrambling
may change between releases, so a seed instead gives a random digital shift, which is made here.
"""

import math

import numpy as np

from tyndall.kernels.arrays import Array

BITS = 32


def sobol(rows: range, dimensions: int, seed: int | None) -> Array:
    """Some rows of Sobol's sequence. A row depends only on its number and the seed.

    SciPy walks to the first row, so the time grows in proportion to its number.

    Args:
        rows: rising row numbers, below 2**32.
        dimensions: the number of columns.
        seed: picks the digital shift. With None there is none.

    Returns:
        The points as (rows, dimensions), strictly inside the unit cube.

    Example:
        >>> sobol(range(1, 4), 2, seed=None).round(3).tolist()
        [[0.5, 0.5], [0.75, 0.25], [0.25, 0.75]]
    """
    from scipy.stats import qmc  # Slow to import, and most commands draw no design.

    if dimensions < 1 or rows.stop > 2**BITS:
        raise ValueError(f"The design has at least 1 dimension, and up to 2**{BITS} rows.")
    if not rows:
        return np.empty((0, dimensions))

    engine = qmc.Sobol(dimensions, scramble=False, bits=BITS)
    span = rows.stop - rows.start
    if rows.start > 0:
        points = engine.fast_forward(rows.start).random(span)
    else:
        # SciPy warns about a first draw that is not a power of 2.
        points = engine.random_base2(math.ceil(math.log2(span)))
    digits = (points[: span : rows.step] * 2.0**BITS).astype(np.uint64)
    if seed is not None:
        digits ^= np.random.SeedSequence(seed).generate_state(dimensions)
    return (digits + 0.5) / 2.0**BITS
