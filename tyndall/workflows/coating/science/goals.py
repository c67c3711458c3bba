"""The three goals of an optimisation. The surrogate searches, and adding-doubling confirms."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from tyndall.core.errors import ResultWarning, UserError
from tyndall.core.progress import Progress
from tyndall.io.config import key_name
from tyndall.kernels.arrays import Array, Indices
from tyndall.workflows.coating.predictor import OUTPUTS
from tyndall.workflows.coating.science import fitting, search
from tyndall.workflows.coating.science.space import DesignSpace
from tyndall.workflows.coating.science.spectra import Measured

_POLISH_RADIUS = 0.002
_THICKNESS_FLOOR_UM = 1e-3  # Keeps the logarithm of no thickness finite.
_SHORTFALL_PENALTY = 100
_FRACTIONS_OF_THE_WAY = (0.0, *np.geomspace(1e-5, 0.5, 17))
_MAX_FITTED_WAVELENGTHS = 500
_NO_RECIPE_RESIDUAL = 2.0  # Worse than any coating's.


@dataclass(frozen=True)
class Winner:
    """The best point, with the goal's figure there by the search's solver and exactly."""

    point: Array
    searched: float
    confirmed: float


def brightest(space: DesignSpace, progress: Progress) -> Winner:
    """The coat with the highest solar reflectance."""

    def cost(point: Array) -> float:
        return -space.solar_reflectance(point)

    minima = [search.local_minimum(cost, start) for start in _starts(space, cost, progress)]
    best = min(minima, key=cost)
    on_best_ripple = search.scan_ripples(cost, best, space.ripple_steps)
    if not np.array_equal(on_best_ripple, best):
        minima.append(search.local_minimum(cost, on_best_ripple, radius=_POLISH_RADIUS))
    winners = [_by_reflectance(space, point) for point in minima]
    return max(winners, key=lambda winner: winner.confirmed)


def thinnest(space: DesignSpace, target: float, progress: Progress) -> Winner:
    """The coat of least total thickness whose solar reflectance reaches `target`."""
    is_thickness = np.array([place[-1] == "thickness_um" for place in space.places])
    if not is_thickness.any() or not 0 < target < 1:
        raise UserError("The thinnest coat needs bounds on a thickness_um, and a reflectance between 0 and 1.")
    best = brightest(space, progress)
    if best.confirmed < target:
        raise _out_of_reach(space, target, best)

    def log_thickness(point: Array) -> float:
        return float(np.log(space.values(point)[is_thickness].sum() + _THICKNESS_FLOOR_UM))

    def margin(point: Array) -> float:
        return (space.solar_reflectance(point) - target) / (target * (1.0 - target))

    def penalised(point: Array) -> float:
        return log_thickness(point) + _SHORTFALL_PENALTY * max(-margin(point), 0.0)

    bright_enough = [point for point in space.survey if margin(point) >= 0]
    if not bright_enough:
        bright_enough = [best.point]
    starts = [*search.starting_points(np.array(bright_enough), log_thickness), best.point]
    minima = [search.local_minimum(log_thickness, start, margin) for start in starts]
    thin = min(minima, key=penalised)

    # The surrogate's winner may just miss, so go toward the brightest coat until it is confirmed.
    for fraction in _FRACTIONS_OF_THE_WAY:
        point = thin + fraction * (best.point - thin)
        if space.solar_reflectance(point, exact=True) >= target:
            return _by_reflectance(space, point)
    return best


def _by_reflectance(space: DesignSpace, point: Array) -> Winner:
    searched = space.solar_reflectance(point)
    return Winner(point, searched, confirmed=space.solar_reflectance(point, exact=True))


def _out_of_reach(space: DesignSpace, target: float, best: Winner) -> UserError:
    values = zip(space.places, space.values(best.point), strict=True)
    where = ", ".join(f"{key_name(place)} = {value:.4g}" for place, value in values)
    nearest = f"The best has {best.confirmed:.4f}, at {where}."
    return UserError(f"No coat within the bounds reaches {target:g}. {nearest}")


def closest(space: DesignSpace, measured: Measured, progress: Progress) -> Winner:
    """The coat with the least root mean square misfit to a measured spectrum."""
    fitted = _wavelengths_to_fit(space, measured)
    space.wavelength_um = measured.wavelength_um[fitted]
    wanted = np.full((len(OUTPUTS), len(fitted)), np.nan)
    for name, values in measured.spectra.items():
        wanted[OUTPUTS.index(name)] = values[fitted]
    is_measured = np.isfinite(wanted)

    def residuals(point: Array, exact: bool = False) -> Array:
        outputs = space.outputs(point, exact)
        if outputs is None:
            outputs = wanted + _NO_RECIPE_RESIDUAL
        return (outputs - wanted)[is_measured]

    misfit = partial(fitting.rms_misfit, residuals)
    fits = [fitting.least_squares(residuals, start) for start in _starts(space, misfit, progress)]
    best = fitting.escape_ripples(residuals, min(fits, key=misfit), space.ripple_steps)

    undetermined = fitting.undetermined_axes(residuals, best)
    if undetermined:
        keys = " and ".join(key_name(space.places[axis]) for axis in undetermined)
        message = f"The spectrum does not settle {keys}: other values fit about as well."
        message += " Fix one in the recipe, if you know it."
        warnings.warn(message, ResultWarning, stacklevel=3)
    confirmed = fitting.rms_misfit(partial(residuals, exact=True), best)
    return Winner(best, searched=misfit(best), confirmed=confirmed)


def _wavelengths_to_fit(space: DesignSpace, measured: Measured) -> Indices:
    """Evenly picked rows of the measurement, within the recipe's range."""
    wavelength = measured.wavelength_um
    low, high = space.wavelength_um[[0, -1]]
    is_inside = (wavelength >= low) & (wavelength <= high)
    if is_inside.sum() < len(space.places):
        raise UserError(
            f"The measurement covers {wavelength[0]:g}-{wavelength[-1]:g} um, "
            f"with {is_inside.sum()} points in the recipe's range."
        )
    picked = []
    for name, values in measured.spectra.items():  # Each may have wavelengths of its own.
        rows = np.flatnonzero(is_inside & np.isfinite(values))
        if not len(rows):
            raise UserError(f"The measured {name} has no point in the recipe's range.")
        stride = math.ceil(len(rows) / _MAX_FITTED_WAVELENGTHS)
        picked.append(rows[::stride])
    return np.unique(np.concatenate(picked))


def _starts(space: DesignSpace, cost: search.Cost, progress: Progress) -> Iterator[Array]:
    """Survey the space, and give its best points to refine. Both steps report their progress."""
    for done, point in enumerate(space.survey, start=1):
        cost(point)  # The space keeps each spectrum.
        progress("Survey", done, len(space.survey))
    starts = search.starting_points(space.survey, cost)
    for done, start in enumerate(starts):
        progress("Refining", done, len(starts))
        yield start
    progress("Refining", len(starts), len(starts))
