"""How an ageing database grows. An error is a relative one in Qabs or Qsca, or an absolute one in g.

One network stands for the model's networks of absorption and of scattering. The phase function steers nothing.
"""

from typing import TYPE_CHECKING

import numpy as np

from tyndall.kernels.arrays import Array
from tyndall.workflows.growth import Growth, Inputs
from tyndall.workflows.soot.job.ageing.blocks import particles_of
from tyndall.workflows.soot.job.ageing.design import DIMENSIONS, particles_at
from tyndall.workflows.soot.job.ageing.settings import AgeingSettings
from tyndall.workflows.soot.job.growth import error_scale_of_logs
from tyndall.workflows.soot.science.aged.baseline import Baseline, to_logs
from tyndall.workflows.soot.science.aged.features import features
from tyndall.workflows.soot.science.particle import OUTPUTS

if TYPE_CHECKING:
    import xarray as xr

_OWN_SCATTERING_FEATURES = 2  # The last of them. Absorption has all the others too.


def _inputs_at(settings: AgeingSettings, points: Array) -> Inputs:
    baseline = Baseline(particles_at(settings.box, points, settings.emphasis))
    return _inputs(baseline, baseline.optics)


def _examples(_settings: AgeingSettings, rows: "xr.Dataset") -> tuple[Inputs, Array]:
    baseline = Baseline(particles_of(rows))
    optics = np.column_stack([rows[name] for name in OUTPUTS])
    best_known = np.where(np.isnan(optics), baseline.optics, optics)
    return _inputs(baseline, best_known), to_logs(optics) - to_logs(baseline.optics)


def _inputs(baseline: Baseline, optics: Array) -> Inputs:
    seen = features(baseline)
    of_both = np.hstack([seen.absorption, seen.scattering[:, -_OWN_SCATTERING_FEATURES:]])
    return Inputs(of_both, error_scale_of_logs(optics))


GROWTH = Growth(
    dimensions=lambda _settings: DIMENSIONS,
    inputs_at=_inputs_at,
    examples=_examples,
    network=lambda train: train,
)
