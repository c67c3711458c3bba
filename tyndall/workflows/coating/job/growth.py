"""How a coating database grows. An error is an absolute one, in reflectance, absorptance or transmittance."""

from typing import TYPE_CHECKING

import numpy as np

from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.job.settings import SlabSettings
from tyndall.workflows.coating.predictor import INPUTS, OUTPUTS, features, specular_reflectance, targets
from tyndall.workflows.growth import Growth, Inputs

if TYPE_CHECKING:
    import xarray as xr


def _inputs_at(settings: SlabSettings, points: Array) -> Inputs:
    slabs = settings.box.slabs_at(points)
    return _inputs(np.column_stack([slabs[name] for name in INPUTS]))


def _examples(_settings: SlabSettings, rows: "xr.Dataset") -> tuple[Inputs, Array]:
    slabs = np.column_stack([rows[name] for name in INPUTS])
    labels = np.column_stack([rows[name] for name in OUTPUTS])
    return _inputs(slabs), targets(slabs, labels)


def _inputs(slabs: Array) -> Inputs:
    entering = 1.0 - specular_reflectance(slabs)  # The network shares out only this light.
    return Inputs(features(slabs), error_scale=np.outer(entering, np.ones(len(OUTPUTS))))


GROWTH = Growth(
    dimensions=lambda settings: settings.box.dimensions,
    inputs_at=_inputs_at,
    examples=_examples,
    network=lambda train: train,
    softmax=True,
)
