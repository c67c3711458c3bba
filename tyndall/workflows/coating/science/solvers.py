"""From a stack to its shares of the light, by the solver that a recipe chooses."""

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels import transport
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.io.inputs import Inputs
from tyndall.workflows.coating.predictor import OUTPUTS, Surrogate
from tyndall.workflows.coating.science.medium import stack_and_properties
from tyndall.workflows.coating.science.recipe import Recipe


def crowded_out(stack: transport.Stack, recipe: Recipe, inputs: Inputs, surrogate: Surrogate) -> NDArray[np.bool_]:
    """The wavelengths that lie outside the surrogate's range only because of interference between the particles.

    Small, dense particles scatter backward, and a mixture with large ones sharply forward.
    """
    outside = ~surrogate.covers(stack)[0]
    if recipe.packing != "percus-yevick" or not outside.any():
        return np.zeros_like(outside)
    independent = recipe.model_copy(update={"packing": "none"})
    return outside & surrogate.covers(stack_and_properties(independent, inputs, recipe.wavelengths.grid())[0])[0]


def _predicted(stack: transport.Stack, surrogate: Surrogate, exact: NDArray[np.bool_]) -> dict[str, np.ndarray]:
    """The surrogate's columns. The `exact` cases are solved by adding-doubling, and they alone have an `error`."""
    if not exact.any():
        return vars(surrogate.predict(stack))
    columns = {name: np.full(stack.cases, np.nan) for name in (*OUTPUTS, "error")}
    columns["in_range"] = np.zeros(stack.cases, bool)
    for cases, solver in ((~exact, surrogate.predict), (exact, transport.adding_doubling)):
        if cases.any():
            found = vars(solver(stack.only(cases)))
            for name in columns.keys() & found.keys():
                columns[name][cases] = found[name]
    return columns


def solve(stack: transport.Stack, recipe: Recipe, inputs: Inputs, surrogate: Surrogate | None) -> dict[str, np.ndarray]:
    """`OUTPUTS` by case, the solver's own error estimates, and where the light is absorbed."""
    if recipe.solver == "adding-doubling":
        return vars(transport.adding_doubling(stack))
    if recipe.solver == "surrogate":
        assert surrogate
        columns = _predicted(stack, surrogate, crowded_out(stack, recipe, inputs, surrogate))
        return columns | {"layer_absorptance": columns["absorptance"][:, None] * np.ones(stack.layers)}
    bins = max(recipe.depth_bins, int(stack.layers > 1))
    traced = transport.monte_carlo(stack, recipe.photons, recipe.seed, device=recipe.device, depth_bins=bins)
    profile = traced.absorptance[:, None, None] if traced.depth_absorptance is None else traced.depth_absorptance
    columns = {name: values for name, values in vars(traced).items() if name.startswith(OUTPUTS)}
    return (
        columns
        | {"layer_absorptance": profile.sum(axis=2)}
        | ({"depth_absorptance": profile} if recipe.depth_bins else {})
    )


def answered(stack: transport.Stack, recipe: Recipe, inputs: Inputs, surrogate: Surrogate) -> NDArray[np.bool_]:
    """The wavelengths at which the solver "surrogate" gives a result."""
    return surrogate.covers(stack)[0] | crowded_out(stack, recipe, inputs, surrogate)


def with_substrate(shares: Array, stack: transport.Stack) -> Array:
    """Rows of `OUTPUTS` for the whole sample. A substrate has no far side, so with any k it absorbs all that enters."""
    reflected, absorbed, entering = shares
    in_substrate = entering * (stack.n_below.imag > 0)
    return np.array([reflected, absorbed + in_substrate, entering - in_substrate])


def quickest(stack: transport.Stack, surrogate: Surrogate) -> tuple[Array, int]:
    """Rows of `OUTPUTS` by the surrogate where it applies, and how many cases needed adding-doubling instead."""
    covered = surrogate.covers(stack)[0]
    shares = np.empty((3, stack.cases))
    for cases, solver in ((covered, surrogate.predict), (~covered, transport.adding_doubling)):
        if cases.any():
            found = solver(stack if cases.all() else stack.only(cases))
            shares[:, cases] = [getattr(found, name) for name in OUTPUTS]
    return shares, int((~covered).sum())
