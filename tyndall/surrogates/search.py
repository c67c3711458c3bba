"""Choosing a learner's settings by cross-validation, with Dask-ML planning the fits."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Self, TypeVar

import dask
import numpy as np
import pandas as pd
from dask_ml.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator, GroupKFold, KFold, ShuffleSplit

from tyndall.core.errors import UserError, suggestion
from tyndall.core.spread import Spread
from tyndall.surrogates.arrays import AnyArray, Array
from tyndall.surrogates.base import LearnerSettings, Rows
from tyndall.surrogates.data.blocks import Blocks
from tyndall.surrogates.learners import fit
from tyndall.surrogates.sharing import Sharers, spread_of

Settings = TypeVar("Settings", bound=LearnerSettings)

_SINGLE_FOLD_FRACTION = 0.3


@dataclass(frozen=True)
class Search(Generic[Settings]):
    """What `search` found.

    Attributes:
        best: the settings that scored highest.
        trials: a row for each candidate, best first. The columns are the settings that were
            varied, then the mean `score` over the folds and its standard deviation, `score_std`.
    """

    best: Settings
    trials: pd.DataFrame


def search(
    x: Rows,
    y: Rows,
    settings: Settings,
    space: Mapping[str, Sequence[object]],
    *,
    groups: Rows | None = None,
    folds: int = 5,
    trials: int | None = None,
    max_rows: int = 200_000,
    seed: int = 0,
    client: Sharers = None,
) -> Search[Settings]:
    """Find a learner's best settings by cross-validation, with Dask-ML's grid or random search.

    A classifier's score is its accuracy. A regressor's is minus its mean absolute error, in the
    units of `y`. Pass only training rows, and fit `best` to them afterwards.

    Args:
        x: (rows, inputs), as a NumPy or Dask array.
        y: (rows, outputs), likewise.
        settings: the learner, with the values of the settings that are not varied.
        space: the values to try for each setting that is varied.
        groups: a value for each row, such as its day or site. Rows that share one stay in one fold.
        folds: how many. With one fold and no groups, a random 30% of the rows give the score.
        trials: how many random combinations to try. By default, all combinations are tried.
        max_rows: of more rows than this, a random sample is used, with a warning.
        seed: for that sample, the folds and the random combinations.
        client: the workers that share the fits, as for `learners.fit`.

    Returns:
        The `best` settings, and a table of all `trials`.

    Raises:
        UserError: for an unknown setting in `space`, or fewer rows or groups than folds.

    Example:
        >>> import numpy as np
        >>> from tyndall.surrogates.krr import KRRSettings
        >>> x = np.random.default_rng(0).random((100, 1))
        >>> found = search(x, np.sin(6 * x), KRRSettings(), {"gamma": [1e-4, 1.0, 1e4]})
        >>> found.best.gamma
        1.0
        >>> found.trials.columns.tolist()
        ['gamma', 'score', 'score_std']
    """
    _check_space(settings, space)
    blocks = Blocks(x, y, client)
    x, y = blocks.in_memory(max_rows, seed)
    if groups is not None:
        groups = np.asarray(groups)[blocks.sampled_rows(max_rows, seed)]

    candidate = _Candidate(type(settings), settings.model_dump())
    options = {
        "cv": _splitter(len(x), groups, folds, seed),
        "refit": False,
        "iid": False,  # Every fold counts the same, whatever its size.
        "scheduler": partial(_run_fits, spread_of(client)),
    }
    if trials is None:
        finder = GridSearchCV(candidate, dict(space), **options)
    else:
        finder = RandomizedSearchCV(
            candidate,
            dict(space),
            n_iter=trials,
            random_state=seed,
            **options,
        )
    results = finder.fit(x, y, groups=groups).cv_results_

    table = pd.DataFrame(results["params"])
    table["score"] = results["mean_test_score"]
    table["score_std"] = results["std_test_score"]
    table = table.sort_values("score", ascending=False, kind="stable")
    best_changes = results["params"][table.index[0]]
    return Search(best=_changed(settings, best_changes), trials=table.reset_index(drop=True))


def _run_fits(spread: Spread, graph: Mapping[Any, Any], fits: list[Any], **_: object) -> list[Any]:
    """The scheduler of Dask-ML's graph, which has a key for each fit and its score."""
    return list(spread(partial(dask.get, graph), fits, name=_fit_name))


def _fit_name(key: tuple[str, int, int]) -> str:
    _, candidate, fold = key
    return f"fold {fold + 1} of the search's candidate {candidate + 1}"


class _Candidate(BaseEstimator):
    """Any of our learners as a scikit-learn estimator whose parameters are its settings."""

    def __init__(self, kind: type[LearnerSettings], values: dict[str, object]) -> None:
        # Dask names its tasks after these. Unlike the settings, they give every run the same names.
        self.kind = kind
        self.values = values

    def set_params(self, **changes: object) -> Self:
        self.values = self.values | changes
        return self

    def fit(self, x: Array, y: Array) -> Self:
        self.model_ = fit(x, y, self.kind.model_validate(self.values))
        return self

    def score(self, x: Array, y: Array) -> float:
        predicted = self.model_.predict(x)
        if self.model_.classes:
            likeliest = np.take(self.model_.classes, predicted.argmax(axis=1))
            return float(np.mean(likeliest == y[:, 0]))
        return -float(abs(predicted - y).mean())


def _changed(settings: Settings, changes: Mapping[str, object]) -> Settings:
    """A copy with `changes`, which are validated, as they would not be by `model_copy`."""
    return type(settings).model_validate({**settings.model_dump(), **changes})


def _check_space(settings: LearnerSettings, space: Mapping[str, Sequence[object]]) -> None:
    """Refuse an unknown setting or a bad value before any time is spent on fits."""
    known = type(settings).model_fields
    for key, values in space.items():
        if key not in known:
            raise UserError(f'There is no setting "{key}" to search over. {suggestion(key, known)}')
        for value in values:
            _changed(settings, {key: value})


def _splitter(
    rows: int,
    groups: AnyArray | None,
    folds: int,
    seed: int,
) -> BaseCrossValidator | ShuffleSplit:
    if groups is not None:
        group_count = len(np.unique(groups))
        if group_count < folds:
            raise UserError(f"{folds} folds need as many groups, and there are {group_count}.")
        return GroupKFold(folds)

    if rows < folds:
        raise UserError(f"{folds} folds need as many rows, and there are {rows}.")
    if folds > 1:
        return KFold(folds, shuffle=True, random_state=seed)
    return ShuffleSplit(1, test_size=_SINGLE_FOLD_FRACTION, random_state=seed)
