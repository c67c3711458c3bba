"""The few incident fields that stand for light from every direction.

The mean over orientations is a sum over any orthonormal set of fields. Plane waves on a quadrature grid are such a
set, and their singular vectors on the aggregate are a far smaller one. A field takes conjugate values in opposite
directions, so half of the grid holds it, as real numbers.
"""

from dataclasses import dataclass
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.linalg import get_lapack_funcs

from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.devices import moved, namespace
from tyndall.kernels.tmatrix.modes import Modes, gauss


def band(extent: float, order: int, accuracy: float) -> int:
    """The highest harmonic in the product of two modes' patterns, on spheres up to `extent` apart."""
    return int(extent + 1.3 * (-np.log10(accuracy)) ** (2 / 3) * np.cbrt(extent)) + 2 * order + 2


def full_band(centres: Array, order: int, accuracy: float) -> int:
    return band(2.0 * np.linalg.norm(centres, axis=1).max(), order, accuracy)


def half_grid(centres: Array, order: int, accuracy: float) -> tuple[Array, Array, Array]:
    """Polar angles, azimuths and weights over the upper half of the sphere. The aggregate's long axis is z."""
    width = 2.0 * np.linalg.norm(centres[:, :2], axis=1).max()
    polar, weights = gauss(2 * (full_band(centres, order, accuracy) // 4 + 1))
    upper = polar < np.pi / 2
    counts = [band(width * np.sin(angle), order, accuracy) + 1 for angle in polar[upper]]
    azimuth = np.concatenate([2.0 * np.pi * np.arange(count) / count for count in counts])
    return np.repeat(polar[upper], counts), azimuth, np.repeat(4.0 * np.pi * weights[upper] / counts, counts)


def directions(polar: Array, azimuth: Array) -> Array:
    return np.array([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)])


def responses(
    modes: Modes,
    centres: Array,
    strengths: Array,
    polar: Array,
    azimuth: Array,
    scale: Array,
    dtype: DTypeLike,
    xp: ModuleType,
) -> NDArray:
    """What each plane wave, times `scale`, puts into each mode, times its strength: (rows, directions * 2)."""
    patterns = (modes.patterns(polar, azimuth).conj() * scale[:, None]).reshape(len(modes), -1)
    phases = np.repeat(np.exp(1j * (centres @ directions(polar, azimuth))).astype(dtype), 2, axis=1)
    found = xp.asarray(phases)[:, None] * xp.asarray(patterns.astype(dtype))
    found *= xp.asarray(strengths.astype(found.real.dtype))[..., None]
    return found.reshape(-1, found.shape[-1])


@dataclass(frozen=True)
class Waves:
    """The fields, strongest first.

    Attributes:
        drive: what each puts into each of the leading `modes`, times the mode's strength: (spheres, modes, fields).
        weights: the sum of its squares, by field.
        momentum: (3, fields, fields). Times i, this is each axis's direction cosine between two fields.
    """

    modes: Modes
    drive: NDArray
    weights: Array
    momentum: NDArray


def _leading_vectors(gram: NDArray, accuracy: float) -> tuple[NDArray, NDArray]:
    """The eigenvalues that hold all but that share of the trace, falling, and their vectors."""
    trace = float(np.trace(gram))
    if namespace(gram) is np:
        # Cholesky's method with pivots finds the subspace cheaply, which leaves a small eigenproblem.
        [pstrf] = get_lapack_funcs(["pstrf"], [gram])
        factor, pivots, rank, _ = pstrf(gram.T, tol=0.1 * accuracy * trace / len(gram), lower=1, overwrite_a=1)
        factor = np.tril(factor[:, :rank])[np.argsort(pivots)]
        values, vectors = np.linalg.eigh(factor.T @ factor)
    else:
        factor, (values, vectors) = None, np.linalg.eigh(gram)
    dropped = int((np.cumsum(np.maximum(values, 0.0)) < accuracy * trace).sum())
    values, vectors = values[dropped:][::-1], vectors[:, dropped:][:, ::-1].copy()
    return values, vectors if factor is None else factor @ (vectors / np.sqrt(values))


def incident_waves(modes: Modes, centres: Array, strengths: Array, accuracy: float, xp: ModuleType) -> Waves:
    polar, azimuth, weights = half_grid(centres, modes.order, accuracy)
    dtype, real = (np.complex64, np.float32) if accuracy >= 1e-5 else (np.complex128, np.float64)
    norm = strengths.max()  # Keeps single precision clear of underflow.
    matrix: NDArray = responses(modes, centres, strengths / norm, polar, azimuth, np.sqrt(weights), dtype, xp).view(
        real
    )
    if len(matrix) >= matrix.shape[1]:
        values, fields = _leading_vectors(matrix.T @ matrix, accuracy)
        drive = matrix @ fields
    else:
        values, vectors = _leading_vectors(matrix @ matrix.T, accuracy)
        drive, fields = vectors * np.sqrt(values), matrix.T @ (vectors / np.sqrt(values))
    cosines = xp.asarray(np.repeat(directions(polar, azimuth), 2, axis=1).astype(real))
    reals, imaginaries = fields[::2].T.copy(), fields[1::2].copy()
    half = np.stack([(reals * cosine) @ imaginaries for cosine in cosines])
    drive = drive.reshape(len(centres), len(modes), -1) * real(norm)
    return Waves(modes, drive, moved(values, np).astype(np.float64) * norm**2, half - half.swapaxes(1, 2))
