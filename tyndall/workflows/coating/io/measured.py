"""Reading a measured spectrum, for a recipe to be fitted to."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from tyndall.core.errors import UserError, suggestion
from tyndall.io.columns import WAVELENGTH, by_wavelength
from tyndall.io.table import Table, read_table
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.science.spectra import Measured

_NO_UNCERTAINTY = r"^(?!.*(error|std))"
_HEADINGS = {
    "reflectance": _NO_UNCERTAINTY + r"(.*refl|[%m]?[ _]?r(?![a-z]))",
    "transmittance": _NO_UNCERTAINTY + r"(.*transm|[%m]?[ _]?t(?![a-z]))",
}
_OTHER_QUANTITY = r"\babs|emi[st]"
_GAPS = ("", "nan", "na", "n/a", "#n/a", "-")
_NOISE = 0.1  # How far a measured value may stray outside 0 to 1.
_MAX_NAMED = 30


def read_measured(path: Path, column: str | None = None) -> Measured:
    """The columns headed as reflectance and transmittance, or the reflectance in `column` alone."""
    table = read_table(path)
    wavelength_column = _wavelength_column(table)
    if column is None:
        columns = _columns_by_heading(table, wavelength_column)
    else:
        columns = {"reflectance": _chosen_column(table, wavelength_column, column)}
    curves = {name: _curve(table, wavelength_column, index) for name, index in columns.items()}

    grid = np.unique(np.concatenate([wavelength for wavelength, _ in curves.values()]))
    spectra = {}
    for name, (wavelength, values) in curves.items():
        spectra[name] = np.full_like(grid, np.nan)
        spectra[name][np.searchsorted(grid, wavelength)] = values
    return Measured(grid, spectra)


def _names_every_column(table: Table) -> bool:
    return len(table.names) >= table.width


def _wavelength_column(table: Table) -> int:
    headed = table.named(WAVELENGTH)
    if headed and _names_every_column(table):
        return headed[0]
    return 0


def _chosen_column(table: Table, wavelength_column: int, column: str) -> int:
    """The column that a user gave by its name, or by its number from 1."""
    name = column.strip().lower()
    if table.names.count(name) == 1:
        return table.names.index(name)
    if name.isdecimal():
        index = int(name) - 1
        if 0 <= index < table.width and index != wavelength_column:
            return index
    hint = suggestion(name, table.names)
    raise UserError(f'{table.path} has no single column "{column}". {hint} Or give its number.')


def _columns_by_heading(table: Table, wavelength_column: int) -> dict[str, int]:
    matches = {name: table.named(pattern) for name, pattern in _HEADINGS.items()}
    most_matches = max(len(indices) for indices in matches.values())
    if most_matches == 1 and _names_every_column(table):
        return {name: indices[0] for name, indices in matches.items() if indices}

    header = " ".join(table.header)
    if table.width == 2 and not re.search(_OTHER_QUANTITY, header):
        name = "transmittance" if "transm" in header else "reflectance"
        return {name: 1 - wavelength_column}

    present = str(table.width)
    if table.header:
        present += ": " + ", ".join(table.names[:_MAX_NAMED])
    raise UserError(
        f"{table.path}: which column is the reflectance? "
        f"Head it so, or give its name or number with --column. It has {present}."
    )


def _curve(table: Table, wavelength_column: int, column: int) -> tuple[Array, Array]:
    """Wavelengths in um, and that column as fractions, without its gaps."""
    pair = _two_columns(table, wavelength_column, column)
    values = pair.numbers([1])[:, 0]
    says_percent = re.search("%|percent", " ".join(pair.header))
    scale = 1.0
    if says_percent or np.median(values) > 1 + _NOISE:
        scale = 0.01
    plausible = abs(scale * values - 0.5) <= 0.5 + _NOISE
    pair.require(plausible, 'a share lies between 0 and 1. If these are percent, head them "%"')
    wavelength_um, values = by_wavelength(pair, [0, 1])
    return wavelength_um, scale * values


def _two_columns(table: Table, wavelength_column: int, column: int) -> Table:
    """The rows that have a value in `column`. Other samples' gaps can shorten a row, so drop them."""
    rows = {}
    for line, cells in table.rows.items():
        if column < len(cells) and cells[column].lower() not in _GAPS:
            rows[line] = [cells[wavelength_column], cells[column]]
    if not rows:
        raise UserError(f"{table.path}: column {column + 1} is empty.")
    header = table.header
    if _names_every_column(table):
        header = [table.names[wavelength_column], table.names[column]]
    return replace(table, header=header, rows=rows)
