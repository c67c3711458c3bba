"""The report of the sp2 job."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tyndall.workflows.report import Section
from tyndall.workflows.sp2.job.train import MANY_PARTICLES
from tyndall.workflows.sp2.predictor import Models
from tyndall.workflows.sp2.science.closure import describe
from tyndall.workflows.sp2.science.windows import OFFSETS, TASKS, TRUTH, WINDOWS, Task
from tyndall.workflows.workflow import Stage

_TOO_FEW = MANY_PARTICLES // 5


def sections(stage: Stage, folder: Path) -> list[Section]:
    models = Models(folder)
    data, index = "simulated" if stage.job.database.samples else "measured", models.index
    rows = [
        {
            "Model": TASKS[name].title,
            "Quantity": label,
            "Particles": f"{model.notes['particles']:,}"
            + " (too few to judge)" * (model.notes["particles"] < _TOO_FEW),
            "Splits": model.notes["splits"],
            **_cells(score),
        }
        for name, model in models.by_task.items()
        for label, score in model.notes["scores"].items()
    ]
    holdout = stage.job.train.holdout
    text = (
        f"On {data} particles that the models did not see: the median over random {1 - holdout:.0%}/{holdout:.0%} "
        "splits, each with its own search. Labels come from the physical chain, so a high score shows agreement "
        f"with that chain, errors and all. Calibration: {index['calibration']}. {describe(index['closure'])}"
    )
    for name in [name for name in index["usable"] if name not in models.by_task]:
        text += f" {TASKS[name].title}: no model, from {index['usable'][name]} usable particles."
    found = [Section(f"Scores ({data})", text, pd.DataFrame(rows))]
    if TRUTH in models.by_task and (beside := models.by_task[TRUTH].notes.get("beside_leo")):
        text = (
            f"Diameters of {beside['particles']:,} coated particles, in nm, from files whose laser power, beam shape "
            f"and coating all lie outside those of training. The model's RMSE is "
            f"{beside['model']['rmse'] / beside['leo']['rmse']:.2f} of LEO's."
        )
        table = pd.DataFrame(
            [
                {"Method": name, **_cells(beside[key])}
                for key, name in (("leo", "LEO"), ("model", "Model trained on truth"))
            ]
        )
        found.append(Section("Against the truth (simulated)", text, table))
    for name, model in models.by_task.items():
        chosen = ", ".join(f"{key} {value}" for key, value in model.notes["settings"].items())
        text = f"The stored model ({chosen}), on its {model.notes['tested']:,} test particles."
        found.append(Section(TASKS[name].title, text, figure=_figure(TASKS[name], model.notes, index, data)))
    if index["damaged"]:
        found.append(Section("Damaged files", "Their good records are used.", pd.DataFrame({"File": index["damaged"]})))
    return found


def _cells(score: dict[str, float]) -> dict[str, str]:
    return {"R²": f"{score['r2']:.4f}", "RMSE": f"{score['rmse']:,.1f}", "MAE": f"{score['mae']:,.1f}"}


def _figure(task: Task, notes: Any, index: dict[str, Any], data: str) -> Figure:
    figure = Figure((11, 3.5), layout="constrained")
    agreement, by_size, shap = figure.subplots(1, 3)
    (size, label, predicted), quantity = np.array(notes["points"]), next(iter(task.outputs))
    if "leo_points" in notes:
        truth, leo = np.array(notes["leo_points"])
        agreement.plot(truth, leo, ".", color="C1", markersize=2, label="LEO")
        _errors_by_size(by_size, truth, leo - truth, "C1")
    agreement.plot(label, predicted, ".", color="C0", markersize=2, label="model")
    agreement.axline((label.min(), label.min()), slope=1, color="grey", linewidth=0.8)
    agreement.set(xlabel=quantity, ylabel="estimate")
    agreement.ticklabel_format(scilimits=(-3, 4))
    agreement.legend(markerscale=4)
    _errors_by_size(by_size, size, predicted - label, "C0")
    by_size.set(xlabel=task.size, ylabel="absolute error: median and quartiles", ylim=(0, None))
    for window, values in zip(task.inputs, np.reshape(notes["shap"], (-1, len(OFFSETS))), strict=True):
        shift = 0 if window == "peak_window" else index["window_offset"]
        shap.plot(OFFSETS + shift, values, label=WINDOWS[window])
    shap.set(
        xlabel="position (samples)", ylabel="mean |SHAP| of the logarithm", ylim=(0, 1.3 * max(notes["shap"]) or 1)
    )
    shap.legend(fontsize="small")
    figure.suptitle(f"{data} particles; calibration: {index['calibration']}", fontsize="medium", parse_math=False)
    return figure


def _errors_by_size(axes: Axes, size: np.ndarray, error: np.ndarray, colour: str) -> None:
    groups = np.array_split(np.argsort(size), int(np.clip(len(size) // 12, 1, 12)))
    middle = [np.median(size[group]) for group in groups]
    low, median, high = np.array([np.percentile(abs(error[group]), [25, 50, 75]) for group in groups]).T
    axes.plot(middle, median, ".-", color=colour)
    axes.fill_between(middle, low, high, color=colour, alpha=0.2)
