"""Tuning the classifier, and predicting each retrieval with a model that has not seen it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import ValidationError

from tyndall.core.errors import UserError
from tyndall.core.progress import Progress
from tyndall.core.spread import Spread
from tyndall.kernels.arrays import Array, Indices, Mask
from tyndall.surrogates.base import LearnerSettings, Model
from tyndall.surrogates.boosting import BoostingSettings
from tyndall.surrogates.forest import ForestSettings
from tyndall.surrogates.learners import fit
from tyndall.surrogates.search import search
from tyndall.surrogates.splits import fold_of
from tyndall.workflows.regimes.job.settings import RegimesJob, TrainSettings
from tyndall.workflows.regimes.predictor import regime_probabilities
from tyndall.workflows.regimes.science.collocation import Times

_SEARCHED_ROWS = 30_000

# The forest's trees and depths are those of do Rosário et al. (2026).
_SEARCH_SPACES: dict[str, dict[str, Sequence[float]]] = {
    "forest": {
        "trees": list(range(50, 501)),
        "max_depth": list(range(1, 21)),
        "min_leaf_rows": [1, 2, 4, 8],
    },
    "lightgbm": {
        "trees": list(range(50, 301)),
        "leaves": [4, 8, 16, 31],
        "learning_rate": [0.02, 0.05],
    },
}


def search_space(settings: TrainSettings) -> Mapping[str, Sequence[float]]:
    """The values that the search draws from, by the learner's keys."""
    if settings.search:
        return settings.search
    return _SEARCH_SPACES[settings.model]


@dataclass(frozen=True)
class Trainer:
    """Tunes and fits the job's learner on a choice of rows.

    Attributes:
        job: its `[train]` table picks the learner and the search.
        x: (row, feature) inputs.
        regime: each row's regime, from 1.
        days: each row's solar day.
        spread: shares out the fits and the trees.
    """

    job: RegimesJob
    x: Array
    regime: Indices
    days: Times
    spread: Spread

    def tune(self, rows: Mask) -> LearnerSettings:
        """The best settings of a random search, whose folds are blocked by day."""
        settings = self.job.train
        learner = ForestSettings if settings.model == "forest" else BoostingSettings
        space = search_space(settings)
        combinations = math.prod(len(values) for values in space.values())
        try:
            result = search(
                self.x[rows],
                self.regime[rows, None],
                learner(task="classification", seed=settings.seed),
                space,
                groups=self.days[rows],
                folds=min(settings.folds, len(np.unique(self.days[rows]))),
                trials=min(settings.trials, combinations),
                max_rows=_SEARCHED_ROWS,
                seed=settings.seed,
                client=self.spread,
            )
        except ValidationError as error:
            mistake = error.errors()[0]
            key = f"train.search.{mistake['loc'][0]}"
            raise UserError(f"{self.job.path}: {key}: {mistake['msg']}.") from None
        return result.best

    def fit(self, rows: Mask, learner: LearnerSettings) -> Model:
        """A classifier with these settings."""
        return fit(self.x[rows], self.regime[rows, None], learner, self.spread)


def make_splits(pairs: pd.DataFrame, days: Times, settings: TrainSettings) -> dict[str, Indices]:
    """Each row's fold when blocked by "day", at "random", and blocked by "site".

    A split that would put all rows in one fold is left out, as that by site is for a lone site.
    """
    retrieval = pd.util.hash_pandas_object(pairs[["site", "time"]], index=False).to_numpy()
    site = pairs["site"].rank(method="dense").to_numpy(int)
    splits = {
        "day": fold_of(days, settings.folds, settings.seed),
        "random": fold_of(retrieval, settings.folds, settings.seed),
        "site": site % settings.folds,
    }
    return {name: folds for name, folds in splits.items() if len(np.unique(folds)) > 1}


def held_out_probabilities(
    trainer: Trainer,
    splits: dict[str, Indices],
    best: LearnerSettings,
    regime_count: int,
    progress: Progress,
) -> dict[str, Array]:
    """For each split, the (row, regime) probabilities from the models of the other folds.

    The score by day is the headline, so each of its folds is tuned on its own training days, and no
    test day helps. The other splits take the `best` settings for all rows.
    """
    rounds = [(name, fold) for name, folds in splits.items() for fold in np.unique(folds)]
    probabilities = {name: np.zeros((len(trainer.x), regime_count)) for name in splits}
    for done, (name, fold) in enumerate(rounds, start=1):
        test = splits[name] == fold
        learner = trainer.tune(~test) if name == "day" else best
        model = trainer.fit(~test, learner)
        probabilities[name][test] = regime_probabilities(model, trainer.x[test], regime_count)
        progress("Folds", done, len(rounds))
    return probabilities
