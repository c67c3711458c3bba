"""Tables of optical constants: a user's own, an ellipsometer's, or refractiveindex.info's CSV with its two blocks."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from tyndall.core.errors import UserError
from tyndall.io.columns import (
    WAVELENGTH,
    by_wavelength,
    is_header_spaced,
    names_each_column,
    per_length_um,
    with_whole_headings,
)
from tyndall.io.table import Table, read_table
from tyndall.io.text import line_blocks
from tyndall.workflows.coating.io.materials.dispersion import Curve, Sampled

_PERMITTIVITY = r"(?<![a-z])(eps(ilon)?|ε|ϵ|permittivity|dielectric)"
_EPSILON = rf"({_PERMITTIVITY}|(?<![a-z])e)[ _(]*"
_OF_PERMITTIVITY = rf"[ _(]*(part )?(of )?({_PERMITTIVITY}|e\b)"
_REAL = r"(?<![a-z])re(al)?(?![a-z])"
_IMAGINARY = r"(?<![a-z])im(ag|aginary)?(?![a-z])"
_PRIME = r"['\N{PRIME}]"
_ALPHA = r"alpha|\N{GREEK SMALL LETTER ALPHA}"
_NO_OTHER = rf"^(?!.*({_PERMITTIVITY}|\be\b|error|std))"

HEADINGS = {
    "n": rf"{_NO_OTHER}(?!.*{_IMAGINARY}).*((?<![a-z])n[oe]?(?![a-z])|{_REAL}|index)",
    "k": rf"{_NO_OTHER}.*((?<![a-z])(k[oe]?|kappa|κ)(?![a-z])|{_IMAGINARY}|extinction)",
    "e1": rf"{_EPSILON}(1|₁|{_PRIME}(?!{_PRIME})|r(?![a-z])|{_REAL})|{_REAL}{_OF_PERMITTIVITY}",
    "e2": rf"{_EPSILON}(2|₂|{_PRIME}{_PRIME}|[\"″]|i(?![a-z])|{_IMAGINARY})|{_IMAGINARY}{_OF_PERMITTIVITY}",
    "alpha": rf"{_ALPHA}|absorption|abs\.? ?coef",
}
"""A letter counts alone, and not as part of a word."""

_NO_CONSTANTS = re.compile(r"\bpsi\b|ψ|pseudo|<(e[12]|n|k)>")
_OTHER_THAN_INDEX = re.compile(
    rf"\beps|permittivity|ε|dielectric (func|const)|\be[12]\b|e1e2|({_ALPHA})\W*(1/|cm|$)|absorption coef"
)
_SCALED = re.compile(r"10 ?(\^|\*\*|[-⁻²³⁴⁵⁶])|\d ?e[+-]?\d|[x\N{MULTIPLICATION SIGN}*] ?10|\b10+\b|\bdb\b|%|ppm")
_PAIRS = [["n", "k"], ["e1", "e2"], ["n", "alpha"]]
_SINGLES = [["n"], ["k"], ["alpha"]]
_WOOLLAM_KINDS = {"nk": ["n", "k"], "e1e2": ["e1", "e2"]}
_DATABASE_HEADERS = (["wl", "n"], ["wl", "k"])
_WRONG_SIGN = "k has the wrong sign. An index is n + ik here, so k >= 0 absorbs"


def read_table_curves(path: Path) -> list[dict[str, Curve]]:
    """The curves "n" and "k" that each block of the file has."""
    table = _woollam_table(path) or with_whole_headings(read_table(path))
    return [_block_curves(block) for block in _blocks(table)]


def _woollam_table(path: Path) -> Table | None:
    """A tabulated .mat file of WVASE or CompleteEASE starts with a comment, the axis's unit, and NK or E1E2."""
    with closing(line_blocks(path)) as blocks:
        lines = [line.strip(" \t,;").lower() for line in next(blocks, [])[:3]]
    if len(lines) < 3 or lines[2] not in _WOOLLAM_KINDS:
        return None
    _, unit, kind = lines
    if not re.search(WAVELENGTH, unit):
        raise UserError(f"{path}, line 2: the unit must be nm, um, Angstroms, eV or 1/cm.")
    table = read_table(path, start=rf"(?i)\s*{kind}[\s,;]*$")
    return replace(table, header=[unit, *_WOOLLAM_KINDS[kind]], above="")


def _blocks(table: Table) -> list[Table]:
    """refractiveindex.info's CSV has a block of n, and then one of k under a header of its own."""
    for header_line, cells in table.rows.items():
        if cells[0][:1].isdigit():
            continue
        second = replace(table, header=[cell.lower() for cell in cells], above="")
        if second.named(WAVELENGTH) and any(second.named(pattern) for pattern in HEADINGS.values()):
            above = {line: row for line, row in table.rows.items() if line < header_line}
            below = {line: row for line, row in table.rows.items() if line > header_line}
            blocks = [replace(table, rows=above), replace(second, rows=below)]
            return [block for block in blocks if block.rows]
    return [table]


