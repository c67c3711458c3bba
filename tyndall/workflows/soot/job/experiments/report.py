"""The report of the paper's experiments: its table of errors, and its figures 3, 4 and 5."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tyndall.workflows.report import Section
from tyndall.workflows.soot.job.experiments.splits import archive_rows
from tyndall.workflows.soot.job.experiments.train import MODELS, PREDICTIONS
from tyndall.workflows.soot.job.settings import SootStage
from tyndall.workflows.soot.science.particle import OUTPUTS

# The series that the figures show.
_DIMENSIONS = (1.5, 2.1, 2.7)
_COATINGS_PERCENT = (0, 50, 90)
_WAVELENGTH_NM = 660

_COLOURS = ("0.4", "#1f4e9c", "#e07b00", "#2e7d32")
_BOX_SPACING = 0.2

_ABOUT_ERRORS = (
    "Mean absolute errors on each split's test rows, against the archive's own simulations. "
    "Flagged rows are left out, except in the random split, which repeats the paper. "
    "That split flatters a model, which sees the rest of each series. "
    "The series split holds out every row of a fractal dimension and coating."
)
_ABOUT_SPREAD = "Quartiles and whiskers, without outliers."
_ABOUT_PARITY = "The random split's test rows at 660 nm."
_ABOUT_SIZE = "Lines are the archive at 660 nm, and points are predictions on the random split."


def experiment_sections(stage: SootStage, folder: Path) -> list[Section]:
    """The report of the predictions that are stored in `folder`."""
    rows = archive_rows(stage)
    stored = xr.load_dataset(folder / PREDICTIONS)
    residuals = stored["predicted"] - rows[list(OUTPUTS)].to_numpy()
    was_run = residuals.notnull().any(["model", "row", "output"])
    residuals = residuals.sel(split=was_run)

    found = [
        Section("Errors", _ABOUT_ERRORS, _error_table(residuals, stored["krr_settings"])),
        Section("Their spread", _ABOUT_SPREAD, figure=_box_plots(residuals)),
    ]
    if "random" in residuals["split"]:
        predicted = stored["predicted"].sel(split="random")
        found.append(Section("One to one", _ABOUT_PARITY, figure=_parity(rows, predicted)))
        found.append(Section("Absorption by size", _ABOUT_SIZE, figure=_by_size(rows, predicted)))
    return found


def _error_table(residuals: xr.DataArray, krr_settings: xr.DataArray) -> pd.DataFrame:
    lines = []
    for split in residuals["split"].values:
        for model in residuals["model"].values:
            own = residuals.sel(split=split, model=model)
            mean_errors = abs(own).mean("row")
            line = {"Split": split, "Model": MODELS[model]}
            line["Test rows"] = int(own.sel(output="q_abs").count())
            for name in OUTPUTS:
                line[name] = f"{mean_errors.sel(output=name).item():.4f}"
            line["Settings"] = krr_settings.sel(split=split, model=model).item()
            lines.append(line)
    return pd.DataFrame(lines)


def _box_plots(residuals: xr.DataArray) -> Figure:
    """A panel for each output, a group of boxes for each split, and a box for each model."""
    splits = residuals["split"].values
    figure = Figure((11, 8), layout="constrained")
    for axes, name in zip(figure.subplots(3, sharex=True), OUTPUTS, strict=True):
        axes.axhline(0, color="0.8", linewidth=1)
        for place, model in enumerate(residuals["model"].values):
            by_split = residuals.sel(model=model, output=name).values
            offset = _BOX_SPACING * (place - (len(MODELS) - 1) / 2)
            axes.boxplot(
                [values[np.isfinite(values)] for values in by_split],
                positions=np.arange(len(splits)) + offset,
                widths=0.16,
                showfliers=False,
                patch_artist=True,
                boxprops={"facecolor": _COLOURS[place]},
                medianprops={"color": "white"},
                label=MODELS[model],
            )
        axes.set(ylabel=f"error in {name}", xticks=range(len(splits)), xticklabels=splits)
    axes.legend(fontsize="small")
    return figure


def _parity(rows: pd.DataFrame, predicted: xr.DataArray) -> Figure:
    """Predictions against the archive: a row of panels for each of three series."""
    figure = Figure((10, 9), layout="constrained")
    grid = figure.subplots(3, 3)
    for panels, dimension, coating in zip(grid, _DIMENSIONS, _COATINGS_PERCENT, strict=True):
        series = _series(rows, dimension, coating)
        for axes, name in zip(panels, OUTPUTS, strict=True):
            axes.axline((0, 0), slope=1, color="0.7", linewidth=1)
            _plot_models(axes, series[name], predicted.sel(output=name))
            axes.set(xlabel=f"{name}, archive", ylabel="predicted")
            axes.set_title(f"Df {dimension}, {coating}% coating")
    axes.legend(fontsize="small")
    return figure


def _by_size(rows: pd.DataFrame, predicted: xr.DataArray) -> Figure:
    """Qabs by mobility diameter: a panel for each coating and fractal dimension."""
    figure = Figure((10, 9), layout="constrained")
    for panels, coating in zip(figure.subplots(3, 3), _COATINGS_PERCENT, strict=True):
        for axes, dimension in zip(panels, _DIMENSIONS, strict=True):
            series = _series(rows, dimension, coating)
            axes.plot(series["equi_mobility_dia"], series["q_abs"], color="0.6")
            _plot_models(axes, series["equi_mobility_dia"], predicted.sel(output="q_abs"))
            axes.set(xlabel="mobility diameter (nm)", ylabel="q_abs")
            axes.set_title(f"Df {dimension}, {coating}% coating")
    axes.legend(fontsize="small")
    return figure


def _series(rows: pd.DataFrame, dimension: float, coating_percent: float) -> pd.DataFrame:
    """The rows of one fractal dimension and coating, by rising size."""
    chosen = rows["wavelength"] == _WAVELENGTH_NM
    chosen &= rows["fractal_dimension"] == dimension
    chosen &= rows["fraction_of_coating"] == coating_percent
    return rows[chosen].sort_values("equi_mobility_dia")


def _plot_models(axes: Axes, x: pd.Series, predicted: xr.DataArray) -> None:
    """Each model's predictions for the rows of `x`, against it."""
    for model, colour in zip(predicted["model"].values, _COLOURS, strict=False):
        y = predicted.sel(model=model).isel(row=x.index.to_numpy())
        axes.plot(x, y, ".", color=colour, label=MODELS[model])
