"""The report of the npf job: the scores, and for a site's days the review."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from tyndall.workflows.npf.commands import review
from tyndall.workflows.npf.io.labels import CLASS_1, CLASS_2
from tyndall.workflows.npf.job.blocks import RECOVERED
from tyndall.workflows.npf.job.train import DAYS, TITLES, given_labels, verdict
from tyndall.workflows.npf.predictor import Classifier
from tyndall.workflows.report import Section
from tyndall.workflows.report.confusion import class_table, draw_confusion
from tyndall.workflows.workflow import Stage

_SCORES = {"balanced_accuracy": "Balanced accuracy", "auc": "AUC", "accuracy": "Accuracy over all classes"}


def sections(stage: Stage, folder: Path) -> list[Section]:
    classifier = Classifier(folder)
    found = score_sections(classifier.notes)
    if stage.job.database.samples:
        return [*found, _rates_section(stage.rows)]
    table = pd.read_csv(
        folder / DAYS,
        index_col="date",
        parse_dates=["date"],
        keep_default_na=False,
        na_values=[""],
        dtype={"label": str},
    )
    plots = stage.products["days"]["plot"].to_numpy()
    shown = review.sections(table, plots, classifier.classes, given_labels(stage), stage.job.output)
    return [*found, *shown] if stage.job.train.labels else [*shown, *found]


def score_sections(notes: Any) -> list[Section]:
    data, names = "simulated" if notes["simulated"] else "the given", list(notes["classes"])
    text = (
        f"{verdict(notes)} Scores are on {notes['tested']:,} of {data} days, whole {notes['split']}s left out. The "
        f"first two are of events against non-events, and the 95% intervals resample {notes['split']}s."
    )
    if notes["simulated"]:
        text += " Simulated days have no season, and their scores say little about real days."
    if notes["overruled"]:
        text += f" {notes['overruled']:,} more labelled days are not scored, because the coverage rule calls them bad."
    rows = [
        {
            "Model": TITLES[name],
            **{
                title: "{:.3f} ({:.2f} to {:.2f})".format(*score[key]) for key, title in _SCORES.items() if key in score
            },
        }
        for name, score in notes["scores"].items()
    ]
    matrices = [(np.array(notes["scores"][notes["model"]]["confusion"]), names)]
    if CLASS_1 in names and CLASS_2 in names:
        merged = ["class_1 + class_2" if name in (CLASS_1, CLASS_2) else name for name in names]
        into = np.array(merged)[:, None] == np.array(fewer := list(dict.fromkeys(merged)))
        matrices.append((into.T @ matrices[0][0] @ into, fewer))
    figure = Figure((5.5 * len(matrices), 4.6), layout="constrained")
    for axes, (counts, shown) in zip(figure.subplots(1, len(matrices), squeeze=False)[0], matrices, strict=True):
        draw_confusion(axes, counts, shown)
        axes.set_title(f"accuracy {np.trace(counts) / counts.sum():.2f}")
    table = pd.concat([class_table(*matrix) for matrix in matrices]).drop_duplicates("Class")
    return [
        Section("Scores" + " (simulated)" * notes["simulated"], text, pd.DataFrame(rows)),
        Section(
            "By class",
            f"Of {TITLES[notes['model']]}." + " The paper advises merging classes 1 and 2." * (len(matrices) > 1),
            table,
            figure,
        ),
    ]


def _rates_section(rows: xr.Dataset) -> Section:
    recovered = []
    for name in RECOVERED:
        truth = rows[f"true_{name}"].to_numpy()
        ratio = rows[name].to_numpy() / np.where(truth > 0, truth, np.nan)
        ratio = ratio[np.isfinite(ratio)]
        if len(ratio):
            recovered.append((name, len(ratio), f"{np.median(ratio):.2f}", f"{np.median(abs(ratio - 1)):.0%}"))
    table = pd.DataFrame(recovered, columns=["Quantity", "Events", "Median of measured / true", "Median error"])
    text = "Classes 1 and 2, seen through a sound inlet, as they were measured when the database was made."
    return Section("Rates against the truth (simulated)", text, table)
