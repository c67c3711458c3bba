"""Gaussian process regression, with a length scale for each input and a process for each output.

The scales and the noise maximise the marginal likelihood of a sample. The posterior then takes all rows, through
landmarks (the projected process of Rasmussen and Williams, 2006, section 8.3.4).
"""

from collections.abc import Mapping
from functools import reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import linalg, optimize

from tyndall.surrogates.base import LearnerSettings, Model, Rows
from tyndall.surrogates.data.blocks import Blocks
from tyndall.surrogates.krr import gaussian_kernel, normal_equations, slices

if TYPE_CHECKING:
    from distributed import Client

_ARRAYS = ("centres", "lengths", "coefficients", "explained", "amplitudes", "noises", "shift", "scale")


class GPSettings(LearnerSettings):
    landmarks: int = Field(400, ge=1, le=5000)
    tuning_rows: int = Field(1500, ge=10, le=10_000)
    seed: int = Field(0, ge=0, lt=2**32)


class GaussianProcess(Model):
    """The arrays after `centres` have the outputs on their first axis. `noises` are over the prior's variance."""

    kind = "gp"

    def __init__(self, arrays: Mapping[str, NDArray]) -> None:
        self.arrays = dict(arrays)
        self.outputs, self.inputs = arrays["lengths"].shape

    def _by_output(self, x: NDArray, variance: bool) -> NDArray:
        own, found = self.arrays, np.empty((len(x), self.outputs))
        x = (x - own["shift"][: self.inputs]) / own["scale"][: self.inputs]
        for i, lengths in enumerate(own["lengths"]):
            kernels = (gaussian_kernel(some / lengths, own["centres"] / lengths) for some in slices(x, own["centres"]))
            parts = [
                ((k @ own["explained"][i]) ** 2).sum(axis=1) if variance else k @ own["coefficients"][i]
                for k in kernels
            ]
            found[:, i] = np.concatenate(parts)
        return found

    def _predict(self, x: NDArray[np.float64]) -> NDArray:
        return self._by_output(x, False) * self.arrays["scale"][self.inputs :] + self.arrays["shift"][self.inputs :]

    def deviation(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        """The standard deviation of a new observation, noise included."""
        left = np.maximum(1.0 - self._by_output(x, True), 0.0) + self.arrays["noises"]
        return np.sqrt(self.arrays["amplitudes"] * left) * self.arrays["scale"][self.inputs :]

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        return {}, self.arrays

    @classmethod
    def _restore(cls, structure: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Self:
        return cls({name: arrays[name] for name in _ARRAYS})


def _evidence(logs: NDArray, x: NDArray, y: NDArray) -> tuple[float, NDArray, float]:
    """The negative log likelihood a row, its gradient in the logs of lengths and noise, and the best prior variance."""
    scaled, noise = x / np.exp(logs[:-1]), np.exp(logs[-1])
    kernel = gaussian_kernel(scaled, scaled)
    factor = linalg.cholesky(kernel + noise * np.eye(len(x)), lower=True, check_finite=False)
    inverse = linalg.lapack.dpotri(factor, lower=1)[0]
    inverse += np.tril(inverse, -1).T
    weights = inverse @ y
    amplitude = max(y @ weights / len(y), 1e-300)
    slope = inverse - np.outer(weights, weights / amplitude)
    by_noise = noise * np.trace(slope)
    slope *= kernel
    by_length = 4.0 * (slope.sum(axis=1) @ scaled**2 - (scaled * (slope @ scaled)).sum(axis=0))
    value = np.log(amplitude) + 2.0 * np.log(np.diag(factor)).mean()
    return 0.5 * value, 0.5 * np.append(by_length, by_noise) / len(y), amplitude


def fit_gp(x: Rows, y: Rows, settings: GPSettings, client: "Client | None" = None) -> GaussianProcess:
    blocks = Blocks(x, y, client)
    inputs, shift, scale = blocks.inputs, blocks.summary.mean, blocks.summary.scale
    sample = (np.hstack(blocks.sample(settings.tuning_rows, settings.seed)) - shift) / scale
    centres = (blocks.sample(settings.landmarks, settings.seed + 1)[0] - shift[:inputs]) / scale[:inputs]
    fitted = []
    for output in range(blocks.outputs):
        given = sample[:, :inputs], sample[:, inputs + output]
        logs = optimize.minimize(
            lambda logs, *rows: _evidence(logs, *rows)[:2],
            np.append(np.full(inputs, np.log(2.0 * np.sqrt(inputs))), -4.0),
            given,
            method="L-BFGS-B",
            jac=True,
            bounds=[(-3.0, 7.0)] * inputs + [(-18.0, 3.0)],
            options={"maxfun": 50, "ftol": 1e-4},
        ).x
        lengths, noise = np.exp(logs[:-1]), np.exp(logs[-1])
        values, vectors = linalg.eigh(gaussian_kernel(centres / lengths, centres / lengths))
        kept = values > 1e-12 * values[-1]
        whitening = vectors * (kept / np.sqrt(np.where(kept, values, 1.0)))
        stretched = scale * np.r_[lengths, np.ones(blocks.outputs)]
        sums = reduce(np.add, blocks.map(normal_equations, centres / lengths, whitening, shift, stretched))
        seen, axes = linalg.eigh(sums[:, : len(centres)])
        seen, basis = np.maximum(seen, 0.0), whitening @ axes
        coefficients = basis @ (axes.T @ sums[:, len(centres) + output] / (seen + noise))
        fitted.append(
            (lengths, coefficients, basis * np.sqrt(seen / (seen + noise)), _evidence(logs, *given)[2], noise)
        )
    return GaussianProcess(
        dict(zip(_ARRAYS, (centres, *map(np.array, zip(*fitted, strict=True)), shift, scale), strict=True))
    )
