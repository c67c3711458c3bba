"""The experiments of Romshoo et al. (2024) on their database, with a hold-out of whole series and a model of ours.

Every choice of settings is made within a split's training rows.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from tyndall.core.errors import UserError
from tyndall.io import write
from tyndall.io.indices import VISIBLE_NM
from tyndall.kernels.aggregates import PREFACTOR
from tyndall.kernels.arrays import Array
from tyndall.surrogates.krr import MAX_CENTRES, KRRSettings, fit_krr
from tyndall.surrogates.search import search
from tyndall.surrogates.splits import held_out
from tyndall.workflows.soot.job.archive import INPUTS, VARIABLES
from tyndall.workflows.soot.job.blocks import OUTPUTS
from tyndall.workflows.soot.science.features import from_logs, physics, to_logs
from tyndall.workflows.soot.science.materials import PAPER, named_indices
from tyndall.workflows.workflow import Stage

PREDICTIONS = "predictions.nc"
MODELS = {
    "published": "KRR, the authors' settings",
    "krr": "KRR, grid search",
    "mlp": "MLP",
    "physics": "KRR on physics",
}

_CHOICES = {"best": list(MODELS), "krr": ["published", "krr"], "mlp": ["mlp"]}
_PUBLISHED = {name: {"gamma": 0.75, "alpha": 1e-4} for name in ("random", "series")}  # Their released model's.
_PUBLISHED_OTHERWISE = {"gamma": 0.01, "alpha": 1e-3}
_PAPERS_GRID = {"alpha": [1e-4, 1e-3, 0.01, 0.05, 0.1, 0.5, 1.0], "gamma": [1e-4, 1e-3, 0.01, 0.05, 0.5, 0.75, 1.0]}
_OUR_GRID = {"alpha": [1e-4, 1e-3, 0.01, 0.1, 1.0], "gamma": [0.003, 0.01, 0.03, 0.1]}
# The rest of the features tell materials or generators apart, and the archive has one of each at a wavelength.
_OUR_FEATURES = [0, 1, 2, 4, 5, 6, 8]
_SCREENED_ROWS = 3000
_FINALISTS = 5
_FEWEST = 30


def _series(rows: pd.DataFrame) -> pd.Series:
    return 1000.0 * rows["fraction_of_coating"] + rows["fractal_dimension"]


def _marked(rows: pd.DataFrame, name: str, keys: Any) -> pd.Series:
    return (rows[name] == 1) | ((rows[name] < 0) & held_out(np.asarray(keys), 0.3))


Column = Callable[[pd.DataFrame], pd.Series]
SPLITS: dict[str, tuple[Column, Column | None]] = {
    "random": (lambda rows: _marked(rows, "test_random", rows["row_key"]), None),
    "series": (lambda rows: _marked(rows, "test_series", _series(rows)), _series),
    "df-inside": (lambda rows: rows["fractal_dimension"].between(2.1, 2.5), lambda rows: rows["fractal_dimension"]),
    "df-above": (lambda rows: rows["fractal_dimension"] >= 2.5, lambda rows: rows["fractal_dimension"]),
    "df-below": (lambda rows: rows["fractal_dimension"] <= 1.9, lambda rows: rows["fractal_dimension"]),
    "coating-inside": (
        lambda rows: rows["fraction_of_coating"].between(30, 50),
        lambda rows: rows["fraction_of_coating"],
    ),
    "coating-above": (lambda rows: rows["fraction_of_coating"] >= 70, lambda rows: rows["fraction_of_coating"]),
    "coating-below": (lambda rows: rows["fraction_of_coating"] <= 15, lambda rows: rows["fraction_of_coating"]),
}
"""Each split's test rows, and the groups that stay together while settings are chosen."""


def table(stage: Stage) -> pd.DataFrame:
    return stage.rows[[*VARIABLES, "row_key"]].to_dataframe().reset_index(drop=True)


def box_cox(inputs: Array, fitted: np.ndarray) -> Array:
    """Each column under the power that is likeliest for the fitted rows, and standardised on those."""
    columns = []
    for values in inputs.T + 1e-10:
        if np.ptp(values[fitted]) > 0:
            bent = stats.boxcox(values, stats.boxcox_normmax(values[fitted], method="mle"))
            columns.append((bent - bent[fitted].mean()) / bent[fitted].std())
    return np.column_stack(columns)


def _ridge_settings(rows: int, **settings: float) -> KRRSettings:
    return KRRSettings.model_validate(
        {"standardise": False, "landmarks": None if rows <= MAX_CENTRES else 4000, **settings}
    )


