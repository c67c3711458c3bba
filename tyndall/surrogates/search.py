"""Choosing a learner's settings by cross-validation, with Dask-ML fanning out the fits."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
import pandas as pd
from dask_ml.model_selection import GridSearchCV, RandomizedSearchCV
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

from tyndall.core.errors import UserError, suggestion
from tyndall.surrogates.base import LearnerSettings, Rows
from tyndall.surrogates.data.blocks import Blocks
from tyndall.surrogates.learners import fit

if TYPE_CHECKING:
    from distributed import Client

S = TypeVar("S", bound=LearnerSettings)


@dataclass(frozen=True)
class Search(Generic[S]):
    """`trials` has a row a candidate, best first: its settings, then `score` and `score_std` over the folds."""

    best: S
    trials: pd.DataFrame


class _Trial(BaseEstimator):
    """Any of our learners as a scikit-learn estimator whose parameters are its settings."""

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def set_params(self, **changes: Any) -> Self:
        self.settings = _changed(self.settings, changes)
        return self

    def fit(self, x: NDArray, y: NDArray) -> Self:
        self.model_ = fit(x, y, self.settings)
        return self

    def score(self, x: NDArray, y: NDArray) -> float:
        predicted = self.model_.predict(x)
        if self.model_.classes:
            return float(np.mean(np.take(self.model_.classes, predicted.argmax(axis=1)) == y[:, 0]))
        return -float(abs(predicted - y).mean())


def _changed(settings: S, changes: Mapping[str, Any]) -> S:
    return type(settings).model_validate(settings.model_dump() | dict(changes))


def search(
    x: Rows,
    y: Rows,
    settings: S,
    space: Mapping[str, Sequence[Any]],
    *,
    groups: Rows | None = None,
    folds: int = 5,
    trials: int | None = None,
    max_rows: int = 200_000,
    seed: int = 0,
    client: "Client | None" = None,
) -> Search[S]:
    """Try `settings` with each combination in `space`, or with `trials` random ones.

    The score is accuracy for a classifier, and otherwise the negative mean absolute error. Rows that share a
    value of `groups` (a day, a site) stay in one fold. Pass only training rows, and fit `best` afterwards.
    With one fold and no groups, a random 30% of the rows score each candidate.
    """
    for key, values in space.items():
        if key not in type(settings).model_fields:
            raise UserError(
                f'There is no setting "{key}" to search over. {suggestion(key, type(settings).model_fields)}'
            )
        for value in values:
            _changed(settings, {key: value})
    blocks = Blocks(x, y, client)
    x, y = blocks.in_memory(max_rows, seed)
    if groups is not None:
        groups = np.asarray(groups)[blocks.picks(max_rows, seed)]
    if (units := len(x) if groups is None else len(np.unique(groups))) < folds:
        raise UserError(f"{folds} folds need as many {'rows' if groups is None else 'groups'}, and there are {units}.")

    if groups is not None:
        splitter = GroupKFold(folds)
    else:
        splitter = (
            KFold(folds, shuffle=True, random_state=seed)
            if folds > 1
            else ShuffleSplit(1, test_size=0.3, random_state=seed)
        )
    options: dict[str, Any] = {"cv": splitter, "refit": False, "iid": False, "scheduler": client or "synchronous"}
    if trials is None:
        finder = GridSearchCV(_Trial(settings), dict(space), **options)
    else:
        finder = RandomizedSearchCV(_Trial(settings), dict(space), n_iter=trials, random_state=seed, **options)
    with client.as_current() if client else nullcontext():
        results = finder.fit(x, y, groups=groups).cv_results_
    table = pd.DataFrame(results["params"]).assign(
        score=results["mean_test_score"], score_std=results["std_test_score"]
    )
    table = table.sort_values("score", ascending=False, kind="stable")
    return Search(_changed(settings, results["params"][table.index[0]]), table.reset_index(drop=True))
