"""The report of a soot job: the surrogate's errors, its test rows, and the rows that failed."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from tyndall.kernels.arrays import Array
from tyndall.workflows.jobs.models import open_model
from tyndall.workflows.report import Section
from tyndall.workflows.soot.job.experiments.report import experiment_sections
from tyndall.workflows.soot.job.settings import SootStage
from tyndall.workflows.soot.job.solved import SolvedRows, solved_rows
from tyndall.workflows.soot.predictor import (
    CENTRE,
    CentreNotes,
    Prediction,
    Surrogate,
    load_surrogate,
)
from tyndall.workflows.soot.science.particle import OUTPUTS, Particles, subset
from tyndall.workflows.soot.science.scores import errors

_MOST_POINTS = 3000
_MOST_REASONS = 20


def sections(stage: SootStage, folder: Path) -> list[Section]:
    """The report of the surrogate in `folder`, or of the experiments on an archive."""
    if not stage.job.database.samples:
        return experiment_sections(stage, folder)
    found = [_errors_section(folder)]
    rows = solved_rows(stage)
    if rows.test.any():
        found.append(_test_section(load_surrogate(folder), rows))
    found.append(_database_section(stage))
    return found


def _errors_section(folder: Path) -> Section:
    model, notes = open_model(folder, CENTRE, CentreNotes, "soot")
    scores = [(f"{kind}, validation rows", *score) for kind, score in notes.validation.items()]
    if notes.test is not None:
        scores.append((f"{model.kind}, {notes.test.rows:,} test rows", *notes.test.error))
        scores.append(("Share of those inside the 90% interval", *notes.test.coverage))
    text = (
        f"Mean errors on simulated aggregates, relative for q_abs and q_sca: {notes.box}. "
        f"The model is {model.kind}. A row is one random aggregate, so most of its error is that "
        "aggregate's own scatter about the mean."
    )
    return Section("Errors", text, pd.DataFrame(scores, columns=["Model", *OUTPUTS]))


def _test_section(surrogate: Surrogate, rows: SolvedRows) -> Section:
    shown = np.flatnonzero(rows.test)[:_MOST_POINTS]
    particles = subset(rows.particles, shown)
    figure = _errors_figure(particles, surrogate.predict(particles), rows.optics[shown])
    text = "Each aggregate against the model. A cross is outside its 90% interval."
    return Section("Test rows", text, figure=figure)


def _database_section(stage: SootStage) -> Section:
    rows = stage.rows[["failure", "error"]].compute()
    failed = int(rows["error"].isnull().sum())
    worst = float(rows["error"].max())
    text = f"{failed:,} rows failed. "
    text += f"The others' own estimates of the error in q_abs reach {worst:.2%}."

    failures = pd.Series(rows["failure"].values.tolist())
    reasons = failures[failures != ""].value_counts().head(_MOST_REASONS)
    if reasons.empty:
        return Section("The database", text)
    table = pd.DataFrame({"Reason": reasons.index, "Rows": reasons.values})
    return Section("The database", text, table)


def _errors_figure(particles: Particles, prediction: Prediction, truth: Array) -> Figure:
    monomers = particles["monomers"]
    dimensions = particles["fractal_dimension"]
    error = errors(prediction.mean, truth)
    covered = prediction.covers(truth)

    figure = Figure((11, 3.5), layout="constrained")
    panels = figure.subplots(1, len(OUTPUTS))
    for column, name in enumerate(OUTPUTS):
        axes = panels[column]
        inside = covered[:, column]
        for chosen, marker in ((~inside, "x"), (inside, ".")):
            points = axes.scatter(
                monomers[chosen],
                error[chosen, column],
                s=12,
                c=dimensions[chosen],
                marker=marker,
                vmin=dimensions.min(),
                vmax=dimensions.max(),
                linewidths=0.6,
            )
        axes.set(xscale="log", xlabel="monomers", title=f"error in {name}")
        # Plain numbers, since powers of ten would overlap.
        axes.xaxis.set(major_formatter=LogFormatter(), minor_formatter=LogFormatter())
    figure.colorbar(points, label="fractal dimension")
    return figure
