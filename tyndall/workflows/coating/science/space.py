"""The recipes within a user's bounds, each named by a point in the unit cube."""

import logging
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np

from tyndall.core.errors import UserError
from tyndall.io.config import Place, key_name
from tyndall.kernels.arrays import Array
from tyndall.kernels.transport import adding_doubling
from tyndall.workflows.coating.predictor import Surrogate
from tyndall.workflows.coating.science import search
from tyndall.workflows.coating.science.data import RecipeData
from tyndall.workflows.coating.science.medium import build_stack
from tyndall.workflows.coating.science.recipe import Recipe, RecipeWith, errors_at
from tyndall.workflows.coating.science.solvers import outputs_of, solve_quickly

log = logging.getLogger(__name__)

_NO_PART_OF_THE_COATING = ("wavelengths", "photons", "seed", "depth_bins")
_NO_RECIPE_REFLECTANCE = -1.0  # Worse than any coating's.

_RIPPLING_KEYS = ("diameter_um", "core_diameter_um", "core_ratio", "shell_um", "n")
_RIPPLE = 0.004  # A relative change in one of those that resolves the resonances of a pigment.
_LOG_SPAN_FROM_ZERO = 3.0  # Stands for log(high / low) on an axis that starts at 0.
_MAX_RIPPLE_STEP = 0.02


class DesignSpace:
    """Recipes and their spectra by point. An axis that stays above 0 is logarithmic.

    Attributes:
        places: the key of each axis.
        low: the lowest value on each axis.
        high: the highest value on each axis.
        survey: points all over the cube that make a recipe.
        base: the recipe at the first of those, for the values that do not vary.
        wavelength_um: where spectra are solved. A fit changes this before it asks for any.
    """

    def __init__(
        self,
        name: str,
        bounds: Mapping[Place, Iterable[float]],
        recipe_with: RecipeWith,
        data: RecipeData,
        surrogate: Surrogate,
    ) -> None:
        if not 1 <= len(bounds) <= search.MAX_PARAMETERS:
            raise UserError(f"Give bounds for 1 to {search.MAX_PARAMETERS} values.")
        self._name = name
        self._recipe_with = recipe_with
        self._data = data
        self._surrogate = surrogate
        self._cases = 0
        self._exact_cases = 0
        self._cached_outputs = cache(self._solve)

        self.places = list(bounds)
        pairs = [_checked_bounds(place, given) for place, given in bounds.items()]
        self.low, self.high = np.array(pairs).T
        self.survey = self._feasible(search.survey_points(len(bounds)))
        self.base = self.recipe(self.survey[0])
        self.wavelength_um = self.base.wavelengths.grid()

    @property
    def ripple_steps(self) -> dict[int, float]:
        """A step that resolves Mie resonances, for each axis that moves them."""
        steps = {}
        for axis, place in enumerate(self.places):
            if place[-1] not in _RIPPLING_KEYS:
                continue
            log_span = _LOG_SPAN_FROM_ZERO
            if self.low[axis] > 0:
                log_span = np.log(self.high[axis] / self.low[axis])
            steps[axis] = min(_RIPPLE / log_span, _MAX_RIPPLE_STEP)
        return steps

    @property
    def search_solver(self) -> str:
        """What has solved the spectra so far, other than those asked for as exact."""
        if self._exact_cases == 0:
            return "surrogate"
        if self._exact_cases == self._cases:
            return "adding-doubling"
        return "surrogate and adding-doubling"

    def values(self, point: Array) -> Array:
        """The value on each axis, to seven digits so that a saved recipe is easy to read."""
        is_logarithmic = self.low > 0
        ratio = self.high / np.where(is_logarithmic, self.low, self.high)
        logarithmic = self.low * ratio**point
        linear = self.low + (self.high - self.low) * point
        values = np.where(is_logarithmic, logarithmic, linear)
        rounded = [float(f"{value:.7g}") for value in values]
        return np.clip(rounded, self.low, self.high)

    def recipe(self, point: Array) -> Recipe:
        """The recipe at `point`. It raises `UserError` where the values make none."""
        return self._recipe_with(dict(zip(self.places, self.values(point).tolist(), strict=True)))

    def outputs(self, point: Array, exact: bool = False) -> Array | None:
        """R, A and T as (3, wavelengths), or None where the values make no recipe."""
        return self._cached_outputs(tuple(point), exact)

    def solar_reflectance(self, point: Array, exact: bool = False) -> float:
        """The mean reflectance in as much sunlight as the wavelengths cover."""
        outputs = self.outputs(point, exact)
        if outputs is None:
            return _NO_RECIPE_REFLECTANCE
        sun = self._data.sun(self.base.sun)
        [reflectance], coverage = sun.averages(self.wavelength_um, outputs[:1])
        if not coverage:
            reason = "the wavelengths cover no sunlight, so there is no solar reflectance."
            raise UserError(f"{self._name}: {reason}")
        return float(reflectance)

    def _solve(self, point: tuple[float, ...], exact: bool) -> Array | None:
        try:
            recipe = self.recipe(np.array(point))
        except UserError:
            return None
        with errors_at(self._name):
            stack = build_stack(recipe, self._data, self.wavelength_um)
            if exact:
                return outputs_of(adding_doubling(stack))
            outputs, exact_cases = solve_quickly(stack, self._surrogate)
        self._cases += stack.cases
        self._exact_cases += exact_cases
        return outputs

    def _feasible(self, points: Array) -> Array:
        """The points that make a recipe. A core may not fit in the smallest diameter, say."""
        feasible = []
        refusals = []
        for point in points:
            try:
                self.recipe(point)
                feasible.append(point)
            except UserError as error:
                refusals.append(error)
        if not feasible:
            raise refusals[0]
        if refusals:
            percent = 100 * len(refusals) / len(points)
            message = "About %.0f%% of the range is no recipe, and is left out. For example, %s"
            log.info(message, percent, refusals[0])
        return np.array(feasible)


def _checked_bounds(place: Place, given: Iterable[float]) -> tuple[float, float]:
    key = key_name(place)
    if place[0] in _NO_PART_OF_THE_COATING:
        raise UserError(f"{key} is no part of the coating, so it cannot be optimised.")
    refusal = UserError(f"{key} needs two bounds, the lowest and the highest, from 0 up.")
    if isinstance(given, str):
        raise refusal
    try:
        low, high = map(float, given)
    except (TypeError, ValueError):
        raise refusal from None
    if not 0 <= low < high < np.inf:
        raise refusal
    return low, high
