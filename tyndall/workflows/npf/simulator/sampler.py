"""The distributions that the simulator draws from."""

from collections.abc import Sequence

import numpy as np
from scipy.signal import lfilter

from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.science.days import SLOT_H, SLOTS


class Sampler:
    """Named distributions over one random stream."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random

    def happens(self, probability: float) -> bool:
        """True with that probability."""
        return self.random.random() < probability

    def index(self, probabilities: Sequence[float]) -> int:
        """0, 1, 2 and so on, each with its own probability."""
        return int(self.random.choice(len(probabilities), p=probabilities))

    def uniform(self, low: float, high: float) -> float:
        """Uniform between the bounds."""
        return self.random.uniform(low, high)

    def log_uniform(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return low * (high / low) ** self.random.random()

    def red_noise(self, deviation: float, memory_h: float, slots: int = SLOTS) -> Array:
        """A factor by slot, whose logarithm is a first-order autoregressive process."""
        correlation = np.exp(-SLOT_H / memory_h)
        innovations = self.random.standard_normal(slots)
        innovations[1:] *= np.sqrt(1 - correlation**2)
        return np.exp(deviation * lfilter([1], [1, -correlation], innovations))
