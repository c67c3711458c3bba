"""A fitted Gaussian process. Commands that only predict start here, so it needs none of SciPy. `gp` fits it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from tyndall.surrogates.arrays import Array
from tyndall.surrogates.base import Model, NamedArrays, Structure
from tyndall.surrogates.data.scaling import in_target_units, standardised
from tyndall.surrogates.gaussian_kernel import kernel_slices


@dataclass(frozen=True)
class Posterior:
    """The arrays of a fitted process, in standardised units, under the names that are stored.

    Attributes:
        centres: (landmarks, inputs).
        lengths: (outputs, inputs) length scales, for the kernel k = exp(-|(x - z) / length|**2).
        coefficients: (outputs, landmarks). The mean is k @ coefficients.
        explained: (outputs, landmarks, directions). The data explain the fraction
            |k @ explained|**2 of the prior variance.
        amplitudes: (outputs,) prior variances.
        noises: (outputs,) noise variances, as fractions of the prior's.
        shift: what standardising subtracts from each input, then from each target.
        scale: what it then divides by.
    """

    centres: Array
    lengths: Array
    coefficients: Array
    explained: Array
    amplitudes: Array
    noises: Array
    shift: Array
    scale: Array


class GaussianProcess(Model):
    """It predicts the posterior mean, and `deviation` says how sure that is."""

    kind = "gp"

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        self.outputs, self.inputs = posterior.lengths.shape

    def deviation(self, x: Array) -> Array:
        """The standard deviation of a new observation, noise included.

        Args:
            x: (rows, inputs).

        Returns:
            (rows, outputs), in the units of the targets.
        """
        posterior = self.posterior
        explained = np.empty((len(x), self.outputs))
        for output, factor in enumerate(posterior.explained):
            parts = [((kernel @ factor) ** 2).sum(axis=1) for kernel in self._kernels(x, output)]
            explained[:, output] = np.concatenate(parts)
        unexplained = np.maximum(1.0 - explained, 0.0)
        variance = posterior.amplitudes * (unexplained + posterior.noises)
        return np.sqrt(variance) * posterior.scale[self.inputs :]

    def _predict(self, x: Array) -> Array:
        posterior = self.posterior
        mean = np.empty((len(x), self.outputs))
        for output, coefficients in enumerate(posterior.coefficients):
            parts = [kernel @ coefficients for kernel in self._kernels(x, output)]
            mean[:, output] = np.concatenate(parts)
        return in_target_units(mean, posterior.shift, posterior.scale)

    def _kernels(self, x: Array, output: int) -> Iterator[Array]:
        """One output's kernel between `x` and the landmarks, a few rows at a time."""
        posterior = self.posterior
        lengths = posterior.lengths[output]
        x = standardised(x, posterior.shift, posterior.scale)
        return kernel_slices(x / lengths, posterior.centres / lengths)

    def _state(self) -> tuple[Structure, NamedArrays]:
        return {}, vars(self.posterior)

    @classmethod
    def _restore(cls, structure: Structure, arrays: NamedArrays) -> Self:
        return cls(Posterior(**arrays))
