"""The options that the coating commands share."""

from pathlib import Path
from typing import Annotated

import typer

RecipeFile = Annotated[
    Path,
    typer.Argument(metavar="RECIPE", help="The coating, as a TOML or FOS input file."),
]
Solver = Annotated[
    str | None,
    typer.Option(help="adding-doubling, monte-carlo or surrogate, over the recipe's own."),
]
Photons = Annotated[int | None, typer.Option(help="Monte Carlo photons for each wavelength.")]
Seed = Annotated[int | None, typer.Option(help="Monte Carlo seed.")]
Device = Annotated[
    str | None,
    typer.Option(help="cpu (default) or cuda, for Mie theory and Monte Carlo."),
]
Materials = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Look here first for the recipe's files."),
]
Sim = Annotated[int | None, typer.Option(help="Take only this Sim of a FOS file.")]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Replace a value, such as light=diffuse."),
]
