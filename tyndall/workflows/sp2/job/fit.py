"""Fitting and scoring the model of one task, with the splits and search of Tian et al. (2025)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tyndall.core.spread import Spread
from tyndall.kernels.arrays import Array, Mask
from tyndall.kernels.sp2.traces import Signal
from tyndall.surrogates.boosting import Boosting, BoostingSettings, fit_boosting
from tyndall.surrogates.search import search
from tyndall.surrogates.splits import held_out
from tyndall.workflows.sp2.job.settings import TrainSettings
from tyndall.workflows.sp2.predictor import BesideLeo, Score, TaskNotes
from tyndall.workflows.sp2.science.particles import Columns
from tyndall.workflows.sp2.science.windows import TASKS, TRUTH

FEWEST_PARTICLES = 30
_FEWEST_TESTED = 3
_FEWEST_TRAINED = 20
_ENOUGH_FOR_ONE_SPLIT = 5000

_SEARCHED_ROWS = 20_000
_SHAP_ROWS = 300
_PLOTTED_ROWS = 2000


class _Split(NamedTuple):
    """A model, the settings that its search chose, and its estimates for its test particles."""

    test: Mask
    model: Boosting
    chosen: BoostingSettings
    estimates: Array


def fit_task(
    name: str, particles: Columns, settings: TrainSettings, spread: Spread
) -> tuple[Boosting, TaskNotes] | None:
    """The first split's model, with the scores of all splits. None if the particles are too few."""
    task = TASKS[name]
    tests = _test_sets(name, particles, settings)
    if not tests:
        return None
    x = np.hstack([particles[window] for window in task.inputs])
    labels = np.column_stack([particles[label] for label in task.outputs])
    # A simulated file's particles share their conditions, so the search keeps each file together.
    files = particles["block"] if name == TRUTH else None
    splits = [_fit_split(x, labels, test, files, settings, spread) for test in tests]

    scores = {}
    for column, label in enumerate(task.outputs):
        by_split = [_score(split.estimates[:, column], labels[split.test, column]) for split in splits]
        scores[label] = _median_score(by_split)

    test, model, chosen, estimates = splits[0]
    chosen_values = {key: getattr(chosen, key) for key in settings.search}
    chosen_values["trees"] = model.boosters[0].num_trees()
    maxima = task.window_maxima(x[~test])
    plotted = _evenly(len(estimates), _PLOTTED_ROWS)
    notes = TaskNotes(
        particles=len(x),
        tested=len(estimates),
        splits=len(splits),
        scores=scores,
        settings=chosen_values,
        tops=[maxima.min(axis=0).tolist(), maxima.max(axis=0).tolist()],
        shap=_mean_absolute_shap(model, x[test]),
        points=_points([particles[task.size_column][test], labels[test, 0], estimates[:, 0]], plotted),
    )
    if name == TRUTH:
        notes = _compared_with_leo(notes, labels[test, 0], estimates[:, 0], particles["diameter_nm"][test], plotted)
    return model, notes


def _test_sets(name: str, particles: Columns, settings: TrainSettings) -> list[Mask]:
    """The test particles of each split that leaves enough on both sides."""
    count = len(particles["row_key"])
    if count < FEWEST_PARTICLES:
        return []
    if name == TRUTH:
        tests = [particles["unseen"]]
    else:
        repeats = settings.repeats if count < _ENOUGH_FOR_ONE_SPLIT else 1
        tests = [held_out(particles["row_key"], settings.holdout, seed) for seed in range(repeats)]
    return [test for test in tests if _FEWEST_TESTED <= test.sum() <= count - _FEWEST_TRAINED]


def _fit_split(
    x: Signal,
    labels: NDArray[np.floating],
    test: Mask,
    files: NDArray[np.integer] | None,
    settings: TrainSettings,
    spread: Spread,
) -> _Split:
    """Search and fit on the training particles alone. The model learns the labels' logarithms."""
    x_train = x[~test]
    y_train = np.log(labels[~test].astype(float))
    chosen = settings.lightgbm
    if settings.search:
        groups = None
        if files is not None and len(set(files[~test])) >= settings.folds:
            groups = files[~test]
        first_label = y_train[:, :1]
        chosen = search(
            x_train,
            first_label,
            settings.lightgbm,
            settings.search,
            groups=groups,
            folds=settings.folds,
            max_rows=_SEARCHED_ROWS,
            client=spread,
        ).best
    model = fit_boosting(x_train, y_train, chosen)
    return _Split(test, model, chosen, np.exp(model.predict(x[test])))


def _score(estimates: NDArray[np.floating], labels: NDArray[np.floating]) -> Score:
    residuals = estimates - labels
    mean_square = np.mean(residuals**2)
    return Score(
        r2=float(1 - mean_square / max(np.var(labels), 1e-30)),
        rmse=float(np.sqrt(mean_square)),
        mae=float(abs(residuals).mean()),
    )


def _median_score(scores: list[Score]) -> Score:
    return Score(
        r2=float(np.median([score.r2 for score in scores])),
        rmse=float(np.median([score.rmse for score in scores])),
        mae=float(np.median([score.mae for score in scores])),
    )


def _evenly(rows: int, most: int) -> slice:
    """Picks at most `most` of the rows, at even steps."""
    return slice(None, None, math.ceil(rows / most))


def _mean_absolute_shap(model: Boosting, x: Signal) -> list[float]:
    contributions = model.contributions(x[_evenly(len(x), _SHAP_ROWS)])
    by_input = contributions[:, :-1]  # The last column is the mean prediction.
    return abs(by_input).mean(axis=0).tolist()


def _points(columns: list[NDArray[np.floating]], plotted: slice) -> list[list[float]]:
    """Some rows of these columns, rounded, for the report to plot."""
    return [column[plotted].astype(float).round(1).tolist() for column in columns]


def _compared_with_leo(
    notes: TaskNotes, true_nm: NDArray[np.floating], model_nm: Array, leo_nm: NDArray[np.floating], plotted: slice
) -> TaskNotes:
    """The notes with the errors of the model and of LEO, on the particles that LEO could size."""
    sized = np.isfinite(leo_nm)
    if sized.sum() < 2:
        return notes
    beside_leo = BesideLeo(
        particles=int(sized.sum()),
        model=_score(model_nm[sized], true_nm[sized]),
        leo=_score(leo_nm[sized], true_nm[sized]),
    )
    leo_points = _points([true_nm[sized], leo_nm[sized]], plotted)
    return notes.model_copy(update={"beside_leo": beside_leo, "leo_points": leo_points})