def _searched(x: Array, y: Array, groups: Array | None, client: Any) -> KRRSettings:
    """The best of the paper's grid. A sample screens it, and the random split's best few then get all rows."""
    base = _ridge_settings(len(x))
    step, folds = -(-len(x) // _SCREENED_ROWS), 1 if groups is None else 3
    some_groups = None if groups is None else groups[::step]
    found = search(x[::step], y[::step], base, _PAPERS_GRID, groups=some_groups, folds=folds, client=client)
    best = found.best
    if groups is None and step > 1:
        finalists = found.trials.head(_FINALISTS)
        gammas = [
            gamma for gamma in _PAPERS_GRID["gamma"] if gamma >= finalists["gamma"].min()
        ]  # More rows resolve more.
        best = search(
            x, y, base, {"alpha": sorted(set(finalists["alpha"]))[:2], "gamma": gammas}, folds=1, client=client
        ).best
    return best


def _on_physics(rows: pd.DataFrame, fitted: np.ndarray, groups: Array | None, client: Any) -> Array:
    """The surrogate's baseline and features. The database's multipole order changes with wavelength and coating."""
    core = rows["vol_equi_radius_inner"] / np.cbrt(rows["number_of_primary_particles"])
    soot, shell = named_indices(rows["wavelength"].clip(*VISIBLE_NM), PAPER)  # The learner corrects a rough index.
    particles = {
        "monomers": rows["number_of_primary_particles"],
        "core_size": 2.0 * np.pi * core / rows["wavelength"],
        "fractal_dimension": rows["fractal_dimension"],
        "coating_fraction": (1.0 - (core / rows["primary_particle_size"]) ** 3).round(6).clip(0.0),
        "soot_n": soot.real,
        "soot_k": soot.imag,
        "shell_n": shell.real,
        "shell_k": shell.imag,
    }
    known = physics({name: np.asarray(values) for name, values in particles.items()}, PREFACTOR)
    second_order = (rows["wavelength"] < 500) & (rows["fraction_of_coating"] > 0)
    x = np.column_stack([known.features[:, _OUR_FEATURES], second_order])
    y = to_logs(rows[list(OUTPUTS)].to_numpy()) - known.baseline
    steps = []
    for column in y.T[..., None]:  # Absorption is far smoother than the other two, so each gets its own settings.
        given = x[fitted], column[fitted]
        best = search(*given, KRRSettings(landmarks=300), _OUR_GRID, groups=groups, folds=3, client=client).best
        steps.append(fit_krr(*given, best.model_copy(update={"landmarks": 1000})).predict(x))
    return from_logs(known.baseline + np.hstack(steps))


def run_experiments(stage: Stage, folder: Path) -> None:
    """Store each model's predictions on each split's test rows."""
    rows, settings = table(stage), stage.job.train
    if settings.model not in _CHOICES:
        raise UserError(f'train.model is "{settings.model}", but the experiments on an archive take best, krr or mlp.')
    models = [model for model in _CHOICES[settings.model] if model != "krr" or settings.grid_search]
    y, names = rows[list(OUTPUTS)].to_numpy(), list(dict.fromkeys(settings.splits))
    predicted = np.full((len(names), len(models), *y.shape), np.nan, np.float32)
    chosen = np.full(predicted.shape[:2], "", object)
    with stage.cluster() as client:
        for number, name in enumerate(names):
            stage.progress("Splits", number, len(names))
            usable = (rows["flag"] == 0).to_numpy() | (name == "random")
            test, fitted = (usable & (SPLITS[name][0](rows).to_numpy() == side) for side in (True, False))
            groups = None if (grouping := SPLITS[name][1]) is None else grouping(rows).to_numpy()[fitted]
            if not test.any() or fitted.sum() < _FEWEST or (groups is not None and len(set(groups)) < 3):
                continue
            x = box_cox(rows[list(INPUTS)].to_numpy(), fitted)
            for place, model in enumerate(models):
                if model in ("published", "krr"):
                    ridge = _ridge_settings(fitted.sum(), **_PUBLISHED.get(name, _PUBLISHED_OTHERWISE))
                    ridge = _searched(x[fitted], y[fitted], groups, client) if model == "krr" else ridge
                    found = fit_krr(x[fitted], y[fitted], ridge).predict(x[test])
                    chosen[number, place] = f"gamma {ridge.gamma:g}, alpha {ridge.alpha:g}"
                elif model == "mlp":
                    from tyndall.surrogates.training.mlp import fit_mlp

                    found = fit_mlp(x[fitted], y[fitted], settings.network).predict(x[test])
                else:
                    found = _on_physics(rows, fitted & (rows["flag"] == 0).to_numpy(), groups, client)[test]
                predicted[number, place, test] = found
    stage.progress("Splits", len(names), len(names))
    if np.isnan(predicted).all():
        raise UserError("The archive has too few rows or series for any of the splits.")
    dataset = xr.Dataset(
        {
            "predicted": (("split", "model", "row", "output"), predicted),
            "krr_settings": (("split", "model"), chosen),
        },
        {"split": names, "model": models, "output": list(OUTPUTS)},
    )
    write.write_dataset(dataset, folder / PREDICTIONS)
