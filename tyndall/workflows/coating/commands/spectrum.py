"""From a recipe to its spectrum: materials, Mie theory, the layers' properties, then transport."""

import logging
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from tyndall.core.errors import ResultWarning, UserError
from tyndall.core.progress import Progress, silent
from tyndall.core.version import VERSION
from tyndall.io import write
from tyndall.workflows.coating.io.fos.writer import check_replaceable, table_path, write_table
from tyndall.workflows.coating.io.recipes import Draft, Loaded, RecipeLike, load
from tyndall.workflows.coating.predictor import OUTPUTS, Surrogate, load_surrogate
from tyndall.workflows.coating.science.medium import PROPERTIES, stack_and_properties
from tyndall.workflows.coating.science.merits import MERITS, merits
from tyndall.workflows.coating.science.recipe import Recipe
from tyndall.workflows.coating.science.solvers import answered, solve, with_substrate

log = logging.getLogger(__name__)

CHOICES = ("solver", "light", "phase_function", "packing")
_DIMENSIONS = ("wavelength_um", "layer", "depth_bin")


def spectrum(
    recipe: RecipeLike,
    solver: str | None = None,
    *,
    photons: int | None = None,
    seed: int | None = None,
    model: str | Path | None = None,
    device: str | None = None,
    changes: Mapping[str, Any] | None = None,
    materials: str | Path | None = None,
    sim: int | None = None,
    output: str | Path | None = None,
    plot: str | Path | None = None,
    fos_output: str | Path | None = None,
    progress: Progress = silent,
) -> xr.Dataset:
    """Reflectance, absorptance and transmittance by wavelength.

    Args:
        recipe: a TOML file, the same as a dictionary, or a FOS input file.
        solver, photons, seed, device: these replace the recipe's own. A GPU does Mie theory and Monte Carlo.
        model: a job's `model/` folder, for the surrogate to use instead of the shipped one.
        changes: further values to replace, by key: `{"light": "diffuse", "layers[0].thickness_um": 80}`.
        materials: a folder in which to look first for the files that the recipe names.
        sim: the one Sim of a FOS file to run.
        output, plot, fos_output: a data file, a picture, and a folder for tables in FOS's layout.

    Returns:
        The three shares with the solver's error estimates, and each layer's properties and absorptance. The
        attributes hold the figures of merit, such as `solar_reflectance`, and the choices made. From a FOS file,
        all of these are variables along `sim`.
    """
    loaded = load(recipe, changes, materials, sim, solver=solver, photons=photons, seed=seed, device=device)
    recipes = {number: draft.recipe() for number, draft in loaded.sims.items()}
    for number, settings in recipes.items():
        loaded.sims[number].check(settings)
    surrogate = surrogate_for({settings.solver for settings in recipes.values()}, model)
    _check_outputs(loaded, output, plot, Path(fos_output) if fos_output else None)

    results = {}
    for number, settings in recipes.items():
        results[number] = solved(loaded.sims[number], settings, surrogate, exact_if_needed=bool(loaded.fos))
        if len(recipes) > 1:
            progress("Sims", len(results), len(recipes))
    warn_of_packing(recipes.values())
    dataset = _along_sim(results) if loaded.fos else results[1]

    if output:
        write_spectrum(dataset, output)
    if fos_output:
        Path(fos_output).mkdir(exist_ok=True)
        for number, result in results.items():
            write_table(result, number, loaded.fos, Path(fos_output))
    if plot:
        from tyndall.workflows.coating.plots import spectra_figure

        write.write_figure(spectra_figure(results, loaded.inputs.sun(settings.sun)), plot)
    return dataset


def warn_of_packing(recipes: Iterable[Recipe]) -> None:
    for note in {recipe.packing_note for recipe in recipes} - {""}:
        warnings.warn(note, ResultWarning, stacklevel=3)


def surrogate_for(solvers: set[str], model: str | Path | None) -> Surrogate | None:
    if "surrogate" in solvers:
        return load_surrogate(model)
    if model is not None:
        raise UserError(f"A model was given, but the solver is {min(solvers)}. Choose the solver surrogate.")
    return None


def _check_outputs(loaded: Loaded, output: str | Path | None, plot: str | Path | None, folder: Path | None) -> None:
    write.check_output(output, inputs=loaded.files)
    write.check_output(plot, write.PICTURES)
    if folder and folder.is_dir():
        for number in loaded.sims:
            path = table_path(folder, loaded.fos, number)
            write.check_output(path, (".txt",), loaded.files)
            check_replaceable(path)
    elif folder and (folder.exists() or not folder.parent.is_dir()):
        raise UserError(f"{folder} is not a folder, and cannot be made.")


