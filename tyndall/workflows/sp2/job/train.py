"""Training and scoring the LightGBM models."""

import json
import logging
from pathlib import Path
from typing import Any

import dask
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from tyndall.core.atomic import write_text
from tyndall.core.errors import UserError
from tyndall.surrogates.boosting import Boosting, fit_boosting
from tyndall.surrogates.search import search
from tyndall.surrogates.splits import held_out
from tyndall.workflows.sp2 import instrument
from tyndall.workflows.sp2.io.dataset import loss_message
from tyndall.workflows.sp2.predictor import CALIBRATION, INDEX, window_tops
from tyndall.workflows.sp2.science.calibration import NOMINAL, NOMINAL_WARNING
from tyndall.workflows.sp2.science.chain import Chain
from tyndall.workflows.sp2.science.closure import Closure, describe
from tyndall.workflows.sp2.science.windows import TASKS, TRUTH, Task
from tyndall.workflows.workflow import Stage

log = logging.getLogger(__name__)

FEWEST_PARTICLES = 30
MANY_PARTICLES = 1000
"""With this many, one split gives a steady score."""

_SEARCHED_ROWS, _SHAP_ROWS, _PLOTTED_ROWS = 20_000, 300, 2000


def train(stage: Stage, folder: Path) -> None:
    rows, database = stage.rows, stage.job.database
    rates = dask.compute(rows["sample_rate_hz"].min().data, rows["sample_rate_hz"].max().data)
    if rates[0] != rates[1]:
        raise UserError(f"{stage.job.path}: the files have different sample rates. Give each instrument its own job.")
    calibration = instrument.calibration() if database.samples else Chain(database).calibration
    if calibration:
        calibration.save(folder / CALIBRATION)
    tasks = {name: task for name, task in TASKS.items() if database.samples or name != TRUTH}
    index: dict[str, Any] = {
        **database.model_dump(include={"window_offset", "m_core", "m_shell"}),
        "sample_rate_hz": float(rates[0]),
        "calibration": calibration.label if calibration else NOMINAL,
        "closure": _closure(rows),
        "damaged": _damaged(rows),
        "usable": {name: int(task.usable(rows).sum()) for name, task in tasks.items()},
        "tasks": [],
    }
    with stage.cluster() as client:
        for done, (name, task) in enumerate(tasks.items()):
            stage.progress("Models", done, len(tasks))
            chosen = _chosen(rows, task, index["usable"][name], stage.job.train.max_rows)
            if trained := _trained(name, chosen, stage, client):
                trained[0].save(folder / name, trained[1])
                index["tasks"].append(name)
            else:
                log.warning(
                    "No model for %s: %d usable particles are too few.", task.title.lower(), index["usable"][name]
                )
    stage.progress("Models", len(tasks), len(tasks))
    if not index["tasks"]:
        raise UserError(f"{stage.job.path}: a model needs {FEWEST_PARTICLES} usable particles. Add files or samples.")
    write_text(folder / INDEX, json.dumps(index, indent=2) + "\n")
    for message in [
        describe(index["closure"]),
        *index["damaged"],
        *[NOMINAL_WARNING] * (NOMINAL in index["calibration"]),
    ]:
        log.warning("%s", message)


def _closure(rows: xr.Dataset) -> dict[str, Any]:
    closure, needed = Closure(), rows[["kind", "low_gain", "scattering_height", "leo_height"]]
    for start in range(0, rows.sizes["row"], 2**22):
        closure.add(needed.isel(row=slice(start, start + 2**22)).load())
    return closure.figures()


def _damaged(rows: xr.Dataset) -> list[str]:
    if "file" not in rows.variables:
        return []
    lost = rows["lost_records"].data
    places, counts = dask.compute(np.flatnonzero(lost), lost[lost > 0])
    kept = rows["file_rows"].to_numpy()
    by_file = pd.Series(counts).groupby(np.searchsorted(np.cumsum(kept), places, side="right")).sum()
    return [loss_message(rows["file"].to_numpy()[file], count, kept[file]) for file, count in by_file.items()]


