"""Learning the factor with which radiative transfer reflects what Maxwell's equations do.

No row has a factor of its own to learn from: a weak scatterer's reflectance may fit none. So the
reflectance is made linear in log(factor) about the present guess, as in Gauss and Newton's method.
That gives each row a target, whose noise is the reflectance's over the slope.
"""

import numpy as np
import xarray as xr

from tyndall.kernels.arrays import Array
from tyndall.surrogates.weighted_gp import fit_weighted_gp
from tyndall.workflows.coating.job.packing.cells import cells_averaged
from tyndall.workflows.coating.job.packing.settings import CellStage
from tyndall.workflows.coating.job.packing.slabs import Slabs
from tyndall.workflows.coating.science.full_wave import PackingModel

ROUNDS = 3
"""Of `improved_model`, in one fit."""

FEWEST_ROWS = 8
"""That a fit needs."""

_LOG_STEP = 0.1
_LEAST_SLOPE = 1e-3
_LEAST_GATE = 1e-4  # A row of metal has none, and then counts for nothing.


def improved_model(stage: CellStage, rows: xr.Dataset, slabs: Slabs, model: PackingModel | None) -> PackingModel:
    """One round on these rows and their `slabs`, from the factor of `model`, or at first from a factor of 1."""
    crowd = slabs.crowd
    gate = np.maximum(crowd.strength * crowd.coverage, _LEAST_GATE)
    solved = 0.5 * (rows["diffuse_reflectance"] + rows["steep_reflectance"]).values
    noise_parts = _noise_parts(rows, solved, stage.job.database.realisations)
    factor = np.ones(len(solved))
    if model is not None:
        factor = model.factor(crowd)

    reflectance = _reflectance(slabs, factor)
    slope = (_reflectance(slabs, factor * np.exp(_LOG_STEP)) - reflectance) / _LOG_STEP
    slope = np.maximum(slope, _LEAST_SLOPE)
    targets = (np.log(factor) + (solved - reflectance) / slope) / gate
    variances = noise_parts / (slope * gate)[:, None] ** 2
    process = fit_weighted_gp(crowd.features, targets, variances, stage.job.train)
    return PackingModel(process, crowd.features.min(axis=0), crowd.features.max(axis=0))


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