def solved(draft: Draft, recipe: Recipe, surrogate: Surrogate | None, exact_if_needed: bool = False) -> xr.Dataset:
    """The spectrum of one recipe."""
    wavelength = recipe.wavelengths.grid()
    with draft.blamed():
        stack, layers = stack_and_properties(recipe, draft.inputs, wavelength)
        if surrogate and recipe.solver == "surrogate":
            in_range, reasons = surrogate.covers(stack)
            has_result = answered(stack, recipe, draft.inputs, surrogate)
            if exact_if_needed and not has_result.all():
                log.info("%s: solved exactly by adding-doubling, not by the network: %s.", draft.name, reasons)
                recipe = recipe.model_copy(update={"solver": "adding-doubling"})
            elif not has_result.any():
                raise UserError(f"The surrogate gives no result, because {reasons}. Use adding-doubling.")
            elif count := np.count_nonzero(has_result & ~in_range):
                message = "%s: crowding takes %d wavelengths out of the network's range. Adding-doubling solves those."
                log.info(message, draft.name, count)
        columns = solve(stack, recipe, draft.inputs, surrogate)
    shares = with_substrate(np.array([columns[name] for name in OUTPUTS]), stack)
    figures, lack = merits(recipe, draft.inputs, shares, surrogate)
    if stack.n_below.imag.any():
        columns = columns | {"substrate_absorptance": columns["transmittance"] - shares[2]}

    thickness = np.array([layer.thickness_um for layer in recipe.layers])
    dataset = xr.Dataset(
        {
            name: (_DIMENSIONS[: values.ndim], values, {"units": PROPERTIES.get(name, "1")})
            for name, values in (columns | layers).items()
        }
        | {"thickness_um": ("layer", thickness, {"units": "um"})},
        coords={
            "wavelength_um": ("wavelength_um", wavelength, {"units": "um"}),
            "layer": 1 + np.arange(len(thickness)),
        },
    )
    if bins := recipe.depth_bins:
        middles = (np.cumsum(thickness) - thickness)[:, None] + thickness[:, None] * (np.arange(bins) + 0.5) / bins
        dataset = dataset.assign(depth_bin=1 + np.arange(bins), depth_um=(_DIMENSIONS[1:], middles, {"units": "um"}))
    return dataset.assign_attrs(
        **recipe.choices,
        sun=draft.inputs.sun(recipe.sun).name,
        **figures,
        band=draft.inputs.sun(recipe.sun).band(wavelength),
        packing_note=recipe.packing_note,
        emittance_note=lack,
        recipe=recipe.model_dump_json(exclude_none=True),
        tyndall_version=VERSION,
    )


def _along_sim(results: Mapping[int, xr.Dataset]) -> xr.Dataset:
    """What a Sim lacks, such as a second layer or another solver's errors, is NaN."""
    own = (*MERITS, *CHOICES, "packing_note", "emittance_note", "recipe")
    each = [
        result.drop_vars("in_range", errors="ignore").assign({name: result.attrs[name] for name in own})
        for result in results.values()
    ]
    joined = xr.concat(each, "sim", data_vars="all", join="outer").assign_coords(sim=list(results))
    for name in MERITS:
        joined[name].attrs["units"] = "1"
    joined.attrs = {name: value for name, value in joined.attrs.items() if name not in own}
    return joined


def write_spectrum(dataset: xr.Dataset, path: str | Path) -> None:
    """Write .nc, .zarr or .csv. The last has a row for each Sim and wavelength, without the layers' properties."""
    if Path(path).suffix.lower() != ".csv":
        write.write_dataset(dataset, path)
        return
    rows = [name for name in ("sim", "wavelength_um") if name in dataset.dims]
    table = dataset[[name for name, values in dataset.items() if list(values.dims) == rows]].to_dataframe(rows)
    wide = {}
    for layer in dataset["layer"].values:
        here = dataset.sel(layer=layer)
        if dataset.sizes["layer"] > 1:
            wide[f"absorptance_layer_{layer}"] = here["layer_absorptance"].values.ravel()
        for place in range(dataset.sizes.get("depth_bin", 0)):
            wide[f"absorptance_layer_{layer}_bin_{place + 1}"] = here["depth_absorptance"].values[..., place].ravel()
    said = list(CHOICES)
    if np.any(np.asarray(dataset.packing_note) != ""):
        said.append("packing_note")
    choices = {name: np.repeat(np.asarray(getattr(dataset, name)), dataset.sizes["wavelength_um"]) for name in said}
    write.write_table(table.join(pd.DataFrame(wide | choices, table.index)), path)
