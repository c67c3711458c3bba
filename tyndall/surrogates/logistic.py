"""Logistic regression, stored as an MLP with no hidden layer."""

from __future__ import annotations

import numpy as np
from sklearn.linear_model import LogisticRegression

from tyndall.surrogates.arrays import Array, Labels
from tyndall.surrogates.data.scaling import standardised
from tyndall.surrogates.mlp import MLP, Layer

_ABSENT_LOGIT = -30.0  # A class with no training rows gets a probability of about 1e-13.
_MAX_ITERATIONS = 2000


def fit_logistic(x: Array, y: Labels, classes: int, inverse_regularisation: float = 1.0) -> MLP:
    """Fit a multinomial logistic regression, in which every class weighs the same, however rare.

    The solver is scikit-learn's `LogisticRegression`, with an L2 penalty, on standardised inputs.

    Args:
        x: (rows, inputs), in any units.
        y: each row's class, counted from 0.
        classes: how many classes there are. Some may be missing from `y`.
        inverse_regularisation: scikit-learn's C. A smaller value keeps the weights smaller.

    Returns:
        A model that predicts (rows, classes) probabilities, and needs only NumPy and SciPy.

    Example:
        >>> import numpy as np
        >>> x = np.array([[0.0], [1.0], [3.0], [4.0]])
        >>> model = fit_logistic(x, np.array([0, 0, 1, 1]), classes=2)
        >>> model.predict(np.array([[2.0], [4.0]])).round(2).tolist()
        [[0.5, 0.5], [0.22, 0.78]]
    """
    shift = x.mean(axis=0)
    varies = np.ptp(x, axis=0) > 0
    scale = np.where(varies, x.std(axis=0), 1.0)

    present = np.unique(y)
    kernel = np.zeros((x.shape[1], classes), np.float32)
    bias = np.full(classes, _ABSENT_LOGIT, np.float32)
    bias[present] = 0.0
    if len(present) > 1:
        regression = LogisticRegression(
            C=inverse_regularisation,
            class_weight="balanced",
            max_iter=_MAX_ITERATIONS,
        )
        regression.fit(standardised(x, shift, scale), y)
        # Of two classes, scikit-learn gives weights to the second alone.
        weighted = present[1:] if len(present) == 2 else present
        kernel[:, weighted] = regression.coef_.T
        bias[weighted] = regression.intercept_
    return MLP([Layer(kernel, bias)], shift, scale, softmax=True)
