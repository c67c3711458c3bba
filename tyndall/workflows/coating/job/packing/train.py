"""Learning the factor with which radiative transfer reflects what Maxwell's equations do.

No row has a factor of its own to learn from: a weak scatterer's reflectance may fit none. So the
reflectance is made linear in log(factor) about the present guess, as in Gauss and Newton's method.
That gives each row a target, whose noise is the reflectance's over the slope.
"""

from pathlib import Path

import numpy as np
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array, Mask
from tyndall.surrogates.data.scores import absolute_errors
from tyndall.surrogates.splits import held_out
from tyndall.surrogates.weighted_gp import fit_weighted_gp
from tyndall.workflows.coating.io.packing_model import PackingNotes
from tyndall.workflows.coating.job.packing.cells import backscattering_excess, cells_averaged
from tyndall.workflows.coating.job.packing.settings import CellStage
from tyndall.workflows.coating.job.packing.slabs import Slabs, slabs_of
from tyndall.workflows.coating.science.full_wave import PackingModel
from tyndall.workflows.coating.science.packing import paper_factor

_ROUNDS = 3
_FEWEST_ROWS = 8
_LOG_STEP = 0.1
_LEAST_SLOPE = 1e-3
_LEAST_GATE = 1e-4  # A row of metal has none, and then counts for nothing.


def train_packing(stage: CellStage, folder: Path) -> None:
    """Fit the factor to the rows that are not held out, and store it with its range and its errors."""
    rows, is_held_out = split_rows(stage)
    training = rows.isel(row=~is_held_out)
    if training.sizes["row"] < _FEWEST_ROWS:
        raise UserError(f"A packing model needs at least {_FEWEST_ROWS} rows to train on. Raise `samples`.")
    model = _fit(stage, training)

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
    return rows, held_out(rows["row_key"].values, stage.job.train.holdout, stage.job.database.seed)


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
    crowd = slabs.crowd
    gate = np.maximum(crowd.strength * crowd.coverage, _LEAST_GATE)
    solved = 0.5 * (rows["diffuse_reflectance"] + rows["steep_reflectance"]).values
    noise_parts = _noise_parts(rows, solved, stage.job.database.realisations)

    factor = np.ones(len(solved))
    for done in range(_ROUNDS):
        stage.progress("Training", done, _ROUNDS)
        reflectance = _reflectance(slabs, factor)
        slope = (_reflectance(slabs, factor * np.exp(_LOG_STEP)) - reflectance) / _LOG_STEP
        slope = np.maximum(slope, _LEAST_SLOPE)
        targets = (np.log(factor) + (solved - reflectance) / slope) / gate
        variances = noise_parts / (slope * gate)[:, None] ** 2
        process = fit_weighted_gp(crowd.features, targets, variances, stage.job.train)
        model = PackingModel(process, crowd.features.min(axis=0), crowd.features.max(axis=0))
        factor = model.factor(crowd)
    stage.progress("Training", _ROUNDS, _ROUNDS)
    return model


def _reflectance(slabs: Slabs, factor: Array) -> Array:
    """The mean of the two that a row has. The steep one counts, as light from air enters a paint steeply."""
    return 0.5 * (slabs.with_factor(factor).reflectance + slabs.steep_reflectance(factor))


def _noise_parts(rows: xr.Dataset, reflectance: Array, realisations: int) -> Array:
    """Variances of the reflectance, whose weights the process finds. The constants are only its first guess.

    A few cells say little of their own spread, so that is pooled with the speckle of rows like them,
    which falls with the channels. A strong absorber reflects at its face, which no factor describes.
    """
    standard_error = 0.5 * (rows["diffuse_reflectance_error"] + rows["steep_reflectance_error"]).values
    width = rows["width"].values
    channels = width**2 / (4.0 * np.pi) * [cells_averaged(each, realisations) for each in width]
    absorptance = 1.0 - (rows["diffuse_reflectance"] + rows["diffuse_transmittance"]).values
    parts = [
        0.1 * standard_error**2,
        0.02 * reflectance * (1.0 - reflectance) / channels,
        0.2 * reflectance * (1.0 - reflectance) ** 3 / channels,
        (0.02 * absorptance) ** 2,
        np.full(len(width), 0.004**2),
    ]
    return np.column_stack(parts)
