"""Choosing a recipe's values within bounds. The surrogate searches where it applies, and adding-doubling confirms."""

import json
import logging
import os
import warnings
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
import xarray as xr

from tyndall.core.atomic import write_text
from tyndall.core.errors import ResultWarning, UserError
from tyndall.core.progress import Progress, silent
from tyndall.io import write
from tyndall.io.config import Place, key_name
from tyndall.kernels.arrays import Array
from tyndall.kernels.transport import adding_doubling
from tyndall.workflows.coating.commands.spectrum import solved, warn_of_packing, write_spectrum
from tyndall.workflows.coating.io import keys
from tyndall.workflows.coating.io.inputs import Inputs
from tyndall.workflows.coating.io.measured import Measured, read_measured
from tyndall.workflows.coating.io.recipes import Draft, RecipeLike, load
from tyndall.workflows.coating.io.solar import named_means
from tyndall.workflows.coating.predictor import OUTPUTS, Surrogate, load_surrogate
from tyndall.workflows.coating.science import search
from tyndall.workflows.coating.science.medium import stack_and_properties
from tyndall.workflows.coating.science.recipe import Recipe
from tyndall.workflows.coating.science.solvers import quickest

log = logging.getLogger(__name__)

_MAX_FITTED = 500
_RIPPLING = ("diameter_um", "core_diameter_um", "core_ratio", "shell_um", "n")
_RIPPLE = 0.004  # A relative change in one of those that resolves the resonances of a pigment.


class _Space:
    """Recipes by their point in the unit cube, which is even in the logarithm of a value that cannot be 0."""

    def __init__(self, draft: Draft, bounds: Mapping[Place, Any], surrogate: Surrogate) -> None:
        self.draft, self.places, self.surrogate = draft, list(bounds), surrogate
        if not 1 <= len(bounds) <= search.MAX_PARAMETERS:
            raise UserError(f"Give bounds for 1 to {search.MAX_PARAMETERS} values.")
        self.low, self.high = np.array([_bounds(place, given) for place, given in bounds.items()]).T
        self.rippled = {
            axis: min(_RIPPLE / (np.log(high / low) if low else 3.0), 0.02)
            for axis, (place, low, high) in enumerate(zip(self.places, self.low, self.high, strict=True))
            if place[-1] in _RIPPLING
        }
        self.cases = self.exact_cases = 0
        self.shares = cache(self._shares)
        self.points = self._possible(search.survey(len(bounds)))
        self.base = self.recipe(self.points[0])
        self.wavelength_um = self.base.wavelengths.grid()
        draft.check(self.base)

    def values(self, point: Array) -> Array:
        ratio = self.high / np.where(self.low > 0, self.low, self.high)
        found = np.where(self.low > 0, self.low * ratio**point, self.low + (self.high - self.low) * point)
        return np.clip([float(f"{value:.7g}") for value in found], self.low, self.high)

    def recipe(self, point: Array) -> Recipe:
        return self.draft.recipe(dict(zip(self.places, self.values(point).tolist(), strict=True)))

    def _possible(self, points: Array) -> Array:
        refusals = {}
        for number, point in enumerate(points):
            try:
                self.recipe(point)
            except UserError as error:
                refusals[number] = error
        if len(refusals) == len(points):
            raise refusals[0]
        if refusals:
            share, example = len(refusals) / len(points), refusals[min(refusals)]
            log.info("About %.0f%% of the range is no recipe, and is left out. For example, %s", 100 * share, example)
        return np.delete(points, list(refusals), axis=0)

    def _shares(self, point: tuple[float, ...], exact: bool) -> Array | None:
        """Rows of `OUTPUTS`, or None where the values make no recipe."""
        try:
            recipe = self.recipe(np.array(point))
        except UserError:
            return None
        with self.draft.blamed():
            stack = stack_and_properties(recipe, self.draft.inputs, self.wavelength_um)[0]
            if exact:
                found = adding_doubling(stack)
                return np.array([getattr(found, name) for name in OUTPUTS])
            shares, exact_cases = quickest(stack, self.surrogate)
        self.cases, self.exact_cases = self.cases + stack.cases, self.exact_cases + exact_cases
        return shares

    def solar_reflectance(self, point: Array, exact: bool = False) -> float:
        """The mean in as much sunlight as the wavelengths cover."""
        if (shares := self.shares(tuple(point), exact)) is None:
            return -1.0
        [average], coverage = self.draft.inputs.sun(self.base.sun).averages(self.wavelength_um, shares[:1])
        if not coverage:
            raise UserError(f"{self.draft.name}: the wavelengths cover no sunlight, so there is no solar reflectance.")
        return float(average)


