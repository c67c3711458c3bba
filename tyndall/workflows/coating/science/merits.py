"""Figures of merit: solar averages, colour and thermal emittance."""

from typing import NamedTuple

import numpy as np

from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.predictor import Surrogate
from tyndall.workflows.coating.science.colour import cielab
from tyndall.workflows.coating.science.data import RecipeData
from tyndall.workflows.coating.science.emittance import thermal_emittance
from tyndall.workflows.coating.science.recipe import Recipe
from tyndall.workflows.coating.science.sunlight import LEAST_COVERAGE


class Merits(NamedTuple):
    """A coating in a few numbers, which docs/coating.md defines. What cannot be had is NaN."""

    solar_reflectance: float
    solar_absorptance: float
    solar_transmittance: float
    solar_coverage: float
    cielab_l: float
    cielab_a: float
    cielab_b: float
    thermal_emittance: float
    thermal_coverage: float
    window_emittance: float
    band_reflectance: float
    band_absorptance: float
    band_transmittance: float


MERITS = Merits._fields


def figures_of_merit(
    recipe: Recipe,
    data: RecipeData,
    outputs: Array,
    surrogate: Surrogate | None,
) -> tuple[Merits, str]:
    """The figures from the rows of `with_substrate`, and why any emittance is missing."""
    wavelength = recipe.wavelengths.grid()
    in_band, solar_coverage = data.sun(recipe.sun).averages(wavelength, outputs)
    solar = in_band
    if solar_coverage < LEAST_COVERAGE:
        solar = np.full_like(in_band, np.nan)
    reflectance, _, _ = outputs
    colour = cielab(wavelength, reflectance, data.observer())
    emittance = thermal_emittance(recipe, data, surrogate)
    merits = Merits(
        solar_reflectance=float(solar[0]),
        solar_absorptance=float(solar[1]),
        solar_transmittance=float(solar[2]),
        solar_coverage=solar_coverage,
        cielab_l=float(colour[0]),
        cielab_a=float(colour[1]),
        cielab_b=float(colour[2]),
        thermal_emittance=emittance.thermal,
        thermal_coverage=emittance.coverage,
        window_emittance=emittance.window,
        band_reflectance=float(in_band[0]),
        band_absorptance=float(in_band[1]),
        band_transmittance=float(in_band[2]),
    )
    return merits, emittance.note
