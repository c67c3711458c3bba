"""Figures of merit: solar averages, colour and thermal emittance."""

import warnings
from functools import cache

import numpy as np
from scipy import constants

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.io.inputs import Inputs
from tyndall.workflows.coating.io.solar import LEAST_COVERAGE
from tyndall.workflows.coating.predictor import OUTPUTS, Surrogate
from tyndall.workflows.coating.science.medium import stack_and_properties
from tyndall.workflows.coating.science.recipe import AIR, Recipe
from tyndall.workflows.coating.science.solvers import quickest, solve, with_substrate

SOLAR = (*(f"solar_{name}" for name in OUTPUTS), "solar_coverage")
COLOUR = ("cielab_l", "cielab_a", "cielab_b")
THERMAL = ("thermal_emittance", "thermal_coverage", "window_emittance")
BAND = tuple(f"band_{name}" for name in OUTPUTS)
MERITS = (*SOLAR, *COLOUR, *THERMAL, *BAND)

TEMPERATURE_K = 300.0
_THERMAL_UM, _WINDOW_UM, _VISIBLE_UM = (2.5, 100.0), (8.0, 13.0), (0.4, 0.7)
_LEAST_THERMAL_COVERAGE = 0.6
_THERMAL_STEP = 0.005  # In the logarithm of the wavelength.


def merits(recipe: Recipe, inputs: Inputs, shares: Array, surrogate: Surrogate | None) -> tuple[dict[str, float], str]:
    """`MERITS` from the rows of `with_substrate`, and why an emittance is missing. What cannot be had is NaN."""
    wavelength = recipe.wavelengths.grid()
    in_band, coverage = inputs.sun(recipe.sun).averages(wavelength, shares)
    solar = in_band if coverage >= LEAST_COVERAGE else np.full(3, np.nan)
    try:
        thermal, lack = _emittances(recipe, inputs, surrogate)
    except UserError as error:
        thermal, lack = [np.nan] * 3, str(error)
    values = (*solar, coverage, *cielab(wavelength, shares[0]), *thermal, *in_band)
    return dict(zip(MERITS, map(float, values), strict=True)), lack


@cache
def _observer() -> tuple[Array, Array]:
    """Wavelengths in um, and their weights in X, Y and Z over those of white: CIE 1931 observer, D65."""
    with np.printoptions(), warnings.catch_warnings(action="ignore"):  # Importing it changes both.
        import colour

    matching, daylight = colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"], colour.SDS_ILLUMINANTS["D65"]
    weights = matching.values.T * np.interp(matching.wavelengths, daylight.wavelengths, daylight.values)
    return matching.wavelengths / 1000.0, weights / weights.sum(axis=1, keepdims=True)


def cielab(wavelength_um: Array, reflectance: Array) -> Array:
    """L*, a* and b*, of a spectrum that covers 0.4-0.7 um. Past its ends it keeps its end values, as CIE 15 allows."""
    if wavelength_um[0] > _VISIBLE_UM[0] or wavelength_um[-1] < _VISIBLE_UM[1]:
        return np.full(3, np.nan)
    grid, weights = _observer()
    xyz = weights @ np.interp(grid, wavelength_um, reflectance)
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz / (3 * (6 / 29) ** 2) + 4 / 29)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def _known_span(recipe: Recipe, inputs: Inputs) -> tuple[float, float, str]:
    """Where all of a recipe's data hold, and what ends first. A constant holds over the recipe's own wavelengths."""
    own = recipe.wavelengths.start_um, recipe.wavelengths.stop_um
    spans = {"the thermal range": _THERMAL_UM}
    for key, material in recipe.materials():
        if source := inputs.source(material):
            spans[f'"{source.name}"'] = source.span_um
        if (not source or material.k is not None) and (material.n, material.k or None) != (AIR.n, AIR.k):
            spans[f"the constant at {key}"] = own
    for name in filter(None, (each.properties for layer in recipe.layers for each in layer.particles)):
        spans[f'"{name}"'] = tuple(inputs.property_rows(name)[0, [0, -1]])
    low, high = max(span[0] for span in spans.values()), min(span[1] for span in spans.values())
    name = max(spans, key=lambda name: spans[name][0]) if low > _WINDOW_UM[0] else min(spans, key=lambda n: spans[n][1])
    return low, high, f"{name} covers only {spans[name][0]:.3g}-{spans[name][1]:.3g} um."


def _emittances(recipe: Recipe, inputs: Inputs, surrogate: Surrogate | None) -> tuple[list[float], str]:
    """`THERMAL` by Kirchhoff's law, into the directions that the recipe's light comes from."""
    low, high, lack = _known_span(recipe, inputs)
    if low > _WINDOW_UM[0] or high < _WINDOW_UM[1]:
        raise UserError(lack)
    grid = np.union1d(np.geomspace(low, high, int(np.log(high / low) / _THERMAL_STEP) + 2), _WINDOW_UM)
    stack = stack_and_properties(recipe, inputs, grid)[0]
    if surrogate and recipe.solver == "surrogate":
        shares = quickest(stack, surrogate)[0]
    else:
        columns = solve(stack, recipe.model_copy(update={"depth_bins": 0}), inputs, None)
        shares = np.array([columns[name] for name in OUTPUTS])
    emitted = with_substrate(shares, stack)[1]

    metres = grid * 1e-6
    photon = constants.h * constants.c / metres
    planck = 2 * np.pi * constants.c * photon / metres**4 / np.expm1(photon / (constants.k * TEMPERATURE_K))
    window = (grid >= _WINDOW_UM[0]) & (grid <= _WINDOW_UM[1])
    whole, in_window = (
        np.trapezoid((planck * emitted)[at], grid[at]) / np.trapezoid(planck[at], grid[at]) for at in (grid > 0, window)
    )
    coverage = np.trapezoid(planck, metres) / (constants.sigma * TEMPERATURE_K**4)
    if coverage < _LEAST_THERMAL_COVERAGE:
        return [np.nan, coverage, in_window], f"the data cover only {low:.3g}-{high:.3g} um of the thermal range."
    return [whole, coverage, in_window], ""
