"""Means of a spectrum, weighted by sunlight."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tyndall.kernels.arrays import Array

LEAST_COVERAGE = 0.98
"""The fraction of the sun's power that a mean must cover to be called solar."""


@dataclass(frozen=True, eq=False)
class Sun:
    """A spectrum of sunlight. `power` is per unit of wavelength, on any scale."""

    name: str
    wavelength_um: Array
    power: Array

    def _overlap_um(self, wavelength_um: Array) -> tuple[float, float]:
        low = max(self.wavelength_um[0], wavelength_um[0])
        high = min(self.wavelength_um[-1], wavelength_um[-1])
        return low, high

    def band(self, wavelength_um: Array) -> str:
        """Where both ranges overlap, as a name such as "0.4-2.5 um". Empty if they do not."""
        low, high = self._overlap_um(wavelength_um)
        if low >= high:
            return ""
        return f"{low:.4g}-{high:.4g} um"

    def averages(self, wavelength_um: Array, spectra: Array) -> tuple[Array, float]:
        """The mean of each row of `spectra` in the band, and the band's fraction of the power.

        A spectrum with a NaN in the band has a NaN mean.
        """
        low, high = self._overlap_um(wavelength_um)
        grid = np.union1d(self.wavelength_um, wavelength_um)
        grid = grid[(grid >= low) & (grid <= high)]
        power = np.interp(grid, self.wavelength_um, self.power)
        power_in_band = np.trapezoid(power, grid)
        if power_in_band <= 0:
            return np.full(len(spectra), np.nan), 0.0

        on_grid = [np.interp(grid, wavelength_um, spectrum) for spectrum in spectra]
        integrals = np.array([np.trapezoid(power * spectrum, grid) for spectrum in on_grid])
        total_power = np.trapezoid(self.power, self.wavelength_um)
        return integrals / power_in_band, float(power_in_band / total_power)


def band_name(figures: Mapping[str, Any]) -> str:
    """What to call the means in sunlight among these figures of merit: "solar", or a range."""
    if figures["solar_coverage"] >= LEAST_COVERAGE:
        return "solar"
    return figures["band"]
