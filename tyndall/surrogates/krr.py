"""Kernel ridge regression with a Gaussian kernel: exact, or on landmarks (Nystrom) for any number of rows.

Everything is float64, at prediction too: the coefficients are large and cancel, so float32 is ten times less exact.
"""

from collections.abc import Mapping
from functools import reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy import linalg

from tyndall.core.errors import UserError
from tyndall.surrogates.base import LearnerSettings, Model, Rows
from tyndall.surrogates.data.blocks import Blocks

if TYPE_CHECKING:
    from distributed import Client

MAX_CENTRES = 20_000
_KERNEL_ELEMENTS = 2**21


class KRRSettings(LearnerSettings):
    """The kernel is exp(-gamma |x - z|**2), with gamma = 1 / inputs by default. Without `landmarks`, it is exact."""

    alpha: float = Field(1e-6, gt=0)
    gamma: float | None = Field(None, gt=0)
    landmarks: int | None = Field(None, ge=1, le=MAX_CENTRES)
    standardise: bool = True
    seed: int = Field(0, ge=0, lt=2**32)


def gaussian_kernel(x: NDArray, centres: NDArray) -> NDArray:
    """For inputs already scaled by the root of gamma. Distances are taken about the centres' mean, to keep digits."""
    origin = centres.mean(axis=0)
    x, centres = x - origin, centres - origin
    exponent = x @ (2.0 * centres.T)
    exponent -= (x**2).sum(axis=1)[:, None]
    exponent -= (centres**2).sum(axis=1)
    return np.exp(exponent, out=exponent)


def slices(rows: NDArray, centres: NDArray) -> list[NDArray]:
    step = max(_KERNEL_ELEMENTS // len(centres), 1)
    return np.split(rows, range(step, len(rows), step))


class KernelRidge(Model):
    """`shift` and `scale` apply to the inputs and then the outputs, and the inputs' scale includes gamma."""

    kind = "krr"

    def __init__(self, centres: NDArray, coefficients: NDArray, shift: NDArray, scale: NDArray) -> None:
        self.centres, self.coefficients, self.shift, self.scale = centres, coefficients, shift, scale
        self.inputs, self.outputs = centres.shape[1], coefficients.shape[1]

    def _predict(self, x: NDArray[np.float64]) -> NDArray:
        x = (x - self.shift[: self.inputs]) / self.scale[: self.inputs]
        y = np.concatenate(
            [gaussian_kernel(some, self.centres) @ self.coefficients for some in slices(x, self.centres)]
        )
        return y * self.scale[self.inputs :] + self.shift[self.inputs :]

    def _state(self) -> tuple[dict[str, Any], dict[str, NDArray]]:
        return {}, {name: getattr(self, name) for name in ("centres", "coefficients", "shift", "scale")}

    @classmethod
    def _restore(cls, structure: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Self:
        return cls(**arrays)


def fit_krr(x: Rows, y: Rows, settings: KRRSettings, client: "Client | None" = None) -> KernelRidge:
    blocks = Blocks(x, y, client)
    inputs, summary = blocks.inputs, blocks.summary
    if settings.landmarks is None and blocks.rows > MAX_CENTRES:
        raise UserError(
            f"Exact KRR takes up to {MAX_CENTRES:,} rows, not {blocks.rows:,}. Set `landmarks`, say to 2000."
        )
    shift, scale = (
        (summary.mean, summary.scale.copy()) if settings.standardise else (0 * summary.mean, summary.scale**0)
    )
    scale[:inputs] /= np.sqrt(settings.gamma or 1.0 / inputs)
    chosen = (np.hstack(blocks.sample(settings.landmarks or MAX_CENTRES, settings.seed)) - shift) / scale
    centres = chosen[:, :inputs]
    gram = gaussian_kernel(centres, centres)
    if settings.landmarks is None:
        return KernelRidge(centres, _ridge(gram, chosen[:, inputs:], settings.alpha), shift, scale)

    # Whiten first: the raw normal equations square a condition number that is already near 1e12.
    values, vectors = linalg.eigh(gram)
    kept = values > 1e-12 * values[-1]
    whitening = vectors[:, kept] / np.sqrt(values[kept])
    sums = reduce(np.add, blocks.map(normal_equations, centres, whitening, shift, scale))  # In a fixed order.
    rank = whitening.shape[1]
    return KernelRidge(centres, whitening @ _ridge(sums[:, :rank], sums[:, rank:], settings.alpha), shift, scale)


def normal_equations(block: NDArray, centres: NDArray, whitening: NDArray, shift: NDArray, scale: NDArray) -> NDArray:
    """F'F beside F'Y, for the block's whitened features F."""
    inputs, rank = centres.shape[1], whitening.shape[1]
    sums = np.zeros((rank, rank + block.shape[1] - inputs))
    for some in slices((block - shift) / scale, centres):
        features = gaussian_kernel(some[:, :inputs], centres) @ whitening
        sums[:, :rank] += features.T @ features
        sums[:, rank:] += features.T @ some[:, inputs:]
    return sums


def _ridge(matrix: NDArray, targets: NDArray, alpha: float) -> NDArray:
    matrix[np.diag_indices_from(matrix)] += alpha
    try:
        return linalg.cho_solve(linalg.cho_factor(matrix.T, overwrite_a=True, check_finite=False), targets)
    except linalg.LinAlgError:
        raise UserError(
            f"alpha = {alpha:g} is too small for these rows: the equations are singular. Raise it."
        ) from None
