"""Helsinki .sum files: a row of diameters in metres, then rows of time, total and dN/dlogDp."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.table import find_header, read_whole
from tyndall.workflows.npf.io.labels import MATLAB_1970
from tyndall.workflows.npf.science.scans import ReadSettings, Scans, scans_of

_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?(e[+-]?\d+)?|nan", re.IGNORECASE)


def read(path: Path, _: ReadSettings) -> Iterator[Scans]:
    header = find_header(path, lambda cell: cell if _NUMBER.fullmatch(cell) else None)
    cells = [cell for cell in header.cells if cell]
    metres = pd.to_numeric(pd.Series(cells[2:]).str.replace(",", "."), errors="coerce").to_numpy(float)
    if not len(metres) or not ((metres > 0) & (metres < 1e-3)).all():
        raise UserError(
            f"{path}, line {header.line}: the first row of a .sum file has two numbers, then diameters in metres."
        )
    names = iter(["time", "total", *(f"channel {i + 1}" for i in range(len(metres)))])
    header = replace(header, cells=[next(names) if cell else "" for cell in header.cells])
    table = read_whole(path, lambda cell: cell or None, gaps="marked", header=header)
    values = table.to_numpy()
    # A gap takes a whole scan, or a whole channel. A last row with its end missing is a copy that broke off.
    if np.isnan(values[-1, -1]) and np.isfinite(values[-1, 2:]).any() and np.isfinite(values[:-1, -1]).all():
        raise UserError(f"{path}, line {table.index[-1]}: the row is cut off.")
    yield scans_of(path, _times(table["time"], path), 1e9 * metres, values[:, 2:])


def _times(days: pd.Series, path: Path) -> np.ndarray:
    """A MATLAB day, or a day of the year from 1.0, whose year is only in the name. The latter has eight digits."""
    matlab = days.between(700_000, 800_000)
    if not (valid := matlab if matlab.iloc[0] else days.between(0, 367)).all():
        raise UserError(f"{path}, line {valid.idxmin()}: the time is not a day of the year, or a MATLAB day.")
    if matlab.iloc[0]:
        return np.round((days.to_numpy() - MATLAB_1970) * 86_400).astype("M8[s]")
    digits = re.search(r"(?<!\d)(\d\d)?(\d{6})(?!\d)", path.name)
    named = digits and pd.to_datetime(digits[0], format="%Y%m%d" if digits[1] else "%y%m%d", errors="coerce")
    if not isinstance(named, pd.Timestamp):
        raise UserError(f"{path}: its times are days of the year, so its name must hold the date, as in dm180410.sum.")
    if not np.floor(days.quantile(0.02)) <= named.day_of_year <= days.quantile(0.98):
        raise UserError(
            f"{path}: its name says day {named.day_of_year} of the year, but its scans are of day {int(days.median())}."
        )
    return np.datetime64(str(named.year), "m") + np.round((days.to_numpy() - 1) * 1440).astype("m8[m]")
