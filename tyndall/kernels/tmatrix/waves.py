"""The few incident fields that stand for light from every direction.

The mean over orientations is a sum over any orthonormal set of fields. Plane waves on a quadrature
grid are such a set, and their singular vectors on the aggregate are a far smaller one. A field
takes conjugate values in opposite directions, so half of the grid holds it, as real numbers.
"""

from dataclasses import dataclass
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import get_lapack_funcs

from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.devices import moved, namespace
from tyndall.kernels.tmatrix.arrays import DeviceComplex, DeviceReal
from tyndall.kernels.tmatrix.modes import Modes, gauss_legendre

_FINEST_IN_SINGLE_PRECISION = 1e-5


@dataclass(frozen=True)
class Waves:
    """The incident fields, strongest first.

    Attributes:
        modes: the leading modes, which are those that the fields reach.
        drive: what each field puts into each mode, times the mode's strength |s|, as
            (spheres, modes, fields).
        powers: the sum of the squares of `drive`, by field.
        momentum: (3, fields, fields). Times i, it is each axis's direction cosine between two
            fields.
    """

    modes: Modes
    drive: DeviceReal
    powers: Array
    momentum: DeviceReal


def real_type(accuracy: float) -> type[np.floating]:
    """The precision in which fields of that accuracy are found."""
    return np.float32 if accuracy >= _FINEST_IN_SINGLE_PRECISION else np.float64


def _band(extent: float, order: int, accuracy: float) -> int:
    """The highest harmonic in the product of two modes' patterns, on spheres `extent` apart.

    A plane wave's harmonics die out beyond the extent, by an excess that has the form known from
    the fast multipole method: digits**(2/3) extent**(1/3).
    """
    digits = -np.log10(accuracy)
    excess = 1.3 * digits ** (2 / 3) * np.cbrt(extent)
    return int(extent + excess) + 2 * order + 2


def full_band(centres: Array, order: int, accuracy: float) -> int:
    """The highest harmonic in the product of two modes' patterns, anywhere on the aggregate."""
    diameter = 2.0 * np.linalg.norm(centres, axis=1).max()
    return _band(diameter, order, accuracy)


def half_grid(centres: Array, order: int, accuracy: float) -> tuple[Array, Array, Array]:
    """Each direction's polar angle, azimuth and weight, over the upper half of the sphere.

    The aggregate's long axis is z, so a ring needs only as many azimuths as its width asks for.
    """
    width = 2.0 * np.linalg.norm(centres[:, :2], axis=1).max()
    rings = full_band(centres, order, accuracy) // 4 + 1
    polar, weights = gauss_legendre(2 * rings)
    upper = polar < np.pi / 2
    counts = [_band(width * np.sin(angle), order, accuracy) + 1 for angle in polar[upper]]
    azimuth = np.concatenate([2.0 * np.pi * np.arange(count) / count for count in counts])
    weight_by_ring = 4.0 * np.pi * weights[upper] / counts
    return np.repeat(polar[upper], counts), azimuth, np.repeat(weight_by_ring, counts)


def _unit_vectors(polar: Array, azimuth: Array) -> Array:
    sine = np.sin(polar)
    return np.array([sine * np.cos(azimuth), sine * np.sin(azimuth), np.cos(polar)])


def responses(
    modes: Modes,
    centres: Array,
    strengths: Array,
    polar: Array,
    azimuth: Array,
    amplitudes: Array,
    dtype: DTypeLike,
    xp: ModuleType,
) -> DeviceComplex:
    """What plane waves put into each mode, times its strength: |s| conj(F(k)) exp(i k . r).

    A row is a sphere and a mode. A column is a direction and one of two polarisations.
    """
    patterns = modes.patterns(polar, azimuth).conj() * amplitudes[:, None]
    patterns = patterns.reshape(len(modes), -1).astype(dtype)
    phases = np.exp(1j * (centres @ _unit_vectors(polar, azimuth))).astype(dtype)
    phases = np.repeat(phases, 2, axis=1)
    matrix = xp.asarray(phases)[:, None] * xp.asarray(patterns)
    matrix *= xp.asarray(strengths.astype(matrix.real.dtype))[..., None]
    return matrix.reshape(-1, matrix.shape[-1])


def incident_waves(
    modes: Modes,
    centres: Array,
    strengths: Array,
    accuracy: float,
    xp: ModuleType,
) -> Waves:
    """The fewest fields that carry all but `accuracy` of the light that reaches these modes."""
    polar, azimuth, weights = half_grid(centres, modes.order, accuracy)
    real = real_type(accuracy)
    dtype = np.result_type(real, np.complex64)
    norm = strengths.max()  # Keeps single precision clear of underflow.
    amplitudes = np.sqrt(weights)
    matrix = responses(modes, centres, strengths / norm, polar, azimuth, amplitudes, dtype, xp)
    powers, drive, fields = _truncated_svd(matrix.view(real), accuracy)

    cosines = xp.asarray(np.repeat(_unit_vectors(polar, azimuth), 2, axis=1).astype(real))
    real_parts = fields[::2].T.copy()
    imaginary_parts = fields[1::2].copy()
    one_sided = np.stack([(real_parts * cosine) @ imaginary_parts for cosine in cosines])
    drive = drive.reshape(len(centres), len(modes), -1) * real(norm)
    return Waves(
        modes=modes,
        drive=drive,
        powers=moved(powers, np).astype(np.float64) * norm**2,
        momentum=one_sided - one_sided.swapaxes(1, 2),
    )


def _truncated_svd(
    matrix: DeviceReal,
    accuracy: float,
) -> tuple[DeviceReal, DeviceReal, DeviceReal]:
    """S**2, U S and V of the leading singular values, from the smaller of the two Gram matrices."""
    rows, columns = matrix.shape
    if rows >= columns:
        squares, right = _leading_eigenpairs(matrix.T @ matrix, accuracy)
        return squares, matrix @ right, right
    squares, left = _leading_eigenpairs(matrix @ matrix.T, accuracy)
    singular_values = np.sqrt(squares)
    return squares, left * singular_values, matrix.T @ (left / singular_values)


def _leading_eigenpairs(gram: DeviceReal, accuracy: float) -> tuple[DeviceReal, DeviceReal]:
    """The eigenvalues that hold all but `accuracy` of the trace, falling, and their vectors."""
    trace = float(np.trace(gram))
    if namespace(gram) is not np:
        return _eigenpairs_above(gram, accuracy * trace)
    # Cholesky's method with pivots finds the subspace cheaply, which leaves a small eigenproblem.
    [pstrf] = get_lapack_funcs(["pstrf"], [gram])
    smallest_pivot = 0.1 * accuracy * trace / len(gram)
    factor, pivots, rank, _ = pstrf(gram.T, tol=smallest_pivot, lower=1, overwrite_a=1)
    factor = np.tril(factor[:, :rank])[np.argsort(pivots)]
    values, vectors = _eigenpairs_above(factor.T @ factor, accuracy * trace)
    return values, factor @ (vectors / np.sqrt(values))


def _eigenpairs_above(matrix: DeviceReal, negligible: float) -> tuple[DeviceReal, DeviceReal]:
    """Falling eigenvalues and their vectors, less the smallest, which sum to under `negligible`."""
    values, vectors = np.linalg.eigh(matrix)
    dropped = int((np.cumsum(np.maximum(values, 0.0)) < negligible).sum())
    return values[dropped:][::-1], vectors[:, dropped:][:, ::-1].copy()
