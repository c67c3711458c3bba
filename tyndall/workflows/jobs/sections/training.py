"""The sections of every report that show how training went, and whether more rows would help."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from tyndall.workflows.jobs import records
from tyndall.workflows.jobs.learning_curve import LearningCurve, verdict
from tyndall.workflows.jobs.records import Fit
from tyndall.workflows.report import Section

_WIDTH_IN = 10
_PANEL_HEIGHT_IN = 3.2
_MOST_COLUMNS = 3
_MOST_NAMED_LINES = 10  # Colours repeat after this.
_LOG_AXIS_RATIO = 10  # Values that span more get a logarithmic axis.


def training_sections(model_folder: Path) -> list[Section]:
    """The sections for what is recorded with a model. One that has no records gets none."""
    recorded = records.stored(model_folder)
    fits = [fit for fit in recorded.fits if fit.history.points]
    sections = []
    if fits:
        sections.append(_history_section(fits))
    if recorded.curves:
        sections.append(_curves_section(recorded.curves))
    return sections


def _history_section(fits: list[Fit]) -> Section:
    text = f"The loss is the {_either(fit.history.loss_name for fit in fits)}, on the training rows."
    validated = [fit for fit in fits if _is_validated(fit)]
    if validated:
        text += (
            f" The validation error is the {_either(fit.history.error_name for fit in validated)}, on rows that did "
            "not train that fit. If it rises while the loss falls, the model is learning its rows by heart."
        )
    table = pd.DataFrame([_last_row(fit) for fit in fits])
    return Section("Training", text, table, _history_figure(fits))


def _either(names: Iterable[str]) -> str:
    return " or the ".join(dict.fromkeys(names))


def _is_validated(fit: Fit) -> bool:
    return fit.history.points[-1].validation_error is not None


def _last_row(fit: Fit) -> dict[str, object]:
    last = fit.history.points[-1]
    row: dict[str, object] = {
        "Fit": fit.title,
        "Training rows": f"{fit.history.rows:,}",
        "Steps": f"{last.step:,}",
        "Last loss": last.loss,
        "Last validation error": "-",
    }
    if _is_validated(fit):
        row["Last validation error"] = last.validation_error
    return row


def _history_figure(fits: list[Fit]) -> Figure:
    """For each group, the losses beside the validation errors. They need not be the same measure."""
    groups = list(dict.fromkeys(fit.group for fit in fits))
    figure = Figure((_WIDTH_IN, _PANEL_HEIGHT_IN * len(groups)), layout="constrained")
    panels = figure.subplots(len(groups), 2, squeeze=False)
    for group, (loss_axes, error_axes) in zip(groups, panels, strict=True):
        _draw_group(loss_axes, error_axes, [fit for fit in fits if fit.group == group])
    return figure


def _draw_group(loss_axes: Axes, error_axes: Axes, fits: list[Fit]) -> None:
    lines: list[Line2D] = []
    for number, fit in enumerate(fits):
        steps, losses, errors = zip(*fit.history.points, strict=True)
        lines += loss_axes.plot(steps, losses, ".-", color=f"C{number}", markersize=3)
        if _is_validated(fit):
            error_axes.plot(steps, errors, ".-", color=f"C{number}", markersize=3)
    if 1 < len(fits) <= _MOST_NAMED_LINES:
        loss_axes.legend(lines, [fit.name for fit in fits], fontsize="small")

    for axes, quantity in ((loss_axes, "training loss"), (error_axes, "validation error")):
        axes.set_title(f"{fits[0].group}: {quantity}", parse_math=False)
        axes.set_xlabel(fits[0].history.step_name)
        axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
        axes.set_visible(bool(axes.lines))
        _choose_scale(axes)


def _choose_scale(axes: Axes) -> None:
    lowest, highest = axes.dataLim.intervaly
    if lowest > 0 and highest > _LOG_AXIS_RATIO * lowest:
        axes.set_yscale("log")


def _curves_section(curves: list[LearningCurve]) -> Section:
    text = (
        "The same learner was fitted to nested subsets of the training rows, and each fit was scored on the same "
        "validation rows. Bars are one standard error."
    )
    if any(curve.steps for curve in curves):
        text += " Every subset was trained for the same number of steps."
    if any(curve.model for curve in curves):
        text += (
            " To save time, that is fewer than the model took, and a longer training makes more use of its rows."
            ' `learning_curve = "full"` gives each subset the steps of the model.'
        )
    table = pd.DataFrame([_curve_row(curve) for curve in curves])
    return Section("Would more data help?", text, table, _curves_figure(curves))


def _curve_row(curve: LearningCurve) -> dict[str, str]:
    error = f"{curve.metric}, on {curve.validation_rows:,} validation {curve.unit}"
    return {"Model": curve.name, "Answer": verdict(curve), "Error": error}


def _curves_figure(curves: Sequence[LearningCurve]) -> Figure:
    columns = min(len(curves), _MOST_COLUMNS)
    rows = math.ceil(len(curves) / columns)
    width_in = min(_WIDTH_IN, columns * _WIDTH_IN / 2)
    figure = Figure((width_in, _PANEL_HEIGHT_IN * rows), layout="constrained")
    for number, curve in enumerate(curves, start=1):
        _draw_curve(figure.add_subplot(rows, columns, number), curve)
    return figure


def _draw_curve(axes: Axes, curve: LearningCurve) -> None:
    rows = [point.rows for point in curve.points]
    errors = [point.error for point in curve.points]
    bars = [point.standard_error for point in curve.points]
    axes.errorbar(rows, errors, bars, fmt="o-", color="C0", capsize=3, label=f"validation {curve.unit}")
    training_errors = [point.training_error for point in curve.points if point.training_error is not None]
    if len(training_errors) == len(rows):
        axes.plot(rows, training_errors, "o--", color="C1", fillstyle="none", label=f"its own training {curve.unit}")
    if curve.model:
        axes.plot(curve.model.rows, curve.model.error, "*", color="C0", markersize=11, label="the model itself")
    if curve.model and curve.model.training_error is not None:
        axes.plot(curve.model.rows, curve.model.training_error, "*", color="C1", markersize=11, fillstyle="none")

    axes.set_title(curve.name, parse_math=False)
    axes.set(xscale="log", xlabel=f"training {curve.unit}", ylabel="error")
    axes.set_xticks(rows, [f"{count:,}" for count in rows])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.update_datalim([(rows[0], 0)])  # So that a small change looks small.
    axes.autoscale_view()
    axes.set_ylim(bottom=0)
    axes.legend(fontsize="small")
