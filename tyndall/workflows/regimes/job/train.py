"""Training the classifier, and scoring it on days that it has not seen."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import ValidationError
from sklearn.metrics import confusion_matrix

from tyndall.core.errors import UserError
from tyndall.io.write import write_table
from tyndall.surrogates.boosting import BoostingSettings
from tyndall.surrogates.forest import ForestSettings
from tyndall.surrogates.learners import fit
from tyndall.surrogates.search import search
from tyndall.surrogates.splits import fold_of
from tyndall.workflows.regimes.commands.optics import observed
from tyndall.workflows.regimes.predictor import CLASSIFIER, probabilities
from tyndall.workflows.regimes.science import catalogue, variables
from tyndall.workflows.workflow import Stage

log = logging.getLogger(__name__)

_SEARCHED_ROWS = 30_000
_SPACES: dict[str, dict[str, list[Any]]] = {
    "forest": {"trees": [*range(50, 501)], "max_depth": [*range(1, 21)], "min_leaf_rows": [1, 2, 4, 8]},
    "lightgbm": {"trees": [*range(50, 301)], "leaves": [4, 8, 16, 31], "learning_rate": [0.02, 0.05]},
}


def solar_days(pairs: pd.DataFrame) -> NDArray:
    """By the sun at each site, since an Asian or Pacific day straddles UTC midnight. All sites share a date."""
    local = pairs["time"] + pd.to_timedelta(((pairs["longitude"] + 180) % 360 - 180) / 15, "h")
    return pairs["time"].where(pairs["daily"], local).to_numpy("M8[D]")


def train(stage: Stage, folder: Path) -> None:
    database, settings = stage.job.database, stage.job.train
    regimes, pairs = (stage.products[name].load().to_dataframe() for name in ("regimes", "pairs"))
    pairs = pairs[pairs["gap"] == ""]
    days, y = solar_days(pairs), pairs[["regime"]].to_numpy()
    if (day_count := len(np.unique(days))) < 4 * settings.folds or pairs["regime"].nunique() < 2:
        raise UserError(
            f"{stage.job.path}: {settings.folds} folds need two regimes and {4 * settings.folds} days with both a "
            f"retrieval and fields, and there are {day_count} days. Add files."
        )
    derived = ("ratios" if database.direct_sun else "fractions") if settings.fractions else "none"
    values = pairs[database.inputs].to_numpy(float)
    x, names = variables.features(values, database.inputs, derived)
    learner = (ForestSettings if settings.model == "forest" else BoostingSettings)(
        task="classification", seed=settings.seed
    )
    space = settings.search or _SPACES[settings.model]
    site = pairs["site"].rank(method="dense").to_numpy(int)
    splits = {
        "day": fold_of(days, settings.folds, settings.seed),
        "random": fold_of(
            pd.util.hash_pandas_object(pairs[["site", "time"]], index=False).to_numpy(), settings.folds, settings.seed
        ),
        "site": site % settings.folds,
    }

    with stage.cluster() as client:

        def tuned(rows: NDArray[np.bool_]) -> Any:
            folds = min(settings.folds, len(np.unique(days[rows])))
            trials = min(settings.trials, int(np.prod([float(len(values)) for values in space.values()])))
            options = {
                "folds": folds,
                "trials": trials,
                "max_rows": _SEARCHED_ROWS,
                "seed": settings.seed,
                "client": client,
            }
            try:
                return search(x[rows], y[rows], learner, space, groups=days[rows], **options).best
            except ValidationError as error:
                raise UserError(
                    f"{stage.job.path}: train.search.{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}."
                ) from None

        best = tuned(np.ones(len(y), bool))
        predicted = {name: np.zeros((len(y), len(regimes))) for name, folds in splits.items() if len(set(folds)) > 1}
        rounds = [(name, splits[name] == fold) for name in predicted for fold in np.unique(splits[name])]
        majority = np.zeros(len(y), int)
        for done, (name, test) in enumerate(rounds, start=1):
            # The headline's folds each search on their own training days, so that no test day helps to tune.
            chosen = tuned(~test) if name == "day" else best
            predicted[name][test] = probabilities(fit(x[~test], y[~test], chosen, client), x[test], len(regimes))
            if name == "day":
                majority[test] = np.bincount(y[~test, 0]).argmax()
            stage.progress("Folds", done, len(rounds))
        model: Any = fit(x, y, best, client)

    accuracy = {name: float(np.mean(each.argmax(axis=1) + 1 == y[:, 0])) for name, each in predicted.items()}
    guess = predicted["day"].argmax(axis=1) + 1
    notes = {
        "inputs": database.inputs,
        "variables": database.variables,
        "derived": derived,
        "direct_sun": database.direct_sun,
        "range": [values.min(axis=0).tolist(), values.max(axis=0).tolist()],
        "settings": {key: getattr(best, key) for key in space},
        "accuracy": accuracy | {"majority": float(np.mean(majority == y[:, 0]))},
        "interval": _interval(guess == y[:, 0], days),
        "pairs": len(y),
        "days": day_count,
        "confusion": confusion_matrix(y[:, 0], guess, labels=regimes.index).tolist(),
        "importances": dict(zip(names, model.importances.tolist(), strict=True)),
        "ssa_rms": _ssa_errors(regimes, observed(pairs, "ssa"), y[:, 0], predicted["day"]),
    }
    model.save(folder / CLASSIFIER, notes)
    write_table(regimes, folder / catalogue.FILE)
    log.info(
        "Accuracy blocked by day: %.2f. Random split: %.2f. Commonest regime: %.2f.",
        *map(notes["accuracy"].get, ("day", "random", "majority")),
    )


def _interval(right: NDArray[np.bool_], days: NDArray) -> list[float]:
    """95%, from the spread between days."""
    by_day = pd.Series(right - right.mean()).groupby(days).sum()
    half = 1.96 * float(np.sqrt((by_day**2).sum())) / len(right)
    return [max(float(right.mean()) - half, 0.0), min(float(right.mean()) + half, 1.0)]


def _ssa_errors(regimes: pd.DataFrame, ssa: NDArray, regime: NDArray, chances: NDArray) -> dict[str, list[float]]:
    means, aod = observed(regimes, "ssa"), observed(regimes, "aod")
    if np.isnan(means).any() or not (known := ~np.isnan(ssa).any(axis=1)).any():
        return {}
    extinction = np.nan_to_num(aod / np.sqrt(aod[:, :1] * aod[:, 1:2]), nan=1.0)  # Over that near 550 nm.
    estimates = {
        "One mean for all": np.broadcast_to(ssa[known].mean(axis=0), ssa.shape),
        "The likeliest regime": means[chances.argmax(axis=1)],
        "Weighted by probability": chances @ (extinction * means) / (chances @ extinction),
        "The true regime": means[regime - 1],
    }
    return {name: np.sqrt(np.mean((each - ssa)[known] ** 2, axis=0)).tolist() for name, each in estimates.items()}
