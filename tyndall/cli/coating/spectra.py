"""Commands on one recipe, and on materials."""

import math
import textwrap
from pathlib import Path
from typing import Annotated, Any

import typer

from tyndall.cli.coating import options
from tyndall.cli.console import progress_bars, say
from tyndall.cli.options import Model, Output, Plot
from tyndall.cli.values import bounds, by_key
from tyndall.core.errors import UserError

app = typer.Typer()

_SHARES = ("reflectance", "absorptance", "transmittance")
_SHOWN = 40
_OPTICS = "Light: {light}. Phase function: {phase_function}. Packing: {packing}."


@app.command()
def spectrum(
    recipe: options.RecipeFile,
    output: Output = None,
    solver: options.Solver = None,
    plot: Plot = None,
    changes: options.Changes = None,
    materials: options.Materials = None,
    sim: options.Sim = None,
    fos_output: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also write FOS's output tables into this folder.")
    ] = None,
    photons: options.Photons = None,
    seed: options.Seed = None,
    model: Model = None,
    device: options.Device = None,
) -> None:
    """Reflectance, absorptance and transmittance by wavelength, with solar averages, colour and emittance."""
    from tyndall.workflows import coating

    with progress_bars() as progress:
        result = coating.spectrum(
            recipe,
            solver,
            photons=photons,
            seed=seed,
            model=model,
            device=device,
            changes=by_key(changes),
            materials=materials,
            sim=sim,
            output=output,
            plot=plot,
            fos_output=fos_output,
            progress=progress,
        )
    if "sim" not in result.dims:
        print_merits(result.attrs)
    for place in range(result.sizes.get("sim", 0)):
        one = result.isel(sim=place)
        print(f"{chr(10) * bool(place)}Sim {one['sim'].item()}")
        print_merits(one.attrs | {name: values.item() for name, values in one.items() if not values.ndim})


def print_merits(figures: dict[Any, Any]) -> None:
    from tyndall.workflows.coating.io.solar import named_means

    band, means = named_means(figures)
    if math.isnan(means[0]):
        reason = "the surrogate left wavelengths out" if figures["solar_coverage"] else "the range covers no sunlight"
        print(f"No solar averages: {reason}.")
    else:
        for name, mean in zip(_SHARES, means, strict=True):
            print(f"{band.capitalize()} {name:14} {mean:.4f}")
    if not math.isnan(figures["cielab_l"]):
        print("Colour               L* {cielab_l:.2f}, a* {cielab_a:z.2f}, b* {cielab_b:z.2f}".format(**figures))
    if not math.isnan(figures["window_emittance"]):
        print(f"8-13 um emittance    {figures['window_emittance']:.4f}")
    if math.isnan(figures["thermal_emittance"]):
        print(f"No thermal emittance: {figures['emittance_note']}")
    else:
        print(
            "Thermal emittance    {thermal_emittance:.4f}, over {thermal_coverage:.1%} of the power at 300 K".format(
                **figures
            )
        )
    print_choices(figures)
    if figures["solar_coverage"]:
        print(_coverage(figures))


def print_choices(figures: dict[Any, Any]) -> None:
    print(f"By {figures['solver']}. {_OPTICS.format(**figures)}")


def _coverage(figures: dict[Any, Any]) -> str:
    from tyndall.workflows.coating.io.solar import LEAST_COVERAGE

    covered = f"The range covers {figures['solar_coverage']:.1%} of the power in {figures['sun']} sunlight."
    if figures["solar_coverage"] < LEAST_COVERAGE:
        return f"{covered} Solar averages need {LEAST_COVERAGE:.0%}."
    return covered


@app.command()
def compare(
    recipe: options.RecipeFile,
    plot: Plot = None,
    changes: options.Changes = None,
    materials: options.Materials = None,
    sim: options.Sim = None,
    photons: options.Photons = None,
    seed: options.Seed = None,
    model: Model = None,
    device: options.Device = None,
) -> None:
    """The solar averages by all three solvers, and by a model of your own if one is given."""
    from tyndall.io import write
    from tyndall.workflows import coating
    from tyndall.workflows.coating.commands.spectrum import solved, warn_of_packing
    from tyndall.workflows.coating.io.recipes import load
    from tyndall.workflows.coating.io.solar import named_means

    write.check_output(plot, write.PICTURES)
    draft = load(recipe, by_key(changes), materials, sim, photons=photons, seed=seed, device=device, depth_bins=0).only
    draft.check(draft.recipe())
    runs = {"adding-doubling": None, "monte-carlo": None, "surrogate": coating.load_surrogate()}
    results = {}
    for label, surrogate in (runs | ({"your model": coating.load_surrogate(model)} if model else {})).items():
        try:
            results[label] = solved(draft, draft.recipe({("solver",): "surrogate" if surrogate else label}), surrogate)
        except UserError as error:
            if label != "surrogate":
                raise
            say(str(error))
    warn_of_packing([draft.recipe()])
    band, _ = named_means(results["adding-doubling"].attrs)
    print(f"{band.capitalize():16}" + "".join(f"{name:>15}" for name in _SHARES))
    for label, result in results.items():
        print(f"{label:16}" + "".join(f"{mean:15.4f}" for mean in named_means(result.attrs)[1]))
    exact = results.pop("adding-doubling")
    print(_OPTICS.format(**exact.attrs))
    print(_coverage(exact.attrs))
    if plot:
        from tyndall.workflows.coating.plots import spectrum_figure

        write.write_figure(spectrum_figure(exact, draft.inputs.sun(draft.recipe().sun), results), plot)
        print(f"Plot: {plot}")


@app.command()
def materials(
    query: Annotated[list[str], typer.Argument(help="A formula, a name or an author, such as TiO2 or acrylic.")],
    covering: Annotated[
        str | None, typer.Option(metavar="FROM:TO", help="Only pages with both n and k over this range, in um.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help=f"Show more than {_SHOWN} pages.")] = False,
) -> None:
    """Search refractiveindex.info, offline, and show each page's ranges and source."""
    from tyndall.workflows import coating

    found = coating.search_materials(" ".join(query), bounds(covering) if covering else None)
    for page in found.head(len(found) if everything else _SHOWN).to_dict("records"):
        spans = (
            f"no {part} data"
            if math.isnan(low := page[f"{part}_from_um"])
            else f"{part} {low:.4g}-{page[f'{part}_to_um']:.4g} um"
            for part in "nk"
        )
        print(f"{page['material']}    {', '.join(spans)}")
        for text in filter(None, (page["description"], page["reference"])):
            print(
                textwrap.fill(
                    text,
                    116,
                    initial_indent="    ",
                    subsequent_indent="    ",
                    break_long_words=False,
                    break_on_hyphens=False,
                )
            )
    if found.empty:
        print("No page fits. Try a chemical formula, or give the recipe an n,k file of your own.")
    elif len(found) > _SHOWN and not everything:
        print(f"{len(found) - _SHOWN} more. Add a word, --covering or --all.")
