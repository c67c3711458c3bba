"""How a soot database grows. An error is a relative one in Qabs or Qsca, or an absolute one in g."""

from typing import TYPE_CHECKING

import numpy as np

from tyndall.kernels.arrays import Array
from tyndall.workflows.growth import Growth, Inputs
from tyndall.workflows.soot.job.design import particles_at
from tyndall.workflows.soot.job.settings import SootSettings
from tyndall.workflows.soot.science.features import Physics, from_logs, physics, to_logs
from tyndall.workflows.soot.science.particle import INPUTS, OUTPUTS

if TYPE_CHECKING:
    import xarray as xr

_G = list(OUTPUTS).index("g")


def _inputs_at(settings: SootSettings, points: Array) -> Inputs:
    known = physics(particles_at(settings.box, points), settings.box.prefactor)
    return _inputs(known, from_logs(known.baseline))


def _examples(settings: SootSettings, rows: "xr.Dataset") -> tuple[Inputs, Array]:
    known = physics({name: rows[name].values for name in INPUTS}, settings.box.prefactor)
    optics = np.column_stack([rows[name] for name in OUTPUTS])
    best_known = np.where(np.isnan(optics), from_logs(known.baseline), optics)
    return _inputs(known, best_known), to_logs(optics) - known.baseline


def _inputs(known: Physics, optics: Array) -> Inputs:
    """One sphere needs no network, and has no weight."""
    return Inputs(known.features, known.weight * error_scale_of_logs(optics))


def error_scale_of_logs(optics: Array) -> Array:
    """What turns small errors of ln Qabs, ln Qsca and logit g into relative, relative and absolute ones."""
    g = optics[:, _G]
    error_scale = np.ones_like(optics)
    error_scale[:, _G] = g * (1.0 - g)
    return error_scale


GROWTH = Growth(
    dimensions=lambda _settings: len(INPUTS),
    inputs_at=_inputs_at,
    examples=_examples,
    network=lambda train: train.network,
)
