"""Thermal emittance: by Kirchhoff's law, the absorptance weighted by a black body's power."""

import math
from dataclasses import dataclass

import numpy as np

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.kernels.radiation import SECOND_RADIATION_UM_K, planck_shape
from tyndall.workflows.coating.predictor import Surrogate
from tyndall.workflows.coating.science.data import Coverage, RecipeData
from tyndall.workflows.coating.science.medium import build_stack
from tyndall.workflows.coating.science.recipe import AIR, Material, Recipe
from tyndall.workflows.coating.science.solvers import outputs_of, solve, solve_quickly, with_substrate

TEMPERATURE_K = 300.0
_THERMAL = Coverage("the thermal range", low_um=2.5, high_um=100.0)
_WINDOW = Coverage("the atmospheric window", low_um=8.0, high_um=13.0)
_LEAST_THERMAL_COVERAGE = 0.6
_LOG_STEP = 0.005


@dataclass(frozen=True)
class Emittance:
    """Into the directions that the recipe's light comes from. What cannot be had is NaN.

    Attributes:
        thermal: the mean over as much of 2.5-100 um as the data cover.
        coverage: the fraction of a black body's power that lies there.
        window: the mean over 8-13 um.
        note: why a figure is missing. Empty if none is.
    """

    thermal: float = math.nan
    coverage: float = math.nan
    window: float = math.nan
    note: str = ""


def thermal_emittance(recipe: Recipe, data: RecipeData, surrogate: Surrogate | None) -> Emittance:
    """Solve the recipe on an infrared grid of its own, if all of its data cover 8-13 um."""
    try:
        grid = _infrared_grid(_coverages(recipe, data))
        absorptance = _absorptance(recipe, data, surrogate, grid)
    except UserError as error:
        return Emittance(note=str(error))

    in_window = (grid >= _WINDOW.low_um) & (grid <= _WINDOW.high_um)
    window = _planck_mean(grid[in_window], absorptance[in_window])
    coverage = _black_body_fraction(grid)
    if coverage < _LEAST_THERMAL_COVERAGE:
        note = f"the data cover only {grid[0]:.3g}-{grid[-1]:.3g} um of the thermal range."
        return Emittance(coverage=coverage, window=window, note=note)
    return Emittance(thermal=_planck_mean(grid, absorptance), coverage=coverage, window=window)


def _planck_mean(wavelength_um: Array, spectrum: Array) -> float:
    power = planck_shape(wavelength_um, TEMPERATURE_K)
    return float(np.trapezoid(power * spectrum, wavelength_um) / np.trapezoid(power, wavelength_um))


def _black_body_fraction(wavelength_um: Array) -> float:
    """The fraction of the power in this range. The whole is the Stefan-Boltzmann law."""
    whole = np.pi**4 / 15 * (TEMPERATURE_K / SECOND_RADIATION_UM_K) ** 4
    return float(np.trapezoid(planck_shape(wavelength_um, TEMPERATURE_K), wavelength_um) / whole)


def _coverages(recipe: Recipe, data: RecipeData) -> list[Coverage]:
    """Where each of a recipe's data hold.

    A constant holds only over the recipe's own wavelengths: a binder that is clear in sunlight is
    not clear in the infrared.
    """
    own = recipe.wavelengths
    coverages = [_THERMAL]
    for key, material in recipe.materials():
        tabulated = data.index_coverage(material)
        if tabulated:
            coverages.append(tabulated)
        has_constant = tabulated is None or material.k is not None
        if has_constant and not _is_air(material):
            coverages.append(Coverage(f"the constant at {key}", own.start_um, own.stop_um))
    for layer in recipe.layers:
        coverages += [data.properties_coverage(name) for name in layer.property_files]
    return coverages


def _is_air(material: Material) -> bool:
    return material.n == AIR.n and not material.k


def _infrared_grid(coverages: list[Coverage]) -> Array:
    """Wavelengths over the range that all cover, with both ends of the window among them."""
    starts_last = max(coverages, key=lambda coverage: coverage.low_um)
    ends_first = min(coverages, key=lambda coverage: coverage.high_um)
    low = starts_last.low_um
    high = ends_first.high_um
    if low > _WINDOW.low_um:
        raise _too_narrow(starts_last)
    if high < _WINDOW.high_um:
        raise _too_narrow(ends_first)
    count = int(np.log(high / low) / _LOG_STEP) + 2
    return np.union1d(np.geomspace(low, high, count), [_WINDOW.low_um, _WINDOW.high_um])


def _too_narrow(coverage: Coverage) -> UserError:
    name, low, high = coverage
    return UserError(f"{name} covers only {low:.3g}-{high:.3g} um.")


def _absorptance(recipe: Recipe, data: RecipeData, surrogate: Surrogate | None, grid: Array) -> Array:
    """That of the layers and the substrate together."""
    stack = build_stack(recipe, data, grid)
    if surrogate and recipe.solver == "surrogate":
        outputs, _ = solve_quickly(stack, surrogate)
    else:
        without_profile = recipe.model_copy(update={"depth_bins": 0})
        outputs = outputs_of(solve(stack, without_profile, data, surrogate=None))
    _, absorptance, _ = with_substrate(outputs, stack)
    return absorptance
