"""The packing job's report."""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.io.packing_model import read_packing_model
from tyndall.workflows.coating.job.packing.settings import CellStage
from tyndall.workflows.coating.job.packing.slabs import Slabs, slabs_of
from tyndall.workflows.coating.job.packing.train import reflectance_by_packing, split_rows
from tyndall.workflows.coating.science.full_wave import PackingModel
from tyndall.workflows.report import Section


def sections(stage: CellStage, folder: Path) -> list[Section]:
    """Each packing against Maxwell's equations, on the held-out slabs."""
    rows, is_held_out = split_rows(stage)
    if not is_held_out.any():
        return [Section("Errors", "No row was held out, so nothing here tests the model.")]
    rows = rows.isel(row=is_held_out)
    model = read_packing_model(folder)
    slabs = slabs_of(rows)
    solved = rows["diffuse_reflectance"].values
    by_packing = reflectance_by_packing(rows, slabs, model)

    noise = float(rows["diffuse_reflectance_error"].mean())
    text = (
        f"Errors in the diffuse reflectance of {len(solved):,} held-out slabs, simulated by Maxwell's equations. "
        f"They include the slabs' own noise, whose mean standard error is {noise:.3f}."
    )
    return [
        Section("Errors", text, _score_table(solved, by_packing)),
        Section("Held-out slabs", figure=_parity_figure(solved, by_packing)),
        Section("The learned factor", "On Percus and Yevick's scattering.", figure=_factor_figure(rows, slabs, model)),
    ]


def _score_table(solved: Array, by_packing: dict[str, Array]) -> pd.DataFrame:
    scores = []
    for packing, reflectance in by_packing.items():
        errors = reflectance - solved
        scores.append((packing, errors.mean(), abs(errors).mean(), abs(errors).max()))
    return pd.DataFrame(scores, columns=["Packing", "Bias", "Mean", "Worst"])


def _parity_figure(solved: Array, by_packing: dict[str, Array]) -> Figure:
    figure = Figure((11, 3.2), layout="constrained")
    panels = figure.subplots(1, len(by_packing), sharex=True, sharey=True)
    for axes, (packing, reflectance) in zip(panels, by_packing.items(), strict=True):
        axes.axline((0, 0), slope=1, color="0.7", linewidth=1, zorder=0)
        axes.scatter(solved, reflectance, s=6)
        axes.set(title=packing, xlabel="Maxwell's equations", ylabel="radiative transfer")
        axes.label_outer()
    return figure


def _factor_figure(rows: xr.Dataset, slabs: Slabs, model: PackingModel) -> Figure:
    fractions = rows["volume_fraction"].values
    size_parameter = np.average(rows["size_parameter"].values, axis=1, weights=fractions)
    figure = Figure((8, 4), layout="constrained")
    axes = figure.subplots()
    points = axes.scatter(size_parameter, model.factor(slabs.crowd), c=fractions.sum(axis=1), s=12)
    axes.axhline(1.0, color="0.7", linewidth=1, zorder=0)
    axes.set(xlabel="mean size parameter", ylabel="factor", xscale="log", yscale="log")
    figure.colorbar(points, label="volume fraction")
    return figure
