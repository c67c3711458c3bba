"""From a stack to its shares of the light, by the solver that a recipe chooses."""

import numpy as np

from tyndall.kernels import transport
from tyndall.workflows.coating.box import Array
from tyndall.workflows.coating.recipe import Recipe
from tyndall.workflows.coating.surrogate import OUTPUTS, Surrogate


def solve(stack: transport.Stack, recipe: Recipe, surrogate: Surrogate | None) -> dict[str, np.ndarray]:
    """`OUTPUTS` by case, the solver's own error estimates, and where the light is absorbed."""
    if recipe.solver == "adding-doubling":
        return vars(transport.adding_doubling(stack))
    if recipe.solver == "surrogate":
        assert surrogate
        columns = vars(surrogate.predict(stack))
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


def quickest(stack: transport.Stack, surrogate: Surrogate) -> tuple[Array, int]:
    """Rows of `OUTPUTS` by the surrogate where it applies, and how many cases needed adding-doubling instead."""
    covered = surrogate.covers(stack)[0]
    shares = np.empty((3, stack.cases))
    for cases, solver in ((covered, surrogate.predict), (~covered, transport.adding_doubling)):
        if cases.any():
            found = solver(stack if cases.all() else stack.only(cases))
            shares[:, cases] = [getattr(found, name) for name in OUTPUTS]
    return shares, int((~covered).sum())