def _bounds(place: Place, given: Any) -> tuple[float, float]:
    if place[0] in ("wavelengths", "photons", "seed", "depth_bins"):
        raise UserError(f"{key_name(place)} is no part of the coating, so it cannot be optimised.")
    try:
        low, high = map(float, () if isinstance(given, str) else given)
    except (TypeError, ValueError):
        low = high = np.nan
    if not 0 <= low < high < np.inf:
        raise UserError(f"{key_name(place)} needs two bounds, the lowest and the highest, from 0 up.")
    return low, high


def _brightest(space: _Space, progress: Progress) -> Array:
    def cost(point: Array) -> float:
        return -space.solar_reflectance(point)

    found = [search.descend(cost, start) for start in _surveyed(space, cost, progress)]
    if (combed := search.comb(cost, best := min(found, key=cost), space.rippled)).tolist() != best.tolist():
        found.append(search.descend(cost, combed, radius=0.002))
    return max(found, key=lambda point: space.solar_reflectance(point, exact=True))


def _thinnest(space: _Space, target: float, progress: Progress) -> Array:
    thick = np.array([place[-1] == "thickness_um" for place in space.places])
    if not thick.any() or not 0 < target < 1:
        raise UserError("The thinnest coat needs bounds on a thickness_um, and a reflectance between 0 and 1.")
    best = _brightest(space, progress)
    if (most := space.solar_reflectance(best, exact=True)) < target:
        where = ", ".join(
            f"{key_name(at)} = {value:.4g}" for at, value in zip(space.places, space.values(best), strict=True)
        )
        raise UserError(f"No coat within the bounds reaches {target:g}. The best has {most:.4f}, at {where}.")

    def thickness(point: Array) -> float:
        return float(np.log(space.values(point)[thick].sum() + 1e-3))

    def margin(point: Array) -> float:
        return (space.solar_reflectance(point) - target) / (target * (1.0 - target))

    def confirmed(point: Array) -> Array:
        """The surrogate's winner may just miss, so go from it toward the brightest coat until that is sure."""
        steps = (point + share * (best - point) for share in (0.0, *np.geomspace(1e-5, 0.5, 17)))
        return next((step for step in steps if space.solar_reflectance(step, exact=True) >= target), best)

    enough = np.array([point for point in space.points if margin(point) >= 0] or [best])
    found = [search.descend(thickness, start, margin) for start in [*search.starts(enough, thickness), best]]
    return confirmed(min(found, key=lambda point: thickness(point) + 100 * max(-margin(point), 0.0)))


