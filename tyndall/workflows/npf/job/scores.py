"""Scores of held-out days, with intervals from resampling whole months or years."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix, roc_auc_score

from tyndall.workflows.npf.predictor import decide

_RESAMPLES = 300


def _figures(y: NDArray, chosen: NDArray, odds: NDArray, event: NDArray, quiet: NDArray) -> list[float]:
    if not (event.any() and quiet.any()):
        return [np.nan, np.nan, float(np.mean(chosen == y))]
    auc = roc_auc_score(event[event | quiet], odds[event | quiet])
    return [(np.mean(odds[event] > 0.5) + np.mean(odds[quiet] <= 0.5)) / 2, auc, float(np.mean(chosen == y))]


def scores(y: NDArray, chances: NDArray, groups: NDArray, is_event: NDArray, is_quiet: NDArray) -> dict[str, Any]:
    """Each as [value, low, high]. The first two are of events against non-events, on days that are one or the other."""
    for_event, against = chances[:, is_event].sum(axis=1), chances[:, is_quiet].sum(axis=1)
    chosen = decide(chances, is_event)[0]
    columns = y, chosen, for_event / np.maximum(for_event + against, 1e-30), is_event[y], is_quiet[y]
    members, random = [np.flatnonzero(groups == group) for group in np.unique(groups)], np.random.default_rng(0)
    draws = (
        np.concatenate([members[i] for i in random.integers(len(members), size=len(members))])
        for _ in range(_RESAMPLES)
    )
    resampled = np.array([_figures(*(column[rows] for column in columns)) for rows in draws])
    found = {
        name: [float(value), *np.nanquantile(spread, [0.025, 0.975]).tolist()]
        for name, value, spread in zip(
            ("balanced_accuracy", "auc", "accuracy"), _figures(*columns), resampled.T, strict=True
        )
        if np.isfinite(value)
    }
    return found | {"confusion": confusion_matrix(y, chosen, labels=range(chances.shape[1])).tolist()}
