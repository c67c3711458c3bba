"""The task of `regimes map` on a worker: the regimes and optics of a few time steps."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from tyndall.kernels.arrays import Array, Mask
from tyndall.workflows.regimes.io.inventory import Inventory
from tyndall.workflows.regimes.predictor import Classifier
from tyndall.workflows.regimes.science.map_summary import FLAGS, Codes, Comparison, Summary
from tyndall.workflows.regimes.science.mixing import Optics
from tyndall.workflows.regimes.science.optics import angstrom_exponent
from tyndall.workflows.regimes.science.scores import likeliest_regime
from tyndall.workflows.regimes.science.variables import (
    ANGSTROM,
    ANGSTROM_NM,
    AOD,
    SCATTERING_AOD,
    Field,
    Sums,
    evaluate_sums,
)

_GRID = ("time", "lat", "lon")
_BY_REGIME = ("time", "regime_number", "lat", "lon")
_BY_WAVELENGTH = ("time", "wavelength_nm", "lat", "lon")


@dataclass(frozen=True)
class Mapper:
    """Gives a block of the map and its summary, from the inventory of its time steps.

    Attributes:
        classifier: gives each regime's probability.
        sums: the fields, from the files' variables.
        min_aod: cells with no more AOD than this are masked. With 0, the AOD is not needed.
        optics: the regimes' optics at the map's wavelengths, and then at 550 nm.
        angstrom: each regime's mean exponent, from 440 to 870 nm.
        merra_extinction: each regime's relative extinction at the two ends of MERRA-2's exponent.
    """

    classifier: Classifier
    sums: Sums
    min_aod: float
    optics: Optics
    angstrom: Array
    merra_extinction: Array

    def __call__(self, inventory: Inventory) -> tuple[xr.Dataset, Summary]:
        fields = evaluate_sums(self.sums, inventory.read())
        predictors = np.stack([fields[name] for name in self.classifier.notes.inputs], axis=-1)
        flag = self._flag(predictors, fields)
        trusted = flag == 0

        regime_count = len(self.angstrom)
        probabilities = self.classifier.probabilities(predictors[trusted], regime_count)
        regime = np.zeros(flag.shape, np.int8)
        regime[trusted] = likeliest_regime(probabilities)
        mixture = self.optics.mixed(probabilities)
        angstrom = _on_grid(probabilities @ self.angstrom, trusted)
        ssa_550 = _on_grid(mixture.ssa[:, -1], trusted)

        variables = {
            "regime": (_GRID, regime),
            "probability": (_BY_REGIME, _on_grid(probabilities, trusted)),
            "ssa": (_BY_WAVELENGTH, _on_grid(mixture.ssa[:, :-1], trusted)),
            "asymmetry": (_BY_WAVELENGTH, _on_grid(mixture.asymmetry[:, :-1], trusted)),
            "angstrom": (_GRID, angstrom),
            "flag": (_GRID, flag),
        }
        coordinates = {"time": inventory.times.values, "lat": inventory.lat, "lon": inventory.lon}

        comparisons = {}
        if SCATTERING_AOD in fields and AOD in fields:
            aod: Field = np.where(fields[AOD] > 0, fields[AOD], np.nan)
            own_ssa = np.divide(fields[SCATTERING_AOD], aod)
            comparisons["ssa"] = Comparison.of(ssa_550, own_ssa)
        if ANGSTROM in fields:
            like_merra = _on_grid(self._angstrom_like_merra(probabilities), trusted)
            comparisons["angstrom"] = Comparison.of(like_merra, fields[ANGSTROM])
        mapped = {"ssa": ssa_550, "angstrom": angstrom}
        summary = Summary.of(regime, regime_count, flag, mapped, comparisons)
        return xr.Dataset(variables, coordinates), summary

    def _flag(self, predictors: Field, fields: dict[str, Field]) -> Codes:
        flag = np.zeros(predictors.shape[:-1], np.int8)
        flag[self.classifier.is_out_of_range(predictors)] |= FLAGS["out_of_range"]
        flag[np.isnan(predictors).any(axis=-1)] |= FLAGS["no_fields"]
        if self.min_aod > 0:
            flag[np.isnan(fields[AOD])] |= FLAGS["no_fields"]
            flag[fields[AOD] <= self.min_aod] |= FLAGS["low_aod"]
        return flag

    def _angstrom_like_merra(self, probabilities: Array) -> Array:
        short_extinction, long_extinction = (probabilities @ self.merra_extinction).T
        return angstrom_exponent(short_extinction, long_extinction, *ANGSTROM_NM)


def _on_grid(values: Array, trusted: Mask) -> Field:
    """Values of the trusted cells by (time, lat, lon), or a table's by (time, column, lat, lon)."""
    grid = np.full(trusted.shape + values.shape[1:], np.nan, np.float32)
    grid[trusted] = values
    if values.ndim == 1:
        return grid
    return np.moveaxis(grid, -1, 1)
