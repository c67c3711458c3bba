"""An aggregate's mobility diameter from its number of monomers, and the reverse.

The mobility diameter is that of the mean projected area (Rogak et al. 1993). Monomers hide each
other more as the aggregate gets more compact, so it falls with the fractal dimension.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tyndall.core.errors import UserError, suggestion
from tyndall.kernels.aggregates import PREFACTOR
from tyndall.kernels.arrays import Array
from tyndall.workflows.soot.science.particle import law_radius

PROJECTED_AREA = "projected-area"
PAPER = "paper"
LAWS = (PROJECTED_AREA, PAPER)

MONOMERS = np.array([1, 2, 3, 5, 8, 16, 32, 64, 128, 256, 512, 1024, 2048])
FRACTAL_DIMENSIONS = np.array([1.0, 1.3, 1.5, 1.7, 1.9, 2.1, 2.3, 2.300001, 2.45, 2.6, 2.75, 2.9, 3.0])
"""2.3 comes twice because the default generator changes there."""

# The mean projected area of default aggregates, over that of their monomers taken apart. A row is a
# fractal dimension, and a column a number of monomers.
# `python -m benchmarks.soot_mobility` makes it.
_EXPOSED_FRACTION = np.array(
    [
        [1.000, 0.926, 0.901, 0.881, 0.870, 0.858, 0.851, 0.846, 0.847, 0.847, 0.846, 0.845, 0.843],
        [1.000, 0.926, 0.901, 0.881, 0.855, 0.833, 0.822, 0.804, 0.798, 0.782, 0.774, 0.773, 0.769],
        [1.000, 0.926, 0.901, 0.871, 0.827, 0.805, 0.777, 0.759, 0.745, 0.720, 0.709, 0.700, 0.690],
        [1.000, 0.926, 0.887, 0.855, 0.810, 0.776, 0.736, 0.709, 0.680, 0.664, 0.651, 0.633, 0.619],
        [1.000, 0.926, 0.879, 0.838, 0.799, 0.753, 0.712, 0.674, 0.637, 0.601, 0.575, 0.549, 0.526],
        [1.000, 0.926, 0.873, 0.824, 0.779, 0.720, 0.664, 0.617, 0.574, 0.531, 0.492, 0.463, 0.438],
        [1.000, 0.926, 0.867, 0.808, 0.756, 0.677, 0.612, 0.555, 0.511, 0.455, 0.415, 0.375, 0.341],
        [1.000, 0.926, 0.867, 0.808, 0.756, 0.690, 0.630, 0.569, 0.513, 0.468, 0.421, 0.384, 0.338],
        [1.000, 0.926, 0.861, 0.797, 0.737, 0.664, 0.598, 0.532, 0.471, 0.418, 0.369, 0.325, 0.288],
        [1.000, 0.926, 0.855, 0.785, 0.718, 0.634, 0.560, 0.489, 0.426, 0.370, 0.320, 0.273, 0.234],
        [1.000, 0.926, 0.848, 0.775, 0.703, 0.605, 0.525, 0.446, 0.378, 0.318, 0.268, 0.222, 0.185],
        [1.000, 0.926, 0.851, 0.765, 0.681, 0.578, 0.486, 0.406, 0.333, 0.271, 0.219, 0.177, 0.143],
        [1.000, 0.926, 0.853, 0.750, 0.663, 0.560, 0.462, 0.378, 0.305, 0.244, 0.194, 0.153, 0.121],
    ]
)
_LOG_MONOMERS = np.log(MONOMERS)[:, None]

# Romshoo et al. (2024), Eq. A2, with the fixed exponent of their data.
_PAPER_COEFFICIENT = 0.79432
_PAPER_EXPONENT = 0.51

_LEAST_GYRATION_RADIUS = 1.001  # In outer radii. Its logarithm divides.


@dataclass(frozen=True)
class MobilityCurves:
    """ln(mobility diameter / monomer diameter) at each of `MONOMERS`, as (monomers, particles).

    Between those points, and beyond the ends, a curve is a power law.
    """

    log_diameters: Array

    def diameter_nm(self, monomers: ArrayLike, radius_nm: ArrayLike) -> Array:
        """The mobility diameter. `radius_nm` is a monomer's, with its shell."""
        log_diameter = _interpolate(np.log(monomers), _LOG_MONOMERS, self.log_diameters)
        return 2.0 * np.asarray(radius_nm) * np.exp(log_diameter)

    def monomers(self, diameter_nm: ArrayLike, radius_nm: ArrayLike) -> Array:
        """The number of monomers that has this mobility diameter. It need not be whole."""
        log_diameter = np.log(np.asarray(diameter_nm) / (2.0 * np.asarray(radius_nm)))
        return np.exp(_interpolate(log_diameter, self.log_diameters, _LOG_MONOMERS))


def checked_law(mobility: str) -> str:
    """One of `LAWS`, from a user's word in any case."""
    if mobility.lower() not in LAWS:
        raise UserError(f'mobility cannot be "{mobility}". {suggestion(mobility, LAWS)}')
    return mobility.lower()


def mobility_curves(
    law: str,
    fractal_dimension: ArrayLike,
    prefactor: float = PREFACTOR,
) -> MobilityCurves:
    """The curves of one of `LAWS`, for one fractal dimension or for one a particle."""
    if law == PAPER:  # It takes no account of the fractal dimension, and suits open aggregates.
        return MobilityCurves(np.log(_PAPER_COEFFICIENT * MONOMERS[:, None] ** _PAPER_EXPONENT))
    log_diameters = []
    for monomers, exposed in zip(MONOMERS, _EXPOSED_FRACTION.T, strict=True):
        tabulated = 0.5 * np.log(monomers * exposed)  # A diameter goes as the root of an area.
        dimension = _at_default_prefactor(monomers, np.atleast_1d(fractal_dimension), prefactor)
        log_diameters.append(np.interp(dimension, FRACTAL_DIMENSIONS, tabulated))
    return MobilityCurves(np.array(log_diameters))


def _at_default_prefactor(monomers: int, fractal_dimension: Array, prefactor: float) -> Array:
    """The fractal dimension at which the table's aggregates have the same radius of gyration."""
    if prefactor == PREFACTOR:
        return fractal_dimension
    radius = np.maximum(law_radius(monomers, fractal_dimension, prefactor), _LEAST_GYRATION_RADIUS)
    return np.log(monomers / PREFACTOR) / np.log(radius)


def _interpolate(at: Array, x: Array, y: Array) -> Array:
    """Linear interpolation down each column of x and y, with the end segments extrapolated."""
    segment = (at >= x[1:-1]).sum(axis=0, keepdims=True)
    x_low = np.take_along_axis(x, segment, axis=0)[0]
    y_low = np.take_along_axis(y, segment, axis=0)[0]
    x_high = np.take_along_axis(x, segment + 1, axis=0)[0]
    y_high = np.take_along_axis(y, segment + 1, axis=0)[0]
    return y_low + (at - x_low) * (y_high - y_low) / (x_high - x_low)
