"""The report of a soot job that simulated its database."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from tyndall.kernels.arrays import Array
from tyndall.workflows.report import Section
from tyndall.workflows.soot.job.blocks import OUTPUTS
from tyndall.workflows.soot.job.train import TEST, errors, table
from tyndall.workflows.soot.predictor import Prediction, load_surrogate
from tyndall.workflows.workflow import Stage

_PLOTTED = 3000


def sections(stage: Stage, folder: Path) -> list[Section]:
    surrogate = load_surrogate(folder)
    notes = surrogate.centre.notes
    scores = [(f"{kind}, validation rows", *score) for kind, score in notes["validation"].items()]
    if test := notes.get("test"):
        scores += [
            (f"{surrogate.name}, {test['rows']:,} test rows", *test["error"]),
            ("Share of those inside the 90% interval", *test["coverage"]),
        ]
    text = (
        f"Mean errors on simulated aggregates, relative for q_abs and q_sca: {surrogate.box}. "
        f"The model is {surrogate.name}. "
        "A row is one random aggregate, so most of its error is that aggregate's own scatter about the mean."
    )
    found = [Section("Errors", text, pd.DataFrame(scores, columns=["Model", *OUTPUTS]))]
    particles, truth, parts = table(stage)
    if len(shown := np.flatnonzero(parts == TEST)[:_PLOTTED]):
        predicted = surrogate.predict({name: values[shown] for name, values in particles.items()})
        figure = _residuals(
            particles["monomers"][shown], particles["fractal_dimension"][shown], predicted, truth[shown]
        )
        found.append(
            Section(
                "Test rows", "Each aggregate against the model. A cross is outside its 90% interval.", figure=figure
            )
        )
    rows = stage.rows[["failure", "error"]].compute()
    reasons = pd.Series(rows["failure"].values.tolist()).loc[lambda each: each != ""].value_counts().head(20)
    failed, worst = int(rows["error"].isnull().sum()), float(rows["error"].max())
    text = f"{failed:,} rows failed. The others' own estimates of the error in q_abs reach {worst:.2%}."
    return [
        *found,
        Section(
            "The database",
            text,
            pd.DataFrame({"Reason": reasons.index, "Rows": reasons.values}) if len(reasons) else None,
        ),
    ]


def _residuals(monomers: Array, dimensions: Array, predicted: Prediction, truth: Array) -> Figure:
    figure = Figure((11, 3.5), layout="constrained")
    held = (predicted.lower <= truth) & (truth <= predicted.upper)
    for axes, name, error, inside in zip(
        figure.subplots(1, 3), OUTPUTS, errors(predicted.mean, truth).T, held.T, strict=True
    ):
        for some, marker in ((~inside, "x"), (inside, ".")):
            points = axes.scatter(
                monomers[some],
                error[some],
                12,
                dimensions[some],
                marker=marker,
                vmin=dimensions.min(),
                vmax=dimensions.max(),
                linewidths=0.6,
            )
        axes.set(xscale="log", xlabel="monomers", title=f"error in {name}")
        axes.xaxis.set(major_formatter=LogFormatter(), minor_formatter=LogFormatter())  # Powers of ten would overlap.
    figure.colorbar(points, label="fractal dimension")
    return figure
