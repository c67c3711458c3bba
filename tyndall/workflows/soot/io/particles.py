"""A table of particles in the columns of Romshoo et al. (2024): its headings, and its rows."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.table import slices

UNITS = {
    "wavelength": "nm",
    "fractal_dimension": "1",
    "fraction_of_coating": "percent",
    "primary_particle_size": "nm",
    "number_of_primary_particles": "1",
    "vol_equi_radius_outer": "nm",
    "vol_equi_radius_inner": "nm",
    "equi_mobility_dia": "nm",
    "core_radius": "nm",
    "m_real_bc": "1",
    "m_im_bc": "1",
    "m_real_organics": "1",
    "m_im_organics": "1",
    "density_bc": "g cm-3",
    "density_organics": "g cm-3",
}
"""The columns that can be given."""

SIZES = (
    "number_of_primary_particles",
    "vol_equi_radius_inner",
    "vol_equi_radius_outer",
    "equi_mobility_dia",
)
"""The measures of a particle's size. Where a row has several, the first of these counts."""

REQUIRED = (
    ("wavelength",),
    ("fractal_dimension",),
    ("fraction_of_coating", "primary_particle_size"),
    SIZES,
)
"""Each row needs at least one column from each of these groups."""

_SHORT_NAMES = {
    "df": "fractal_dimension",
    "coating_percent": "fraction_of_coating",
    "monomers": "number_of_primary_particles",
    "npp": "number_of_primary_particles",
    "mobility_diameter": "equi_mobility_dia",
    "soot_n": "m_real_bc",
    "soot_k": "m_im_bc",
    "shell_n": "m_real_organics",
    "shell_k": "m_im_organics",
}
_UNIT_SPELLINGS = {
    "1": (),
    "nm": ("nm", "nanometer", "nanometers", "nanometre", "nanometres"),
    "percent": ("%", "percent"),
    "g cm-3": ("gcm-3", "g/cm3", "g/cc", "g/ml"),
}
_MISSPELT_FROM = 0.85  # The similarity to an input's name at which a heading looks like a slip.


def normalised(heading: str) -> str:
    """A heading without its case, its separators, or the unit nm."""
    return re.sub(r"[^a-z0-9]", "", heading.lower()).removesuffix("nm")


_NAMES = {normalised(name): name for name in UNITS}
_NAMES |= {normalised(short): name for short, name in _SHORT_NAMES.items()}


def input_name(heading: str) -> str | None:
    """The column of `UNITS` that a heading stands for, or None if it is the user's own."""
    return _NAMES.get(normalised(heading))


def check_headings(headings: list[str], source: str) -> None:
    """Refuse a table that lacks a required column, or that seems to misspell an input.

    A misspelt column would otherwise be passed through, and its default used.
    """
    absent = {spelling: name for spelling, name in _NAMES.items() if name not in headings}
    for heading in headings:
        if heading in UNITS:
            continue
        nearest = get_close_matches(normalised(heading), absent, n=1, cutoff=_MISSPELT_FROM)
        if nearest:
            name = absent[nearest[0]]
            question = f'is the column "{heading}" meant as {name} ({UNITS[name]})?'
            raise UserError(f"{source}: {question} Name it so, or unlike that.")
    for choices in REQUIRED:
        if not any(name in headings for name in choices):
            raise UserError(f"{source} needs a column {' or '.join(choices)}.")


def unit_fits(name: str, unit: str) -> bool:
    """Whether a units row, or a % after a number, agrees with the column's unit in `UNITS`."""
    spelling = re.sub(r"[\s^]", "", unit.lower()).replace("\N{SUPERSCRIPT THREE}", "3")
    return spelling in _UNIT_SPELLINGS[UNITS.get(name, "1")]


def slices_of_file(path: Path) -> Iterator[pd.DataFrame]:
    """A file's rows, a slice at a time, with its inputs as named floats and its other columns as text."""
    return slices.read_slices(path, input_name, unit_fits=unit_fits)


def slices_of_frame(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """A DataFrame as a file is read: a slice at a time, with its inputs as named floats."""
    named = table.rename(columns=_column_name)
    if named.empty or named.columns.has_duplicates:
        raise UserError("The table needs rows, and each of its columns once.")
    try:
        named = named.astype({name: float for name in named if name in UNITS})
    except ValueError as error:
        raise UserError(f"The table holds text where it needs a number: {error}.") from None
    for first in range(0, len(named), slices.ROWS):
        yield named.iloc[first : first + slices.ROWS]


def _column_name(heading: object) -> str:
    name = input_name(str(heading))
    if name is None:
        return str(heading)
    return name
