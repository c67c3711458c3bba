"""Averages over sunlight: the ASTM G173-03 reference spectra, which span 0.28-4 um."""

from functools import cache

import numpy as np

from tyndall.workflows.coating.box import Array


@cache
def irradiance(sun: str) -> tuple[Array, Array]:
    """Wavelength in um, and the "global" or "direct" irradiance in W/m2/um."""
    from pvlib.spectrum import get_reference_spectra

    spectrum = get_reference_spectra()[sun]
    return spectrum.index.to_numpy() / 1000.0, spectrum.to_numpy() * 1000.0


def solar_averages(wavelength_um: Array, spectra: Array, sun: str) -> tuple[Array, float]:
    """Each row of `spectra` averaged where both ranges overlap, and the share of the sun's power that lies there.

    A spectrum with a NaN in that overlap has a NaN average.
    """
    solar_grid, power = irradiance(sun)
    grid = np.union1d(solar_grid, wavelength_um)
    grid = grid[(grid >= max(solar_grid[0], wavelength_um[0])) & (grid <= min(solar_grid[-1], wavelength_um[-1]))]
    weight = np.interp(grid, solar_grid, power)
    if not (covered := np.trapezoid(weight, grid)) > 0:
        return np.full(len(spectra), np.nan), 0.0
    sums = [np.trapezoid(weight * np.interp(grid, wavelength_um, spectrum), grid) for spectrum in spectra]
    return np.array(sums) / covered, float(covered / np.trapezoid(power, solar_grid))