def _closest(space: _Space, measured: Measured, progress: Progress) -> tuple[Array, float, float]:
    """The best fit, and its root mean square misfit by the search's solver and exactly."""
    inside = np.flatnonzero(
        (measured.wavelength_um >= space.wavelength_um[0]) & (measured.wavelength_um <= space.wavelength_um[-1])
    )
    if len(inside) < len(space.places):
        low, high = measured.wavelength_um[[0, -1]]
        raise UserError(f"The measurement covers {low:g}-{high:g} um, with {len(inside)} points in the recipe's range.")
    used = inside[:: -(-len(inside) // _MAX_FITTED)]
    space.wavelength_um = measured.wavelength_um[used]
    wanted = np.array([measured.shares.get(name, np.nan * measured.wavelength_um)[used] for name in OUTPUTS])

    def residuals(point: Array, exact: bool = False) -> Array:
        shares = space.shares(tuple(point), exact)
        return ((wanted + 2.0 if shares is None else shares) - wanted)[np.isfinite(wanted)]

    def misfit(point: Array, exact: bool = False) -> float:
        return float(np.sqrt(np.mean(residuals(point, exact) ** 2)))

    found = [search.fit(residuals, start) for start in _surveyed(space, misfit, progress)]
    best = search.refit(residuals, min(found, key=misfit), space.rippled)
    if loose := [key_name(space.places[axis]) for axis in search.undetermined(residuals, best)]:
        message = f"The spectrum does not settle {' and '.join(loose)}: other values fit about as well."
        warnings.warn(f"{message} Fix one in the recipe, if you know it.", ResultWarning, stacklevel=3)
    return best, misfit(best), misfit(best, exact=True)


def _surveyed(space: _Space, cost: search.Score, progress: Progress) -> Iterator[Array]:
    for done, point in enumerate(space.points, start=1):
        cost(point)
        progress("Survey", done, len(space.points))
    starts = search.starts(space.points, cost)
    for done, start in enumerate(starts):
        progress("Refining", done, len(starts))
        yield start
    progress("Refining", len(starts), len(starts))


def optimize(
    recipe: RecipeLike,
    vary: Mapping[str, tuple[float, float]],
    *,
    reach: float | None = None,
    match: str | Path | None = None,
    column: str | None = None,
    model: str | Path | None = None,
    changes: Mapping[str, Any] | None = None,
    materials: str | Path | None = None,
    sim: int | None = None,
    output: str | Path | None = None,
    plot: str | Path | None = None,
    save: str | Path | None = None,
    progress: Progress = silent,
) -> xr.Dataset:
    """The recipe within bounds that has the highest solar reflectance, unless `reach` or `match` sets another goal.

    Where the wavelengths cover under 98% of the sun's power, `band_reflectance` takes its place, with a warning.

    Args:
        vary: the lowest and highest value of each key, such as `{"diameter_um": (0.1, 2)}`.
        reach: find the thinnest coat with at least this solar reflectance.
        match, column: fit the spectrum in this file. `column` names its reflectance, if the header does not.
        save: write the winning recipe to this TOML file. The other arguments are those of `spectrum`.

    Returns:
        The winner's spectrum by adding-doubling, with its values in `best`. The attributes `searched` and `confirmed`
        are the goal's figure by the `search_solver` and exactly: the solar reflectance, or a fit's RMS misfit.
    """
    if (reach is not None and match) or (column and not match):
        raise UserError("Choose one goal: --reach, or --match with its --column.")
    loaded = load(recipe, changes, materials, sim, solver="adding-doubling", depth_bins=0)
    draft = loaded.only
    with draft.blamed():
        bounds = keys.places_of(vary, draft.table)
    space = _Space(draft, bounds, load_surrogate(model))
    measured = read_measured(Path(match), column) if match else None
    files = [*loaded.files, *([Path(match)] if match else [])]
    for path, suffixes in ((output, write.DATA), (plot, write.PICTURES), (save, (".toml",))):
        write.check_output(path, suffixes, files)

    if measured:
        point, searched, confirmed = _closest(space, measured, progress)
    else:
        point = _brightest(space, progress) if reach is None else _thinnest(space, reach, progress)
        searched, confirmed = space.solar_reflectance(point), space.solar_reflectance(point, exact=True)

    winner, exact_share = space.recipe(point), space.exact_cases / space.cases
    solver = {0: "surrogate", 1: "adding-doubling"}.get(exact_share, "surrogate and adding-doubling")  # type: ignore[call-overload]
    values = {"best": space.values(point), "lowest": space.low, "highest": space.high}
    spectrum = solved(draft, winner, None)
    goal = "closest spectrum" if measured else _goal_in_sunlight(spectrum, reach)
    warn_of_packing([winner])
    result = (
        spectrum.assign({name: ("parameter", numbers) for name, numbers in values.items()})
        .assign_coords(parameter=[key_name(place) for place in space.places])
        .assign_attrs(goal=goal, search_solver=solver, searched=searched, confirmed=confirmed)
    )
    if save:
        _save(winner, draft.inputs, Path(save))
    if output:
        write_spectrum(result, output)
    if plot:
        from tyndall.workflows.coating.plots import spectrum_figure

        write.write_figure(spectrum_figure(result, draft.inputs.sun(winner.sun), measured=measured), plot)
    return result


def _goal_in_sunlight(spectrum: xr.Dataset, reach: float | None) -> str:
    band, _ = named_means(spectrum.attrs)
    if band != "solar":
        message = (
            f"The range covers {spectrum.solar_coverage:.1%} of the sun's power, so the goal is the mean over {band}"
        )
        warnings.warn(f"{message}. That is no solar reflectance.", ResultWarning, stacklevel=3)
    if reach is None:
        return f"highest {band} reflectance"
    if band == "solar":
        return f"thinnest coat that reaches {reach:g}"
    return f"thinnest coat that reaches {reach:g} over {band}"


def _save(recipe: Recipe, inputs: Inputs, path: Path) -> None:
    """The files that it names are made relative to its new place. The packing is written even if it is the default."""

    def relocated(table: dict[str, Any]) -> Any:
        for key in {"n", "sizes", "properties", "sun"} & table.keys():
            if found := inputs.paths.get(table[key]):
                table[key] = os.path.relpath(found.resolve(), path.resolve().parent)
        return table["n"] if table.keys() == {"n"} else table

    table = json.loads(recipe.model_dump_json(exclude_defaults=True), object_hook=relocated)
    write_text(path, tomli_w.dumps(table | {"packing": recipe.packing}))
