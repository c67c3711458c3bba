"""The rows of a growing database as its network sees them, a stretch at a time, so that memory stays flat."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import dask
import dask.array as da
import numpy as np
import xarray as xr

from tyndall.kernels.arrays import Array, Indices, Mask
from tyndall.surrogates.data.scores import absolute_errors
from tyndall.surrogates.mlp import MLP
from tyndall.surrogates.splits import held_out
from tyndall.workflows.growth import VALIDATION_SHARE, Growth
from tyndall.workflows.jobs.splits import validation_rows
from tyndall.workflows.workflow import DatabaseSettings

_STRETCH_ROWS = 2**16


class Sides(NamedTuple):
    """Masks of rows. Those in neither are test rows, which the growth never looks at.

    Attributes:
        steering: these train the network that chooses, and after round 0 they are the chosen ones.
        validation: these are uniform, and judge the stated error.
    """

    steering: Mask
    validation: Mask


def sides_of(keys: Indices, settings: DatabaseSettings) -> Sides:
    """The side of each row, by its number. The draws are those of `jobs.splits`."""
    assert settings.grow is not None and settings.grow.holdout is not None
    test = held_out(keys, settings.grow.holdout, settings.seed)
    validation = validation_rows(keys, VALIDATION_SHARE, settings.seed) & ~test
    return Sides(steering=~(test | validation), validation=validation)


class _Stretch(NamedTuple):
    features: Array
    error_scale: Array
    targets: Array
    sides: Sides
    usable: Mask


class Examples:
    """The stored `rows` of a job with those `settings`."""

    def __init__(self, rows: xr.Dataset, settings: DatabaseSettings, growth: Growth) -> None:
        self._rows = rows
        self._settings = settings
        self._growth = growth
        self._starts = range(0, rows.sizes["row"], _STRETCH_ROWS)
        self._stretch = lru_cache(maxsize=1)(self._read)  # A small database is then read only once.

    def for_training(self) -> tuple[da.Array, da.Array]:
        """The features and the targets of the steering rows that have a result."""
        first = self._stretch(0)
        inputs = first.features.shape[1]
        shape = (math.nan, inputs + first.targets.shape[1])
        table = self._joined([dask.delayed(self._training_table)(start) for start in self._starts], shape)
        return table[:, :inputs], table[:, inputs:]

    def tried(self) -> Iterator[tuple[Array, Array]]:
        """The features and the error scale of all steering rows. So where the solver fails, it is not sent again."""
        for start in self._starts:
            stretch = self._stretch(start)
            steering = stretch.sides.steering
            yield stretch.features[steering], stretch.error_scale[steering]

    def validation_errors(self, network: MLP) -> dict[str, float] | None:
        """The network's errors on the validation rows that have a result, or None if there are none."""
        shape = (math.nan, network.outputs)
        residuals = self._joined([dask.delayed(self._residuals)(network, start) for start in self._starts], shape)
        with dask.config.set(scheduler="synchronous"):
            return absolute_errors(residuals)

    def _read(self, start: int) -> _Stretch:
        rows = self._rows.isel(row=slice(start, start + _STRETCH_ROWS)).compute(scheduler="synchronous")
        inputs, targets = self._growth.examples(self._settings, rows)
        usable = np.logical_and(np.isfinite(targets).all(axis=1), inputs.error_scale.any(axis=1))
        sides = sides_of(rows["row_key"].values, self._settings)
        return _Stretch(inputs.features, inputs.error_scale, targets, sides, usable)

    def _training_table(self, start: int) -> Array:
        stretch = self._stretch(start)
        wanted = stretch.sides.steering & stretch.usable
        return np.hstack([stretch.features[wanted], stretch.targets[wanted]])

    def _residuals(self, network: MLP, start: int) -> Array:
        stretch = self._stretch(start)
        wanted = stretch.sides.validation & stretch.usable
        return stretch.error_scale[wanted] * (network.predict(stretch.features[wanted]) - stretch.targets[wanted])

    @staticmethod
    def _joined(stretches: list, shape: tuple[float, int]) -> da.Array:
        return da.concatenate([da.from_delayed(stretch, shape, np.float64) for stretch in stretches])
