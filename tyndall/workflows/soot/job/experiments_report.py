"""The report of the paper's experiments: its table of errors, and its figures 3, 4 and 5."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from tyndall.workflows.report import Section
from tyndall.workflows.soot.job.blocks import OUTPUTS
from tyndall.workflows.soot.job.experiments import MODELS, PREDICTIONS, table
from tyndall.workflows.workflow import Stage

_DIMENSIONS, _COATINGS, _RED_NM = (1.5, 2.1, 2.7), (0, 50, 90), 660
_COLOURS = ("0.4", "#1f4e9c", "#e07b00", "#2e7d32")


def sections(stage: Stage, folder: Path) -> list[Section]:
    rows, stored = table(stage), xr.load_dataset(folder / PREDICTIONS)
    residuals = stored["predicted"] - rows[list(OUTPUTS)].to_numpy()
    residuals = residuals.sel(split=residuals.notnull().any(["model", "row", "output"]))
    scores = [
        (
            split,
            MODELS[model],
            int(each[:, 0].count()),
            *(f"{value:.4f}" for value in abs(each).mean("row").values),
            stored["krr_settings"].sel(split=split, model=model).item(),
        )
        for split in residuals["split"].values
        for model in residuals["model"].values
        for each in [residuals.sel(split=split, model=model)]
    ]
    text = (
        "Mean absolute errors on each split's test rows, against the archive's own simulations. Flagged rows are "
        "left out, except in the random split, which repeats the paper. That split flatters a model, which sees the "
        "rest of each series. The series split holds out every row of a fractal dimension and coating."
    )
    found = [
        Section("Errors", text, pd.DataFrame(scores, columns=["Split", "Model", "Test rows", *OUTPUTS, "Settings"])),
        Section("Their spread", "Quartiles and whiskers, without outliers.", figure=_boxes(residuals)),
    ]
    if "random" in residuals["split"]:
        predicted = stored["predicted"].sel(split="random")
        found.append(Section("One to one", "The random split's test rows at 660 nm.", figure=_parity(rows, predicted)))
        found.append(
            Section(
                "Absorption by size",
                "Lines are the archive at 660 nm, and points are predictions on the random split.",
                figure=_by_size(rows, predicted),
            )
        )
    return found


def _boxes(residuals: xr.DataArray) -> Figure:
    figure = Figure((11, 8), layout="constrained")
    for axes, name in zip(figure.subplots(3, sharex=True), OUTPUTS, strict=True):
        axes.axhline(0, color="0.8", linewidth=1)
        for place, model in enumerate(residuals["model"].values):
            values = [each[np.isfinite(each)] for each in residuals.sel(model=model, output=name).values]
            style = {"facecolor": _COLOURS[place]}
            axes.boxplot(
                values,
                positions=np.arange(len(values)) + 0.2 * (place - 1.5),
                widths=0.16,
                showfliers=False,
                patch_artist=True,
                boxprops=style,
                medianprops={"color": "white"},
                label=MODELS[model],
            )
        axes.set(
            ylabel=f"error in {name}", xticks=range(residuals.sizes["split"]), xticklabels=residuals["split"].values
        )
    axes.legend(fontsize="small")
    return figure


def _series(rows: pd.DataFrame, dimension: float, coating: float) -> np.ndarray:
    wanted = rows[["fractal_dimension", "fraction_of_coating", "wavelength"]] == [dimension, coating, _RED_NM]
    return rows[wanted.all(axis=1)].sort_values("equi_mobility_dia").index.to_numpy()


def _parity(rows: pd.DataFrame, predicted: xr.DataArray) -> Figure:
    figure = Figure((10, 9), layout="constrained")
    for panels, dimension, coating in zip(figure.subplots(3, 3), _DIMENSIONS, _COATINGS, strict=True):
        some = _series(rows, dimension, coating)
        for axes, name in zip(panels, OUTPUTS, strict=True):
            axes.axline((0, 0), slope=1, color="0.7", linewidth=1)
            for model, colour in zip(predicted["model"].values, _COLOURS, strict=False):
                axes.plot(
                    rows[name][some],
                    predicted.sel(model=model, output=name)[some],
                    ".",
                    color=colour,
                    label=MODELS[model],
                )
            axes.set(xlabel=f"{name}, archive", ylabel="predicted", title=f"Df {dimension}, {coating}% coating")
    axes.legend(fontsize="small")
    return figure


def _by_size(rows: pd.DataFrame, predicted: xr.DataArray) -> Figure:
    figure = Figure((10, 9), layout="constrained")
    for panels, coating in zip(figure.subplots(3, 3), _COATINGS, strict=True):
        for axes, dimension in zip(panels, _DIMENSIONS, strict=True):
            some = _series(rows, dimension, coating)
            axes.plot(size := rows["equi_mobility_dia"][some], rows["q_abs"][some], color="0.6")
            for model, colour in zip(predicted["model"].values, _COLOURS, strict=False):
                axes.plot(
                    size, predicted.sel(model=model, output="q_abs")[some], ".", color=colour, label=MODELS[model]
                )
            axes.set(xlabel="mobility diameter (nm)", ylabel="q_abs", title=f"Df {dimension}, {coating}% coating")
    axes.legend(fontsize="small")
    return figure
