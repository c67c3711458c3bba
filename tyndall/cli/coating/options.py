"""The options that the coating commands share, and the values that users type into them."""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from tyndall.core.errors import UserError

RecipeFile = Annotated[Path, typer.Argument(metavar="RECIPE", help="The coating, as a TOML or FOS input file.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="A .csv, .nc or .zarr file.")]
Solver = Annotated[str | None, typer.Option(help="adding-doubling, monte-carlo or surrogate, over the recipe's own.")]
Plot = Annotated[Path | None, typer.Option(help="Draw the result into this .png, .svg or .pdf file.")]
Photons = Annotated[int | None, typer.Option(help="Monte Carlo photons for each wavelength.")]
Seed = Annotated[int | None, typer.Option(help="Monte Carlo seed.")]
Model = Annotated[Path | None, typer.Option(help="A job's model/ folder, to use as the surrogate.")]
Device = Annotated[str | None, typer.Option(help="cpu (default) or cuda, for Mie theory and Monte Carlo.")]
Materials = Annotated[Path | None, typer.Option(metavar="FOLDER", help="Look here first for the recipe's files.")]
Sim = Annotated[int | None, typer.Option(help="Take only this Sim of a FOS file.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Replace a value, such as light=diffuse.")
]

_MAX_STEPS = 10**6


def value(text: str) -> int | float | str:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text.strip()


def bounds(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        raise UserError(f'"{text}" must be LOWEST:HIGHEST, such as 0.1:2.') from None
    return low, high


def grid(text: str) -> list[Any]:
    """START:STOP:STEP, which includes a stop that it lands on, or values parted by commas."""
    parts = [value(part) for part in text.split(":")]
    if len(parts) == 1 or (isinstance(parts[0], str) and "," not in parts[0]):
        return [value(item) for item in text.split(",")]
    numbers = [part for part in parts if not isinstance(part, str)]
    if len(numbers) == len(parts) == 3:
        start, stop, step = numbers
        if step > 0 and 0 <= (steps := (stop - start) / step) < _MAX_STEPS:
            return [round(start + step * i, 12) for i in range(math.floor(steps + 1e-6) + 1)]
    raise UserError(f'"{text}" must be START:STOP:STEP, rising in up to {_MAX_STEPS:,} steps, such as 0.1:2:0.05.')


def by_key(pairs: list[str] | None, parse: Callable[[str], Any] = value) -> dict[str, Any]:
    found = {}
    for pair in pairs or []:
        key, equals, text = pair.partition("=")
        if not equals or not text.strip() or key in found:
            raise UserError(f'"{pair}" must be KEY=VALUE, with each key once.')
        found[key] = parse(text)
    return found
