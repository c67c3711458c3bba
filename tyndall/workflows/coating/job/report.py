"""The coating job's report."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tyndall.kernels.arrays import Array
from tyndall.kernels.transport import adding_doubling
from tyndall.surrogates.data.scores import absolute_errors
from tyndall.workflows.coating.box import ABSORPTION_FLOOR, SCATTERING_FLOOR, stack_of
from tyndall.workflows.coating.job.train import table
from tyndall.workflows.coating.predictor import INPUTS, OUTPUTS, load_surrogate
from tyndall.workflows.report import Section
from tyndall.workflows.workflow import Stage

_PLOTTED = 3000


def sections(stage: Stage, folder: Path) -> list[Section]:
    surrogate, solver = load_surrogate(folder), stage.job.database.solver
    scores = {
        f"Network against {solver} labels, {name} rows": row for name, row in surrogate.model.notes["errors"].items()
    }
    rows, held = table(stage)
    first = slice(int(2 * _PLOTTED / max(stage.job.train.holdout, 0.005)))
    slabs, labels = np.hsplit(rows[first][held[first]].compute()[:_PLOTTED], [len(INPUTS)])
    text = f"Absolute errors of reflectance, absorptance and transmittance on simulated slabs: {surrogate.box}."
    if not len(slabs):
        return [Section("Errors", f"{text} No row was held out, so nothing here tests the model.", _table(scores))]

    predicted, truth = surrogate.evaluate(slabs), labels
    if solver == "monte-carlo":
        exact = adding_doubling(stack_of(dict(zip(INPUTS, slabs.T, strict=True))))
        truth = np.column_stack([getattr(exact, name) for name in OUTPUTS])
        scores["Network against adding-doubling, held out rows"] = absolute_errors(predicted - truth)
        scores["The labels' own noise, against adding-doubling"] = absolute_errors(labels - truth)
    return [
        Section("Errors", text, _table(scores)),
        Section("Held-out slabs", "The network against adding-doubling.", figure=_parity(truth, predicted)),
        Section(
            "Where the errors are", "Each held-out slab's largest error.", figure=_by_input(slabs, truth, predicted)
        ),
    ]


def _table(scores: dict[str, dict[str, float] | None]) -> pd.DataFrame:
    rows = [(name, f"{row['rows']:,}", row["mean"], row["rms"], row["worst"]) for name, row in scores.items() if row]
    return pd.DataFrame(rows, columns=["Comparison", "Slabs", "Mean", "RMS", "Worst"])


def _parity(truth: Array, predicted: Array) -> Figure:
    figure = Figure((10, 5.5), layout="constrained")
    for (top, bottom), name, x, y in zip(
        figure.subplots(2, 3, sharey="row").T, OUTPUTS, truth.T, predicted.T, strict=True
    ):
        top.axline((0, 0), slope=1, color="0.7", linewidth=1, zorder=0)
        top.scatter(x, y, s=4)
        top.set(title=name.capitalize(), ylabel="network")
        bottom.scatter(x, y - x, s=4, alpha=0.5)
        bottom.set(xlabel="adding-doubling", ylabel="difference")
        top.label_outer()
        bottom.label_outer()
    return figure


def _by_input(slabs: Array, truth: Array, predicted: Array) -> Figure:
    figure = Figure((10, 3), layout="constrained")
    error = np.maximum(abs(predicted - truth).max(axis=1), 1e-8)
    floors = (None, None, SCATTERING_FLOOR, ABSORPTION_FLOOR)
    for axes, name, x, floor in zip(figure.subplots(1, 4, sharey=True), INPUTS, slabs.T, floors, strict=True):
        axes.scatter(x if floor is None else np.maximum(x, floor), error, s=4, alpha=0.4)
        axes.set(
            xlabel=name.replace("_", " "), ylabel="error", xscale="linear" if floor is None else "log", yscale="log"
        )
        axes.label_outer()
    return figure
