"""The command that finds materials."""

import math
import textwrap
from typing import Annotated

import typer

from tyndall.cli.values import bounds

app = typer.Typer()

_SHOWN = 40
_PARAGRAPH = textwrap.TextWrapper(
    width=116,
    initial_indent="    ",
    subsequent_indent="    ",
    break_long_words=False,
    break_on_hyphens=False,
)


@app.command()
def materials(
    query: Annotated[
        list[str],
        typer.Argument(help="A formula, a name or an author, such as TiO2 or acrylic."),
    ],
    covering: Annotated[
        str | None,
        typer.Option(metavar="FROM:TO", help="Only pages with both n and k over this range, in um."),
    ] = None,
    everything: Annotated[
        bool,
        typer.Option("--all", help=f"Show more than {_SHOWN} pages."),
    ] = False,
) -> None:
    """Search refractiveindex.info, offline, and show each page's ranges and source."""
    from tyndall.workflows import coating

    covering_um = bounds(covering) if covering else None
    pages = coating.search_materials(" ".join(query), covering_um)
    shown = pages if everything else pages.head(_SHOWN)
    for page in shown.to_dict("records"):
        n_range = _range("n", page["n_from_um"], page["n_to_um"])
        k_range = _range("k", page["k_from_um"], page["k_to_um"])
        print(f"{page['material']}    {n_range}, {k_range}")
        for text in (page["description"], page["reference"]):
            if text:
                print(_PARAGRAPH.fill(text))
    if pages.empty:
        print("No page fits. Try a chemical formula, or give the recipe an n,k file of your own.")
    elif len(pages) > len(shown):
        print(f"{len(pages) - len(shown)} more. Add a word, --covering or --all.")


def _range(part: str, low_um: float, high_um: float) -> str:
    if math.isnan(low_um):
        return f"no {part} data"
    return f"{part} {low_um:.4g}-{high_um:.4g} um"
