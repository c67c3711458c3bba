"""Sunlight: the ASTM G173-03 reference spectra, which span 0.28-4 um, or a user's own."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from tyndall.io.columns import WAVELENGTH, by_wavelength
from tyndall.io.table import read_table
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.predictor import OUTPUTS

STANDARD = ("global", "direct")
LEAST_COVERAGE = 0.98
"""The share of the sun's power that a mean must cover to be called solar."""


@dataclass(frozen=True, eq=False)
class Sun:
    """`power` is per unit of wavelength, on any scale."""

    name: str
    wavelength_um: Array
    power: Array

    def band(self, wavelength_um: Array) -> str:
        """Where both ranges overlap, as a name such as "0.4-2.5 um". Empty if they do not."""
        low = max(self.wavelength_um[0], wavelength_um[0])
        high = min(self.wavelength_um[-1], wavelength_um[-1])
        return f"{low:.4g}-{high:.4g} um" if low < high else ""

    def averages(self, wavelength_um: Array, spectra: Array) -> tuple[Array, float]:
        """Each row of `spectra` averaged where both ranges overlap, and the share of the sun's power that lies there.

        A spectrum with a NaN in that overlap has a NaN average.
        """
        own = self.wavelength_um
        grid = np.union1d(own, wavelength_um)
        grid = grid[(grid >= max(own[0], wavelength_um[0])) & (grid <= min(own[-1], wavelength_um[-1]))]
        weight = np.interp(grid, own, self.power)
        if not (covered := np.trapezoid(weight, grid)) > 0:
            return np.full(len(spectra), np.nan), 0.0
        sums = [np.trapezoid(weight * np.interp(grid, wavelength_um, spectrum), grid) for spectrum in spectra]
        return np.array(sums) / covered, float(covered / np.trapezoid(self.power, own))


def named_means(figures: Mapping[Any, Any]) -> tuple[str, list[float]]:
    """The three means in sunlight among figures of merit, and what to call them: "solar", or else their band."""
    name = "solar" if figures["solar_coverage"] >= LEAST_COVERAGE else figures["band"]
    return name, [figures[f"band_{share}"] for share in OUTPUTS]


@cache
def standard_sun(kind: str) -> Sun:
    from pvlib.spectrum import get_reference_spectra

    spectrum = get_reference_spectra()[kind]
    return Sun(f"ASTM G173 {kind}", spectrum.index.to_numpy() / 1000.0, spectrum.to_numpy())


def read_sun(path: Path) -> Sun:
    table = read_table(path)
    columns = table.pick(wavelength=WAVELENGTH, irradiance=r"irrad|power|flux|w ?[/*·]? ?m")
    table.require(table.numbers(columns[1:])[:, 0] >= 0, "irradiance cannot be negative")
    return Sun(path.name, *by_wavelength(table, columns))
