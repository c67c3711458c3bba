"""`tyndall coating`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from tyndall.cli.console import say
from tyndall.core.errors import UserError

app = typer.Typer(help="Spectra of nanoparticle coatings.", no_args_is_help=True)

RecipeFile = Annotated[Path, typer.Argument(metavar="RECIPE", help="The coating, as a TOML file.")]
Plot = Annotated[Path | None, typer.Option(help="Draw the spectrum into this .png, .svg or .pdf file.")]
Photons = Annotated[int | None, typer.Option(help="Monte Carlo photons for each wavelength.")]
Seed = Annotated[int | None, typer.Option(help="Monte Carlo seed.")]
Model = Annotated[Path | None, typer.Option(help="A job's model/ folder, to use as the surrogate.")]
Device = Annotated[str | None, typer.Option(help="cpu (default) or cuda, for Mie theory and Monte Carlo.")]

_SHARES = ("reflectance", "absorptance", "transmittance")


@app.command()
def spectrum(
    recipe: RecipeFile,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A .csv, .nc or .zarr file.")] = None,
    solver: Annotated[str | None, typer.Option(help="adding-doubling (default), monte-carlo or surrogate.")] = None,
    plot: Plot = None,
    photons: Photons = None,
    seed: Seed = None,
    model: Model = None,
    device: Device = None,
) -> None:
    """Reflectance, absorptance and transmittance by wavelength, with their solar averages."""
    from tyndall.workflows import coating, outputs
    from tyndall.workflows.coating.spectra import load_recipe

    files = [material.file(recipe.parent) for _, material in load_recipe(recipe)[0].materials()]
    outputs.check_output(output, inputs=[file for file in files if file and file.exists()])
    outputs.check_output(plot, outputs.PICTURES)
    result = coating.spectrum(recipe, solver, photons=photons, seed=seed, model=model, device=device)
    if output:
        outputs.write_dataset(result, output)
    if plot:
        from tyndall.workflows.coating.plots import spectrum_figure

        outputs.write_figure(spectrum_figure(result), plot)
    if math.isnan(result.solar_reflectance):
        reason = "the surrogate left wavelengths out" if result.solar_coverage else "the range covers no sunlight"
        print(f"No solar averages: {reason}.")
        return
    for name in _SHARES:
        print(f"Solar {name:14} {result.attrs[f'solar_{name}']:.4f}")
    print(f"By {result.solver}. {_coverage(result.attrs)}")


@app.command()
def compare(
    recipe: RecipeFile,
    plot: Plot = None,
    photons: Photons = None,
    seed: Seed = None,
    model: Model = None,
    device: Device = None,
) -> None:
    """The solar averages by all three solvers, and by a model of your own if one is given."""
    from tyndall.workflows import coating, outputs

    outputs.check_output(plot, outputs.PICTURES)
    runs = {solver: (solver, None) for solver in ("adding-doubling", "monte-carlo", "surrogate")}
    results = {}
    for label, (solver, folder) in (runs | ({"your model": ("surrogate", model)} if model else {})).items():
        try:
            results[label] = coating.spectrum(recipe, solver, photons=photons, seed=seed, model=folder, device=device)
        except UserError as error:
            if label != "surrogate":
                raise
            say(str(error))
    print(f"{'Solar':16}" + "".join(f"{name:>15}" for name in _SHARES))
    for label, result in results.items():
        print(f"{label:16}" + "".join(f"{result.attrs[f'solar_{name}']:15.4f}" for name in _SHARES))
    exact = results.pop("adding-doubling")
    print(_coverage(exact.attrs))
    if plot:
        from tyndall.workflows.coating.plots import spectrum_figure

        outputs.write_figure(spectrum_figure(exact, results), plot)
        print(f"Plot: {plot}")


def _coverage(attributes: dict) -> str:
    return f"The range covers {attributes['solar_coverage']:.1%} of the power in {attributes['sun']} sunlight."
