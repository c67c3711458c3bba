"""The coating job's report."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from tyndall.kernels.arrays import Array
from tyndall.kernels.transport import adding_doubling
from tyndall.surrogates.data.scores import absolute_errors
from tyndall.workflows.coating.box import ABSORPTION_FLOOR, SCATTERING_FLOOR, stack_of
from tyndall.workflows.coating.job.settings import SlabStage
from tyndall.workflows.coating.job.train import labelled_rows
from tyndall.workflows.coating.predictor import INPUTS, OUTPUTS, SlabNotes, load_surrogate
from tyndall.workflows.coating.science.solvers import outputs_of
from tyndall.workflows.report import Section

_MAX_PLOTTED = 3000
_SMALLEST_HOLDOUT = 0.005  # Bounds the rows that are read to find the plotted ones.
_SMALLEST_ERROR = 1e-8  # A logarithmic axis cannot show 0.
_LOG_AXIS_FLOORS = {"scattering_depth": SCATTERING_FLOOR, "absorption_depth": ABSORPTION_FLOOR}


def sections(stage: SlabStage, folder: Path) -> list[Section]:
    """The errors of the model in `folder`, as a table and on held-out slabs."""
    surrogate = load_surrogate(folder)
    solver = stage.job.database.solver
    scores = {}
    for split, errors in SlabNotes.model_validate(surrogate.model.notes).errors.items():
        scores[f"Network against {solver} labels, {split} rows"] = errors
    text = "Absolute errors of reflectance, absorptance and transmittance on simulated slabs: "
    text += f"{surrogate.box}."

    slabs, labels = _held_out_sample(stage)
    if not len(slabs):
        text += " No row was held out, so nothing here tests the model."
        return [Section("Errors", text, _score_table(scores))]

    predicted = surrogate.evaluate(slabs)
    exact = labels
    if solver == "monte-carlo":
        stack = stack_of(dict(zip(INPUTS, slabs.T, strict=True)))
        exact = outputs_of(adding_doubling(stack)).T
        scores["Network against adding-doubling, held out rows"] = absolute_errors(predicted - exact)
        scores["The labels' own noise, against adding-doubling"] = absolute_errors(labels - exact)

    parity = _parity_figure(exact, predicted)
    by_input = _error_figure(slabs, exact, predicted)
    return [
        Section("Errors", text, _score_table(scores)),
        Section("Held-out slabs", "The network against adding-doubling.", figure=parity),
        Section("Where the errors are", "Each held-out slab's largest error.", figure=by_input),
    ]


def _held_out_sample(stage: SlabStage) -> list[Array]:
    """The first held-out slabs, and their labels."""
    rows, split = labelled_rows(stage)
    holdout = max(stage.job.train.holdout, _SMALLEST_HOLDOUT)
    first = slice(int(2 * _MAX_PLOTTED / holdout))
    sample = rows[first][split.test[first]].compute()[:_MAX_PLOTTED]
    return np.hsplit(sample, [len(INPUTS)])


def _score_table(scores: Mapping[str, Mapping[str, float] | None]) -> pd.DataFrame:
    rows = []
    for comparison, errors in scores.items():
        if errors:
            slabs = f"{errors['rows']:,}"
            rows.append((comparison, slabs, errors["mean"], errors["rms"], errors["worst"]))
    return pd.DataFrame(rows, columns=["Comparison", "Slabs", "Mean", "RMS", "Worst"])


def _parity_figure(exact: Array, predicted: Array) -> Figure:
    figure = Figure((10, 5.5), layout="constrained")
    panels = figure.subplots(2, len(OUTPUTS), sharey="row")
    for column, name in enumerate(OUTPUTS):
        top, bottom = panels[:, column]
        x = exact[:, column]
        y = predicted[:, column]
        top.axline((0, 0), slope=1, color="0.7", linewidth=1, zorder=0)
        top.scatter(x, y, s=4)
        top.set(title=name.capitalize(), ylabel="network")
        top.label_outer()
        bottom.scatter(x, y - x, s=4, alpha=0.5)
        bottom.set(xlabel="adding-doubling", ylabel="difference")
        bottom.label_outer()
    return figure


def _error_figure(slabs: Array, exact: Array, predicted: Array) -> Figure:
    figure = Figure((10, 3), layout="constrained")
    panels = figure.subplots(1, len(INPUTS), sharey=True)
    error = np.maximum(abs(predicted - exact).max(axis=1), _SMALLEST_ERROR)
    for axes, name, values in zip(panels, INPUTS, slabs.T, strict=True):
        scale = "linear"
        if name in _LOG_AXIS_FLOORS:
            values = np.maximum(values, _LOG_AXIS_FLOORS[name])
            scale = "log"
        axes.scatter(values, error, s=4, alpha=0.4)
        axes.set(xlabel=name.replace("_", " "), ylabel="error", xscale=scale, yscale="log")
        axes.label_outer()
    return figure
