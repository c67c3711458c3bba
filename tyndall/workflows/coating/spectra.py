"""From a recipe to its spectrum: materials, Mie theory, the layers' properties, then transport."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from tyndall.core.errors import UserError
from tyndall.core.version import VERSION
from tyndall.kernels import transport
from tyndall.kernels.devices import check_device
from tyndall.workflows.coating.box import stack_of
from tyndall.workflows.coating.medium import effective_medium
from tyndall.workflows.coating.recipe import Recipe
from tyndall.workflows.coating.solar import solar_averages
from tyndall.workflows.coating.surrogate import OUTPUTS, load_surrogate
from tyndall.workflows.config import read_toml, tidy, validate

_UNITS = {"mu_a_per_um": "um-1", "mu_s_per_um": "um-1"}
_CLEAR_ENOUGH_K = 1e-2


def load_recipe(recipe: str | Path | Mapping[str, Any], **overrides: Any) -> tuple[Recipe, Path]:
    """A validated recipe, and the path that its files are relative to. Overrides that are None are ignored."""
    source = Path("recipe" if isinstance(recipe, Mapping) else recipe)
    table = tidy(Recipe, recipe if isinstance(recipe, Mapping) else read_toml(source), source)
    return validate(
        Recipe, table | {key: value for key, value in overrides.items() if value is not None}, source
    ), source


def spectrum(
    recipe: str | Path | Mapping[str, Any],
    solver: str | None = None,
    *,
    photons: int | None = None,
    seed: int | None = None,
    model: str | Path | None = None,
    device: str | None = None,
) -> xr.Dataset:
    """Reflectance, absorptance and transmittance by wavelength, at normal incidence.

    Args:
        recipe: a TOML file, or the same as a dictionary.
        solver, photons, seed, device: these replace the recipe's own. A GPU does Mie theory and Monte Carlo.
        model: a job's `model/` folder, for the surrogate to use instead of the shipped one.

    Returns:
        The three shares with the solver's error estimates, and each layer's properties. The attributes hold
        `solar_reflectance`, `solar_absorptance`, `solar_transmittance` and `solar_coverage`.
    """
    settings, source = load_recipe(recipe, solver=solver, photons=photons, seed=seed, device=device)
    check_device(settings.device)
    if model is not None and settings.solver != "surrogate":
        raise UserError(f"A model was given, but the solver is {settings.solver}. Choose the solver surrogate.")
    wavelength = settings.wavelengths.grid()
    stack, layers = _layers(settings, source, wavelength)
    columns = _solve(stack, settings, source, model)

    averages, coverage = solar_averages(wavelength, np.array([columns[name] for name in OUTPUTS]), settings.sun)
    dataset = xr.Dataset(
        {name: ("wavelength_um", values, {"units": "1"}) for name, values in columns.items()}
        | {
            name: (("wavelength_um", "layer"), values, {"units": _UNITS.get(name, "1")})
            for name, values in layers.items()
        }
        | {"thickness_um": ("layer", [layer.thickness_um for layer in settings.layers], {"units": "um"})},
        coords={"wavelength_um": ("wavelength_um", wavelength, {"units": "um"})},
    )
    dataset.attrs = {
        "solver": settings.solver,
        "sun": f"ASTM G173 {settings.sun}",
        **{f"solar_{name}": float(value) for name, value in zip(OUTPUTS, averages, strict=True)},
        "solar_coverage": coverage,
        "recipe": settings.model_dump_json(exclude_none=True),
        "tyndall_version": VERSION,
    }
    return dataset


def _layers(settings: Recipe, source: Path, wavelength: np.ndarray) -> tuple[transport.Stack, dict[str, np.ndarray]]:
    """The stack, with a case for each wavelength, and the properties that it was made from."""
    index, media = {}, []
    try:
        for key, material in settings.materials():  # noqa: B007 (the message below names the key)
            if material not in index:
                index[material] = material.index(wavelength, source.parent)
        key = "above"
        if index[settings.above].imag.max() > _CLEAR_ENOUGH_K:
            raise UserError(f"light cannot arrive through a medium with k above {_CLEAR_ENOUGH_K:g}. Make it a layer.")
        for number, layer in enumerate(settings.layers):
            key = f"layers[{number}]"
            media.append(vars(effective_medium(layer, index, wavelength, settings.packing == "paper", settings.device)))
        key = "layers"
        layers = {name: np.column_stack([medium[name] for medium in media]) for name in media[0]}
        thickness = np.array([layer.thickness_um for layer in settings.layers])
        depths = {
            "scattering_depth": thickness * layers["mu_s_per_um"],
            "absorption_depth": thickness * layers["mu_a_per_um"],
        }
        return stack_of(layers | depths, index[settings.above].real, index[settings.below]), layers
    except UserError as error:
        raise UserError(f"{source}: {key}: {error}") from None


def _solve(stack: transport.Stack, settings: Recipe, source: Path, model: str | Path | None) -> dict[str, np.ndarray]:
    if settings.solver == "adding-doubling":
        return vars(transport.adding_doubling(stack))
    if settings.solver == "monte-carlo":
        columns = vars(transport.monte_carlo(stack, settings.photons, settings.seed, device=settings.device))
        return {name: values for name, values in columns.items() if name.startswith(OUTPUTS)}
    surrogate = load_surrogate(model)
    in_range, complaint = surrogate.covers(stack)
    if not in_range.any():
        raise UserError(f"{source}: {complaint}")
    return vars(surrogate.predict(stack))
