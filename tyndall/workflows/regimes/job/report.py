"""The report of the regimes job."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from tyndall.surrogates.base import load_model
from tyndall.workflows.regimes.commands.cluster_report import properties_figure, regime_table
from tyndall.workflows.regimes.io.aeronet import WAVELENGTHS_NM
from tyndall.workflows.regimes.predictor import CLASSIFIER
from tyndall.workflows.regimes.science.catalogue import load_regimes
from tyndall.workflows.report import Section
from tyndall.workflows.report.confusion import class_table, draw_confusion
from tyndall.workflows.workflow import Stage

_SPLITS = {
    "day": ("Blocked by day", "The headline. Each fold has its own search, also blocked by day."),
    "site": ("Blocked by site", "For a place with no photometer. Neighbouring sites still share their days."),
    "random": ("Random, as in the paper", "It can be far too high: retrievals of one day fall on both sides."),
    "majority": ("Always the commonest regime", "The score to beat."),
}
_LISTED = 30


def sections(stage: Stage, folder: Path) -> list[Section]:
    notes, regimes = load_model(folder / CLASSIFIER).notes, load_regimes(folder)
    pairs, names = stage.products["pairs"][["site", "time", "gap"]].load().to_dataframe(), list(regimes["name"])
    low, high = notes["interval"]
    text = (
        f"{notes['accuracy']['day']:.2f} (95%: {low:.2f} to {high:.2f}) by {stage.job.train.folds} folds of "
        f"{notes['pairs']:,} retrievals of {notes['days']:,} days, at {_some(pairs['site'])}. The predictors are "
        f"{', '.join(notes['inputs'])}. The stored model is fitted to all of them, with "
        f"{', '.join(f'{key} {value}' for key, value in notes['settings'].items())}."
    )
    scores = [
        (title, f"{notes['accuracy'][key]:.3f}", remark)
        for key, (title, remark) in _SPLITS.items()
        if key in notes["accuracy"]
    ]
    found = [
        Section("Accuracy", text, pd.DataFrame(scores, columns=["Split", "Accuracy", ""])),
        Section("By regime", "Blocked by day.", class_table(notes["confusion"], names), _figure(notes, names)),
    ]
    if notes["ssa_rms"]:
        errors = pd.DataFrame(notes["ssa_rms"], [f"{nm} nm" for nm in WAVELENGTHS_NM]).T.map("{:.4f}".format)
        found.append(
            Section(
                "Error in SSA",
                "Root-mean-square against each retrieval, blocked by day.",
                errors.reset_index(names="Estimate"),
            )
        )
    text = f"{len(pairs):,} of the {stage.products['pairs'].retrievals_read:,} retrievals pass the screening."
    found.append(Section("Regimes", text, regime_table(regimes), properties_figure(regimes)))
    if len(missed := pairs[pairs["gap"] != ""]):
        rows = [
            (gap, len(part), _some(part["site"]), _some(part["time"].dt.strftime("%Y-%m")))
            for gap, part in missed.groupby("gap")
        ]
        found.append(
            Section(
                "Retrievals without a pair",
                table=pd.DataFrame(rows, columns=["Reason", "Retrievals", "Sites", "Months"]),
            )
        )
    return found


def _some(values: pd.Series) -> str:
    distinct = sorted(set(values))
    return ", ".join(distinct[:_LISTED]) + f" and {len(distinct) - _LISTED} more" * (len(distinct) > _LISTED)


def _figure(notes: Any, names: list[str]) -> Figure:
    figure = Figure((11, 4.6), layout="constrained")
    confusion, importances = figure.subplots(1, 2)
    draw_confusion(confusion, notes["confusion"], names)
    ranked = pd.Series(notes["importances"]).nlargest(20)[::-1]
    importances.barh(ranked.index, ranked)
    importances.set(xlabel="importance: share of the gain from splits")
    return figure