def _block_curves(table: Table) -> dict[str, Curve]:
    measurement = _NO_CONSTANTS.search(" ".join(table.header))
    if measurement:
        raise UserError(f'{table.path} has "{measurement[0]}" above its numbers. Export the fitted n and k instead.')
    parts, columns = _columns(table)
    if "e1" in parts:
        return _from_permittivity(table, columns)
    if "alpha" in parts:
        return _from_absorption_coefficient(table, parts, columns)
    return sampled_curves(table, parts, columns, published=table.header in _DATABASE_HEADERS)


def _columns(table: Table) -> tuple[list[str], list[int]]:
    """Which of `HEADINGS` to read, and the columns of the axis and of those."""
    named = {part: table.named(pattern) for part, pattern in HEADINGS.items()}
    is_headed = names_each_column(table) and (any(named.values()) or table.named(WAVELENGTH))
    may_be_a_title = is_header_spaced(table) and not table.named(WAVELENGTH) and not named["k"] + named["e2"]
    if not is_headed or may_be_a_title:
        return _columns_by_order(table)

    choices = _SINGLES if table.width == 2 else _PAIRS
    parts = next((choice for choice in choices if all(named[part] for part in choice)), [])
    columns = [column for part in parts for column in named[part]]
    others = [column for column in range(table.width) if column not in columns]
    axes = [column for column in table.named(WAVELENGTH) if column in others][:1] or others
    has_one_of_each = len(set(columns)) == len(columns) == len(parts) > 0
    if has_one_of_each and len(axes) == 1:
        _check_unscaled(table, parts, columns)
        if parts == ["n", "k"]:
            _check_title(table)
        return parts, axes + columns
    raise UserError(
        f"{table.path} has {table.width} columns: {', '.join(table.names)[:200]}. It needs the wavelength and one "
        'each of n and k, or e1 and e2, or n and "alpha (1/cm)": head them so.'
    )


def _columns_by_order(table: Table) -> tuple[list[str], list[int]]:
    """A table without a heading for each column has the wavelength, n and any k, unless its title says otherwise."""
    _check_title(table)
    if table.width not in (2, 3):
        raise UserError(f"{table.path} has {table.width} columns. It needs wavelength, n, k: head them so.")
    n_words = table.named(HEADINGS["n"])
    k_words = table.named(HEADINGS["k"])
    if n_words and k_words and k_words[0] < n_words[0]:
        raise UserError(f"{table.path} names k before n. Give each column a heading of one word.")
    parts = ["n", "k"][: table.width - 1]
    if table.width == 2 and k_words and not n_words:
        parts = ["k"]
    return parts, list(range(table.width))


def _check_title(table: Table) -> None:
    """Columns that are bare, or only "real" and "imaginary", are not n and k under a title that names another pair."""
    other = _OTHER_THAN_INDEX.search(table.above.lower())
    if other and not table.named(r"(?<![a-z])[nk](?![a-z])|index|extinction"):
        raise UserError(
            f'{table.path} has "{other[0]}" above its numbers. Head the columns as n and k, or as e1 and e2.'
        )


def _check_unscaled(table: Table, parts: list[str], columns: list[int]) -> None:
    for part, column in zip(parts, columns, strict=True):
        heading = table.names[column]
        if _SCALED.search(heading):
            raise UserError(
                f'{table.path}: "{heading}" has a factor or scale. Give the plain values, and head them so.'
            )
        if part == "k" and per_length_um(heading):
            raise UserError(f'{table.path}: "{heading}" is per length, and k is not. Head it as in "alpha (1/cm)".')


def _from_permittivity(table: Table, columns: list[int]) -> dict[str, Curve]:
    """n + ik is the root of the relative permittivity e1 + i e2."""
    table.require(table.numbers(columns[2:])[:, 0] >= 0, "e2 has the wrong sign. Here e2 >= 0 absorbs")
    wavelength_um, real, imaginary = by_wavelength(table, columns)
    index = np.sqrt(real + 1j * abs(imaginary))  # -0.0 would pick the other root.
    return {"n": Sampled(wavelength_um, index.real), "k": Sampled(wavelength_um, index.imag)}


def _from_absorption_coefficient(table: Table, parts: list[str], columns: list[int]) -> dict[str, Curve]:
    """k = alpha wavelength / 4 pi, where the intensity falls as exp(-alpha z)."""
    length_um = per_length_um(table.names[columns[-1]])
    if length_um is None:
        raise UserError(f'{table.path} does not state the unit of its absorption. Head it as in "alpha (1/cm)".')
    table.require(table.numbers(columns[-1:])[:, 0] >= 0, "alpha cannot be negative")
    curves = sampled_curves(table, parts[:-1], columns[:-1], published=False) if "n" in parts else {}
    wavelength_um, alpha = by_wavelength(table, [columns[0], columns[-1]])
    return curves | {"k": Sampled(wavelength_um, alpha / length_um * wavelength_um / (4 * np.pi))}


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
