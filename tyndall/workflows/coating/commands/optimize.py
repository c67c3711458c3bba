"""`tyndall coating optimize`: the best recipe within bounds."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from pathlib import Path

import xarray as xr

from tyndall.core.errors import ResultWarning, UserError
from tyndall.core.progress import Progress, silent
from tyndall.io import write
from tyndall.io.config import key_name
from tyndall.workflows.coating.io import keys
from tyndall.workflows.coating.io.datasets import spectrum_dataset
from tyndall.workflows.coating.io.measured import Files, PerFile, measured_files, read_measured
from tyndall.workflows.coating.io.recipes import RecipeFile, RecipeLike, load, save_recipe
from tyndall.workflows.coating.io.results import is_csv, spectra_table
from tyndall.workflows.coating.predictor import load_surrogate
from tyndall.workflows.coating.science import goals
from tyndall.workflows.coating.science.recipe import errors_at, warn_of_packing
from tyndall.workflows.coating.science.space import DesignSpace
from tyndall.workflows.coating.science.spectra import Sims, Spectrum, solve_spectrum
from tyndall.workflows.coating.science.sunlight import band_name


def optimize(
    recipe: RecipeLike,
    vary: Mapping[str, tuple[float, float]],
    *,
    reach: float | None = None,
    match: Files | None = None,
    column: PerFile = None,
    quantity: PerFile = None,
    unit: PerFile = None,
    model: str | Path | None = None,
    changes: Mapping[str, object] | None = None,
    materials: str | Path | None = None,
    sim: int | None = None,
    output: str | Path | None = None,
    plot: str | Path | None = None,
    save: str | Path | None = None,
    progress: Progress = silent,
) -> xr.Dataset:
    """The recipe within bounds that has the highest solar reflectance, or meets another goal.

    A Sobol survey picks the starts of local searches. The surrogate (after Carne et al., 2023)
    serves those where it applies, and adding-doubling confirms the winner. If the wavelengths cover
    under 98% of the sun's power, `band_reflectance` takes the solar one's place, with a warning.

    Args:
        recipe: a TOML file, the same as a dictionary, or a FOS input file, as for `spectrum`.
        vary: the lowest and highest value of up to 16 keys, each in its own unit:
            `{"diameter_um": (0.1, 2)}`.
        reach: find the thinnest coat with at least this solar reflectance, between 0 and 1.
        match: find the coat whose spectrum is closest to the measurement in this file. Reflectance
            and transmittance may come as a list of two files.
        column: the name or number of the curve to take, if the file's headings do not tell.
        quantity: what the values are, if the file does not say: "R", "%R", "T", "%T",
            "absorbance", "log(1/R)" or "F(R)". With "R", an absorbance is one of reflection.
        unit: that of the file's axis, if it states none: "nm", "um", "angstrom", "eV" or "1/cm".
            Like `column` and `quantity`, it may be a list with a value for each file.
        model: a job's `model/` folder, to search with in the place of the shipped surrogate.
        changes: values to replace before the search, by key: `{"light": "diffuse"}`.
        materials: a folder in which to look first for the files that the recipe names.
        sim: the number of the Sim to take, if a FOS file has several.
        output: a .csv, .nc or .zarr file to write the result to.
        plot: a .png, .svg or .pdf file to draw the result in.
        save: a .toml file to write the winning recipe to.
        progress: called with a stage's name, the amount done and the total.

    Returns:
        The winner's spectrum by adding-doubling, as from `spectrum`. `best`, `lowest` and `highest`
        are its values and their bounds, along `parameter`. The attributes `searched` and
        `confirmed` are the figure of the `goal`, by the `search_solver` and exactly. That figure is
        the solar reflectance, or a fit's root mean square misfit. A fit's `measured` says how its
        files were read.

    Example:
        >>> from tyndall.workflows import coating
        >>> pigment = {"material": 2.5, "diameter_um": 0.4, "volume_fraction": 0.1}
        >>> layer = {"thickness_um": 100, "host": 1.5, "particles": [pigment]}
        >>> recipe = {"layers": [layer], "wavelengths": {"step_um": 0.2}, "packing": "percus-yevick"}
        >>> coat = coating.optimize(recipe, {"thickness_um": (1, 500)}, reach=0.8)
        >>> round(coat["best"].item()), round(coat.confirmed, 3)
        (32, 0.8)
    """
    describes_a_file = column or quantity or unit
    if (reach is not None and match) or (describes_a_file and not match):
        raise UserError("Choose one goal: --reach, or --match with its --column, --quantity and --unit.")
    file = load(recipe, changes, materials, sim, {"solver": "adding-doubling", "depth_bins": 0})
    draft = file.only
    with errors_at(draft.name):
        bounds = keys.places_of(vary, draft.table)
    space = DesignSpace(draft.name, bounds, draft.recipe, draft.inputs, load_surrogate(model))
    draft.check(space.base)

    measured = read_measured(match, column, quantity, unit) if match else None
    _check_outputs(file, match, output, plot, save)

    if measured:
        winner = goals.closest(space, measured, progress)
    elif reach is not None:
        winner = goals.thinnest(space, reach, progress)
    else:
        winner = goals.brightest(space, progress)

    best = space.recipe(winner.point)
    spectrum = solve_spectrum(draft.name, best, draft.inputs)
    goal = "closest spectrum" if measured else _goal_in_sunlight(spectrum, reach)
    warn_of_packing([best])
    result = _with_winner(spectrum, space, winner, goal)
    if measured:
        result.attrs["measured"] = measured.source

    if save:
        save_recipe(best, draft.inputs, Path(save))
    if output and is_csv(output):
        write.write_table(spectra_table(Sims({1: spectrum}, from_fos=False)), output)
    elif output:
        write.write_dataset(result, output)
    if plot:
        from tyndall.workflows.coating.plots import spectrum_figure

        sun = draft.inputs.sun(best.sun)
        write.write_figure(spectrum_figure(spectrum, sun, measured=measured), plot)
    return result


def _check_outputs(
    file: RecipeFile,
    match: Files | None,
    output: str | Path | None,
    plot: str | Path | None,
    save: str | Path | None,
) -> None:
    inputs = file.files
    if match:
        inputs += measured_files(match)
    write.check_output(output, write.DATA, inputs)
    write.check_output(plot, write.PICTURES, inputs)
    write.check_output(save, (".toml",), inputs)


def _goal_in_sunlight(spectrum: Spectrum, reach: float | None) -> str:
    """The goal in words, with a warning if it could not be a solar reflectance."""
    band = band_name(spectrum.figures)
    if band != "solar":
        message = (
            f"The range covers {spectrum.figures['solar_coverage']:.1%} of the sun's power, "
            f"so the goal is the mean over {band}. That is no solar reflectance."
        )
        warnings.warn(message, ResultWarning, stacklevel=3)
    if reach is None:
        return f"highest {band} reflectance"
    if band == "solar":
        return f"thinnest coat that reaches {reach:g}"
    return f"thinnest coat that reaches {reach:g} over {band}"


def _with_winner(spectrum: Spectrum, space: DesignSpace, winner: goals.Winner, goal: str) -> xr.Dataset:
    result = spectrum_dataset(spectrum).assign(
        best=("parameter", space.values(winner.point)),
        lowest=("parameter", space.low),
        highest=("parameter", space.high),
    )
    result = result.assign_coords(parameter=[key_name(place) for place in space.places])
    return result.assign_attrs(
        goal=goal,
        search_solver=space.search_solver,
        searched=winner.searched,
        confirmed=winner.confirmed,
    )
