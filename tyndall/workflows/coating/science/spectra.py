"""From a recipe to its spectrum: Mie theory, the layers' properties, then transport."""

import copy
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np

from tyndall.core.version import VERSION
from tyndall.kernels.arrays import Array
from tyndall.kernels.transport import Stack
from tyndall.kernels.transport.stack import MAX_TAU
from tyndall.workflows.coating.predictor import Surrogate
from tyndall.workflows.coating.science import solvers
from tyndall.workflows.coating.science.data import RecipeData
from tyndall.workflows.coating.science.medium import stack_and_properties
from tyndall.workflows.coating.science.merits import figures_of_merit
from tyndall.workflows.coating.science.recipe import Recipe, errors_at

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Spectrum:
    """A solved recipe.

    Attributes:
        wavelength_um: in vacuum.
        thickness_um: of each layer.
        arrays: the solver's results and the layers' properties. Each runs along wavelengths, and
            then along layers and depth bins if it has more axes.
        figures: the figures of merit, and the choices and notes that go with them.
    """

    wavelength_um: Array
    thickness_um: Array
    arrays: dict[str, Array]
    figures: dict[str, Any]


@dataclass(frozen=True)
class Sims:
    """The spectra of one file, by the number of their Sim. Only a FOS file's results show it."""

    spectra: dict[int, Spectrum]
    from_fos: bool


@dataclass(frozen=True)
class Measured:
    """A measurement. `spectra` holds "reflectance", "transmittance" or both. A gap is NaN.

    `source` says in words how its files were read.
    """

    wavelength_um: Array
    spectra: dict[str, Array]
    source: str = ""


def solve_spectrum(
    name: str,
    recipe: Recipe,
    data: RecipeData,
    surrogate: Surrogate | None = None,
    exact_if_needed: bool = False,
) -> Spectrum:
    """The spectrum of one recipe, with its figures of merit and the choices that made it.

    Args:
        name: what messages call the recipe.
        recipe: the coating.
        data: the numbers behind its names.
        surrogate: needed if it is the recipe's solver.
        exact_if_needed: where the surrogate would leave a gap, solve all by adding-doubling.
    """
    wavelength = recipe.wavelengths.grid()
    with errors_at(name):
        stack, properties = stack_and_properties(recipe, data, wavelength)
        if surrogate and recipe.solver == "surrogate":
            recipe = _check_surrogate(name, recipe, data, stack, surrogate, exact_if_needed)
        solution = solvers.solve(stack, recipe, data, surrogate)

    if recipe.packing == "full-wave":
        solution = solution | _packing_by_wavelength(recipe, stack, properties, solution, surrogate)

    whole_sample = solvers.with_substrate(solvers.outputs_of(solution), stack)
    merits, emittance_note = figures_of_merit(recipe, data, whole_sample, surrogate)
    if stack.n_below.imag.any():
        _, _, transmitted = whole_sample
        solution = solution | {"substrate_absorptance": solution["transmittance"] - transmitted}

    sun = data.sun(recipe.sun)
    figures = {
        **recipe.choices,
        "sun": sun.name,
        **merits._asdict(),
        "band": sun.band(wavelength),
        "packing_note": recipe.packing_note,
        "emittance_note": emittance_note,
        "recipe": recipe.model_dump_json(exclude_none=True),
        "tyndall_version": VERSION,
    }
    return Spectrum(wavelength, recipe.thickness_um, solution | properties, figures)


def _packing_by_wavelength(
    recipe: Recipe,
    stack: Stack,
    properties: dict[str, Array],
    solution: solvers.Solution,
    surrogate: Surrogate | None,
) -> solvers.Solution:
    """Whether every layer of spheres has a learned factor, and what the factors leave open in the reflectance.

    That is its change when each layer's mu_s rises by its own uncertainty.
    """
    has_spheres = np.array([layer.sphere_fraction > 0 for layer in recipe.layers])
    if not has_spheres.any():
        return {"packing_learned": np.zeros(stack.cases, bool), "reflectance_uncertainty": np.zeros(stack.cases)}

    usual = solution["reflectance"]
    if recipe.solver == "monte-carlo":  # Its noise would swamp the change.
        usual = solvers.quick_reflectance(stack, surrogate)
    brighter = _with_more_scattering(stack, np.exp(properties["mu_s_uncertainty"]))
    uncertainty = abs(solvers.quick_reflectance(brighter, surrogate) - usual)
    learned = np.asarray(properties["layer_packing_learned"][:, has_spheres].all(axis=1))
    return {"packing_learned": learned, "reflectance_uncertainty": uncertainty}


def _with_more_scattering(stack: Stack, ratios: Array) -> Stack:
    changed = copy.copy(stack)
    growth = 1.0 + stack.albedo * (ratios - 1.0)
    changed.tau = np.minimum(stack.tau * growth, MAX_TAU)
    changed.albedo = np.minimum(stack.albedo * ratios / growth, 1.0)
    return changed


def _check_surrogate(
    name: str,
    recipe: Recipe,
    data: RecipeData,
    stack: Stack,
    surrogate: Surrogate,
    exact_if_needed: bool,
) -> Recipe:
    """Say where the surrogate does not apply, and give the recipe with the solver that will run."""
    has_result = solvers.has_result(stack, recipe, data, surrogate)
    if exact_if_needed and not has_result.all():
        reasons = surrogate.why_not_covered(stack)
        log.info("%s: solved exactly by adding-doubling, not by the network: %s.", name, reasons)
        return recipe.model_copy(update={"solver": "adding-doubling"})
    if not has_result.any():
        raise solvers.no_result_error(stack, surrogate)

    crowded_out = np.count_nonzero(has_result & ~surrogate.covers(stack))
    if crowded_out:
        log.info(
            "%s: crowding takes %d wavelengths out of the network's range. Adding-doubling solves those.",
            name,
            crowded_out,
        )
    return recipe
