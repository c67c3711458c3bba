"""The train stage of the packing job: fit the factor, and test it against the other packings."""

from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array, Mask
from tyndall.surrogates.data.scores import absolute_errors
from tyndall.surrogates.splits import held_out
from tyndall.workflows.coating.io.packing_model import PackingNotes
from tyndall.workflows.coating.job.packing.cells import backscattering_excess
from tyndall.workflows.coating.job.packing.curve import record_curves
from tyndall.workflows.coating.job.packing.fit import FEWEST_ROWS, ROUNDS, improved_model
from tyndall.workflows.coating.job.packing.settings import CellStage
from tyndall.workflows.coating.job.packing.slabs import Slabs, slabs_of
from tyndall.workflows.coating.science.full_wave import PackingModel
from tyndall.workflows.coating.science.packing import paper_factor
from tyndall.workflows.jobs.kept import kept
from tyndall.workflows.jobs.seeds import row_seeds


def train_packing(stage: CellStage, folder: Path) -> None:
    """Fit the factor to the rows that are not held out, and store it with its range and its errors."""
    rows, is_held_out = split_rows(stage)
    training = rows.isel(row=~is_held_out)
    if training.sizes["row"] < FEWEST_ROWS:
        raise UserError(f"A packing model needs at least {FEWEST_ROWS} rows to train on. Raise `samples`.")
    model = _fit(stage, training)
    record_curves(stage, training)

    errors = {}
    if is_held_out.any():
        tested = rows.isel(row=is_held_out)
        for packing, reflectance in reflectance_by_packing(tested, slabs_of(tested), model).items():
            errors[packing] = absolute_errors((reflectance - tested["diffuse_reflectance"].values)[:, None])
    notes = PackingNotes(
        features="packing-1",
        lowest=model.lowest.tolist(),
        highest=model.highest.tolist(),
        errors=errors,
    )
    model.process.save(folder, notes.stored())


def split_rows(stage: CellStage) -> tuple[xr.Dataset, Mask]:
    """The database in memory, and which rows are held out. A row takes seconds to make, so they are few."""
    rows = as_endless_slabs(stage.rows.compute())
    return rows, held_out(rows["row_key"].values, stage.job.train.holdout, row_seeds(stage, rows))


def as_endless_slabs(rows: xr.Dataset) -> xr.Dataset:
    """The rows, less the coherent backscattering that a cell of finite width adds to their reflectances."""
    excess = backscattering_excess(rows["width"].values, rows["diffuse_reflectance"].values)
    return rows.assign(
        diffuse_reflectance=rows["diffuse_reflectance"] - excess,
        steep_reflectance=rows["steep_reflectance"] - excess,
        diffuse_transmittance=rows["diffuse_transmittance"] + excess,
    )


def reflectance_by_packing(rows: xr.Dataset, slabs: Slabs, model: PackingModel) -> dict[str, Array]:
    """The diffuse reflectance that each packing gives those rows, which `slabs` are made from."""
    fractions = rows["volume_fraction"].values.sum(axis=1)
    papers = np.array([paper_factor(fraction) for fraction in fractions])
    return {
        "full-wave": slabs.with_factor(model.factor(slabs.crowd)).reflectance,
        "percus-yevick": slabs.diffuse(slabs.crowded).reflectance,
        "none": slabs.diffuse(slabs.independent).reflectance,
        "paper": slabs.diffuse(papers[:, None] * slabs.independent).reflectance,
    }


def _fit(stage: CellStage, rows: xr.Dataset) -> PackingModel:
    slabs = slabs_of(rows)
    model = None
    for done in range(ROUNDS):
        stage.progress("Training", done, ROUNDS)
        model = kept(stage, f"round {done + 1}", partial(improved_model, stage, rows, slabs, model))
    stage.progress("Training", ROUNDS, ROUNDS)
    assert model is not None
    return model
