"""Which mixtures a packing database holds. Lengths are times the wavenumber, and indices over the binder's."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tyndall.kernels.arrays import Array, ComplexArray
from tyndall.kernels.sobol import sobol
from tyndall.workflows.coating.job.packing.settings import CellSettings

MAIN_CLASSES = 5
"""The main kind of particle has this many sizes, of equal volume. One more class is the second kind."""

_DIMENSIONS = 10
_CLASS_DEVIATIONS = special.ndtri((np.arange(MAIN_CLASSES) + 0.5) / MAIN_CLASSES)

# Each pair is a cumulative share of the rows, and the value that is reached there. Pigments get the most rows.
_MAIN_INDEX = [(0.0, 0.55), (0.14, 0.9), (0.14, 1.06), (0.26, 1.25), (0.47, 1.6), (0.9, 2.05), (1.0, 2.8)]
_SECOND_INDEX = [(0.0, 0.62), (0.2, 0.72), (0.2, 0.95), (0.8, 1.15), (1.0, 1.9)]
_LOG_SPREAD = [(0.0, 0.0), (0.45, 0.0), (1.0, 0.55)]
_SECOND_SHARE = [(0.0, 0.0), (0.7, 0.0), (0.7, 0.15), (1.0, 0.8)]
_SECOND_SIZE_RATIO = [(0.0, 0.5), (0.25, 1.0), (1.0, 3.0)]
_ABSORPTION = [(0.0, 0.0), (0.87, 0.0), (0.92, 0.02), (0.97, 0.15), (1.0, 0.8)]
_CORE_RATIO = [(0.0, 0.65), (0.08, 0.95), (0.08, 1.0), (1.0, 1.0)]
_SHELL_INDEX = [(0.0, 0.95), (0.7, 1.1), (1.0, 1.4)]


@dataclass(frozen=True)
class Mixture:
    """A main kind of sphere, perhaps spread in size, absorbing or in a shell, and perhaps a second, clear kind.

    Attributes:
        x: the outer radius of each class, which is its size parameter.
        fractions: the fraction of the volume that each class fills.
        m: the main kind's index, inside any shell.
        core_ratio: the main kind's diameter inside its shell over the outer one. It is 1 without a shell.
        n_shell: the shell's index.
        n_second: the second kind's index.
    """

    x: Array
    fractions: Array
    m: complex
    core_ratio: float
    n_shell: float
    n_second: float

    @property
    def inner_indices(self) -> ComplexArray:
        """The index at the centre of each class."""
        return np.array([self.m] * MAIN_CLASSES + [self.n_second], complex)

    @property
    def outer_indices(self) -> ComplexArray:
        """The index at the surface of each class."""
        if self.core_ratio == 1.0:
            return self.inner_indices
        return np.array([self.n_shell] * MAIN_CLASSES + [self.n_second], complex)

    @property
    def core_ratios(self) -> Array:
        """By class."""
        return np.array([self.core_ratio] * MAIN_CLASSES + [1.0])


def draw_mixtures(settings: CellSettings, rows: range) -> list[Mixture]:
    """The mixtures of those rows of a Sobol design."""
    return [_mixture(settings, uniform) for uniform in sobol(rows, _DIMENSIONS, settings.seed)]


def _mixture(settings: CellSettings, uniform: Array) -> Mixture:
    main_x = np.exp(np.interp(uniform[0], [0, 1], np.log(settings.size_parameter)))
    fraction = np.interp(uniform[2], [0, 1], settings.volume_fraction)
    spread = _quantile(uniform[3], _LOG_SPREAD)
    second_share = _quantile(uniform[4], _SECOND_SHARE)
    second_x = main_x
    if second_share:
        second_x = main_x * _quantile(uniform[6], _SECOND_SIZE_RATIO)
    shares = np.append(np.full(MAIN_CLASSES, (1.0 - second_share) / MAIN_CLASSES), second_share)
    return Mixture(
        x=np.append(main_x * np.exp(spread * _CLASS_DEVIATIONS), second_x),
        fractions=fraction * shares,
        m=complex(_quantile(uniform[1], _MAIN_INDEX), _quantile(uniform[7], _ABSORPTION)),
        core_ratio=_quantile(uniform[8], _CORE_RATIO),
        n_shell=_quantile(uniform[9], _SHELL_INDEX),
        n_second=_quantile(uniform[5], _SECOND_INDEX),
    )


def _quantile(uniform: float, distribution: list[tuple[float, float]]) -> float:
    shares, values = np.array(distribution).T
    return float(np.interp(uniform, shares, values))
