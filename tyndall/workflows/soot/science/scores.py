"""How far predicted optics are from solved ones, and which model comes closest."""

from collections.abc import Mapping

import numpy as np

from tyndall.kernels.arrays import Array

# Errors in Qabs, Qsca and g that count alike.
_EQUIVALENT_ERRORS = np.array([0.01, 0.04, 0.015])


def errors(predicted: Array, truth: Array) -> Array:
    """Signed errors of rows of Qabs, Qsca and g: relative in the first two, and absolute in g."""
    scale = truth.copy()
    scale[:, 2] = 1.0
    return (predicted - truth) / scale


def mean_absolute_errors(predicted: Array, truth: Array) -> Array:
    """The mean size of `errors`, for each of Qabs, Qsca and g."""
    return abs(errors(predicted, truth)).mean(axis=0)


def best_model(mean_errors: Mapping[str, Array]) -> str:
    """The name of the model whose errors are least, when each counts by how much it matters."""
    return min(mean_errors, key=lambda name: (mean_errors[name] / _EQUIVALENT_ERRORS).sum())
