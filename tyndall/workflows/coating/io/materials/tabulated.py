"""Tables of n and k: a user's own, or refractiveindex.info's CSV with its two blocks."""

import re
from collections.abc import Sequence
from pathlib import Path

from tyndall.core.errors import UserError
from tyndall.io.columns import WAVELENGTH, by_wavelength
from tyndall.io.table import Table, read_table
from tyndall.workflows.coating.io.materials.dispersion import Curve, Sampled

HEADINGS = {"n": r"(?<![a-z])n(?![a-z])", "k": r"(?<![a-z])k(?![a-z])"}
"""The letter alone, and not as part of a word."""

_PERMITTIVITY = r"\beps|permittivity|ε"
_DATABASE_HEADERS = (["wl", "n"], ["wl", "k"])
_WRONG_SIGN = "k has the wrong sign. An index is n + ik here, so k >= 0 absorbs"


def read_table_curves(path: Path) -> list[dict[str, Curve]]:
    """The curves "n" and "k" that each block of the file has."""
    return [_block_curves(block) for block in _blocks(read_table(path))]


def _blocks(table: Table) -> list[Table]:
    """refractiveindex.info's CSV has a block of n, and then one of k under a header of its own."""
    for header_line, cells in table.rows.items():
        header = [cell.lower() for cell in cells]
        if _heads_a_block(Table(table.path, header, {})):
            above = {line: row for line, row in table.rows.items() if line < header_line}
            below = {line: row for line, row in table.rows.items() if line > header_line}
            blocks = [Table(table.path, table.header, above), Table(table.path, header, below)]
            return [block for block in blocks if block.rows]
    return [table]


def _heads_a_block(table: Table) -> bool:
    names_an_index = any(table.named(pattern) for pattern in HEADINGS.values())
    return names_an_index and bool(table.named(WAVELENGTH))


def _block_curves(table: Table) -> dict[str, Curve]:
    permittivity = re.search(_PERMITTIVITY, " ".join(table.header))
    if permittivity:
        remedy = "Convert them to n and k, and head them so."
        raise UserError(f'{table.path} has "{permittivity[0]}" above its numbers. {remedy}')

    if table.width != 2:
        parts = ["n", "k"]
    elif table.named(HEADINGS["k"]) and not table.named(HEADINGS["n"]):
        parts = ["k"]
    else:
        parts = ["n"]
    columns = table.pick(wavelength=WAVELENGTH, **{part: HEADINGS[part] for part in parts})
    return sampled_curves(table, parts, columns, published=table.header in _DATABASE_HEADERS)


def sampled_curves(table: Table, parts: Sequence[str], columns: list[int], published: bool) -> dict[str, Curve]:
    """A curve for each of `parts`, "n" or "k". `columns` are the wavelength's and then theirs.

    A `published` page may have a few noisy rows, which are refused only where they are used.
    """
    wavelength_um, *sorted_values = by_wavelength(table, columns, published)
    if not published:
        for part, values in zip(parts, table.numbers(columns[1:]).T, strict=True):
            if part == "n":
                table.require(values > 0, "n must be above 0")
            else:
                table.require(values >= 0, _WRONG_SIGN)
    return {part: Sampled(wavelength_um, sorted_values[i]) for i, part in enumerate(parts)}