def _chosen(rows: xr.Dataset, task: Task, usable: int, most: int) -> dict[str, NDArray]:
    """The task's rows in memory, or an even sample of about `most`."""
    keep = task.usable(rows).data
    if usable > most:
        keep = keep & held_out(rows["row_key"].data, most / usable, seed=10**6)
    names = {*task.inputs, *task.outputs, *task.limits, "row_key", "diameter_nm", "block", "unseen"} & set(
        rows.variables
    )
    return dask.compute({name: rows[name].data[keep] for name in names})[0]


def errors(predicted: NDArray, label: NDArray) -> dict[str, float]:
    residual = predicted - label
    r2 = 1 - np.mean(residual**2) / max(np.var(label), 1e-30)
    return {"r2": float(r2), "rmse": float(np.sqrt(np.mean(residual**2))), "mae": float(abs(residual).mean())}


def _trained(name: str, rows: dict[str, NDArray], stage: Stage, client: Any) -> tuple[Boosting, dict[str, Any]] | None:
    """The first split's model, and its notes. Each split searches on its own training rows."""
    task, settings = TASKS[name], stage.job.train
    x, y = np.hstack([rows[window] for window in task.inputs]), np.column_stack([rows[label] for label in task.outputs])
    if name == TRUTH:
        tests = [rows["unseen"]]
    else:
        tests = [
            held_out(rows["row_key"], settings.holdout, seed)
            for seed in range(settings.repeats if len(x) < 5 * MANY_PARTICLES else 1)
        ]
    if len(x) < FEWEST_PARTICLES or not (tests := [test for test in tests if 3 <= test.sum() <= len(x) - 20]):
        return None
    models, scores, target = [], [], np.log(y.astype(float))
    for test in tests:
        best, fitted = settings.lightgbm, ~test
        if settings.search:
            groups = rows["block"][fitted] if name == TRUTH else None
            if groups is not None and len(set(groups)) < settings.folds:
                groups = None
            options = {"groups": groups, "folds": settings.folds, "max_rows": _SEARCHED_ROWS, "client": client}
            best = search(x[fitted], target[fitted, :1], best, settings.search, **options).best
        models.append((fit_boosting(x[fitted], target[fitted], best), best))
        predicted = np.exp(models[-1][0].predict(x[test]))
        scores += [{"label": label, **errors(predicted[:, i], y[test, i])} for i, label in enumerate(task.outputs)]

    (model, best), test = models[0], tests[0]
    predicted, tops = np.exp(model.predict(x[test]))[:, 0], window_tops(x[~test], len(task.inputs))
    shown = slice(None, None, -(-len(predicted) // _PLOTTED_ROWS))
    notes = {
        "particles": len(x),
        "tested": int(test.sum()),
        "splits": len(tests),
        "scores": pd.DataFrame(scores).groupby("label", sort=False).median().to_dict("index"),
        "settings": {key: getattr(best, key) for key in settings.search} | {"trees": model.boosters[0].num_trees()},
        "tops": [tops.min(axis=0).tolist(), tops.max(axis=0).tolist()],
        "shap": abs(model.contributions(x[test][:: -(-len(predicted) // _SHAP_ROWS)])[:, :-1]).mean(axis=0).tolist(),
        "points": np.column_stack([rows[task.size][test], y[test, 0], predicted])[shown].round(1).T.tolist(),
    }
    if name == TRUTH and (both := np.isfinite(leo := rows["diameter_nm"][test])).sum() > 1:
        truth = y[test, 0][both]
        notes["beside_leo"] = {
            "particles": int(both.sum()),
            "model": errors(predicted[both], truth),
            "leo": errors(leo[both], truth),
        }
        notes["leo_points"] = np.column_stack([truth, leo[both]])[shown].astype(float).round(1).T.tolist()
    return model, notes
