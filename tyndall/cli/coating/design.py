"""Commands that vary a recipe."""

from pathlib import Path
from typing import Annotated

import typer

from tyndall.cli.coating import options
from tyndall.cli.coating.spectra import print_choices, print_merits
from tyndall.cli.console import progress_bars, say
from tyndall.cli.options import Cluster, Model, Output, Plot
from tyndall.cli.values import bounds, by_key, grid
from tyndall.core.errors import UserError

app = typer.Typer()


@app.command()
def sweep(
    recipe: options.RecipeFile,
    vary: Annotated[
        list[str], typer.Option(metavar="KEY=VALUES", help="Such as diameter_um=0.1:2:0.05 or thickness_um=50,100.")
    ],
    output: Output = None,
    solver: options.Solver = None,
    plot: Plot = None,
    cluster: Cluster = None,
    workers: Annotated[int | None, typer.Option(help="Run on this many local workers.")] = None,
    changes: options.Changes = None,
    materials: options.Materials = None,
    sim: options.Sim = None,
    photons: options.Photons = None,
    seed: options.Seed = None,
    model: Model = None,
    device: options.Device = None,
) -> None:
    """Spectra and figures of merit at every combination of some recipe values."""
    from tyndall.workflows import coating
    from tyndall.workflows.coating.commands.sweep import headline

    if cluster and workers is not None:
        raise UserError("Give --cluster or --workers, not both. A profile has its own `workers`.")
    with progress_bars() as progress:
        result = coating.sweep(
            recipe,
            by_key(vary, grid),
            solver,
            cluster=cluster if workers is None else {"workers": workers},
            photons=photons,
            seed=seed,
            model=model,
            device=device,
            changes=by_key(changes),
            materials=materials,
            sim=sim,
            output=output,
            plot=plot,
            progress=progress,
        )
    merit = headline(result)
    best = merit.isel(merit.fillna(-1).argmax(...))
    where = ", ".join(f"{name} = {best[name].item()}" for name in merit.dims)
    print(f"Highest {merit.name} of {merit.size:,} points: {best.item():.4f}, at {where}")
    print_choices(result.attrs)


@app.command()
def optimize(
    recipe: options.RecipeFile,
    vary: Annotated[list[str], typer.Option(metavar="KEY=LOW:HIGH", help="Bounds, such as diameter_um=0.1:2.")],
    reach: Annotated[float | None, typer.Option(help="Find the thinnest coat with this solar reflectance.")] = None,
    match: Annotated[Path | None, typer.Option(metavar="FILE", help="Fit this measured spectrum.")] = None,
    column: Annotated[str | None, typer.Option(help="The name or number of its column of reflectance.")] = None,
    save: Annotated[Path | None, typer.Option(help="Write the winning recipe to this .toml file.")] = None,
    output: Output = None,
    plot: Plot = None,
    changes: options.Changes = None,
    materials: options.Materials = None,
    sim: options.Sim = None,
    model: Model = None,
) -> None:
    """The recipe within bounds with the highest solar reflectance, the thinnest coat, or the closest spectrum."""
    from tyndall.workflows import coating
    from tyndall.workflows.coating.io.solar import named_means

    with progress_bars() as progress:
        result = coating.optimize(
            recipe,
            by_key(vary, bounds),
            reach=reach,
            match=match,
            column=column,
            model=model,
            changes=by_key(changes),
            materials=materials,
            sim=sim,
            output=output,
            plot=plot,
            save=save,
            progress=progress,
        )
    print(f"The {result.goal}:")
    for key, row in result[["best", "lowest", "highest"]].to_dataframe().iterrows():
        print(f"  {key} = {row['best']:.5g}")
        if min(abs(row["best"] - row[end]) / (row[end] or row["highest"]) for end in ("lowest", "highest")) < 1e-3:
            say(f"{key} is at one of its bounds, so wider bounds may do better.")
    figure = "RMS misfit" if match else f"{named_means(result.attrs)[0].capitalize()} reflectance"
    print(f"{figure}: {result.searched:.5f} in the search, by {result.search_solver}.")
    print(f"{figure}: {result.confirmed:.5f} confirmed, by adding-doubling.\n")
    print_merits(result.attrs)
