"""The stored classifier of a regimes job."""

import numpy as np
from numpy.typing import NDArray

from tyndall.surrogates.base import Model

CLASSIFIER = "classifier"


def probabilities(model: Model, x: NDArray, regimes: int) -> NDArray[np.float64]:
    """A column for each regime, including any that training lacked."""
    found = np.zeros((len(x), regimes))
    found[:, np.subtract(model.classes or [], 1)] = model.predict(x)
    return found
