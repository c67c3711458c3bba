"""The full-wave packing: one factor on Percus and Yevick's scattering, learned from Maxwell's equations.

    log(factor) = strength * coverage * learned(features)

`Crowd.strength` vanishes with the fraction and with the contrast, and `Crowd.coverage` for sizes and
materials that no database holds. So those limits do not depend on what was learned.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tyndall.kernels.arrays import Array, Mask
from tyndall.surrogates.gp_posterior import GaussianProcess
from tyndall.workflows.coating.science.crowd import Crowd, smooth_step

_MARGIN = 0.05  # Of a feature's range: how far past it the process is still asked.
_LIMIT_DEVIATION = 0.5  # An estimate of what a limit leaves open in log(factor), before the strength.
_MOST_LEARNED_DEVIATION = 0.7  # Before the strength. Past it, the process has seen nothing alike.


class Trust(NamedTuple):
    """How far to trust the factor, by wavelength.

    Attributes:
        deviation: the standard deviation of its logarithm.
        learned: True where solved slabs decide it, and False where a limit does.
    """

    deviation: Array
    learned: Mask


@dataclass(frozen=True)
class PackingModel:
    """A Gaussian process over `Crowd.features`, and the range of each that a packing job trained it on."""

    process: GaussianProcess
    lowest: Array
    highest: Array

    def factor(self, crowd: Crowd) -> Array:
        """What to multiply Percus and Yevick's mu_s by."""
        held, _ = self._held(crowd.features)
        learned = self.process.predict(held)[:, 0]
        return np.exp(crowd.strength * crowd.coverage * learned)

    def trust(self, crowd: Crowd) -> Trust:
        """The process's own deviation where it applies, and a fixed one for the share that is a limit."""
        held, beyond = self._held(crowd.features)
        deviation = self.process.deviation(held)[:, 0]
        learned_share = crowd.coverage * (1.0 - smooth_step(beyond, 0.0, 2.0))
        total = np.hypot(crowd.coverage * deviation, (1.0 - learned_share) * _LIMIT_DEVIATION)
        learned = (learned_share > 0.5) & (deviation < _MOST_LEARNED_DEVIATION)
        return Trust(crowd.strength * total, learned)

    def _held(self, features: Array) -> tuple[Array, Array]:
        """The features, levelling off smoothly past their range, and by how many margins the furthest is past it."""
        inside = np.clip(features, self.lowest, self.highest)
        margin = _MARGIN * np.maximum(self.highest - self.lowest, 1e-3)
        beyond = (features - inside) / margin
        return inside + margin * np.tanh(beyond), abs(beyond).max(axis=1)
