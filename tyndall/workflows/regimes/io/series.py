"""Fields at one site, as CSV: a plain table, or Giovanni's area or point series."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import parse_times
from tyndall.io.table import find_header, read_whole
from tyndall.workflows.regimes.io.grids import LARGEST_VALUE
from tyndall.workflows.regimes.science.variables import MASSES, OPTICAL

_TIME_HEADING = re.compile(r"(date[ _]?)?time(stamp)?( ?\(utc\)|_utc)?|date", re.IGNORECASE)
_KEY_AND_VALUE = re.compile(r"^(\w+)[,;\t] *([^,;\t\n]+)", re.MULTILINE)
_MISSING = -999


def read_series(path: str | Path, names: Sequence[str] = (*MASSES, *OPTICAL)) -> pd.DataFrame:
    """Read a model's fields at a site, from a plain CSV table or a series of NASA's Giovanni.

    Args:
        path: the file. It needs a column of times in UTC.
        names: the variables to read, in any case. By default they are MERRA-2's five column
            masses, its two optical depths and its Angstrom exponent.

    Returns:
        The columns `time` (UTC), `site` if the file has it, and those of `names` that it holds, in
        upper case and in the file's own units. Fill values are NaN. For a Giovanni point, `attrs`
        has its `lat` and `lon` in degrees.

    Example:
        >>> from pathlib import Path
        >>> from tyndall.workflows import regimes
        >>> _ = Path("evora.csv").write_text(
        ...     "time, mean_M2T1NXAER_5_12_4_TOTEXTTAU\\n"
        ...     "2021-07-01 11:30:00,0.42\\n"
        ...     "2021-07-01 12:30:00,1e15\\n"
        ... )
        >>> regimes.read_series("evora.csv")["TOTEXTTAU"].tolist()
        [0.42, nan]
    """
    path = Path(path)
    names = [name.upper() for name in names]
    header = find_header(path, _text_column)
    metadata = {key.lower(): value for key, value in _KEY_AND_VALUE.findall(header.above)}
    variable_column = partial(_variable_column, names, metadata.get("param_short_name", ""))

    has_time = "time" in map(_text_column, header.cells)
    has_variable = any(map(variable_column, header.cells))
    if not (has_time and has_variable):
        raise UserError(f"{path} needs a column time, and one of {', '.join(names)}.")

    table = read_whole(path, variable_column, words=_text_column, gaps="marked", header=header)
    numbers = table.select_dtypes("number")
    table[numbers.columns] = numbers.where((numbers > _MISSING) & (numbers < LARGEST_VALUE))
    table["time"] = parse_times(table["time"], path).dt.tz_localize(None)
    for name in ("lat", "lon"):
        if name in metadata:
            table.attrs[name] = pd.to_numeric(metadata[name], "coerce")
    return table.reset_index(drop=True)


def _variable_column(names: Sequence[str], point_variable: str, heading: str) -> str | None:
    """Giovanni ends a heading with the variable. For a point, it names it above a column "Data"."""
    if heading.lower() == "data":
        heading = point_variable
    heading = heading.upper()
    for name in names:
        if heading == name or heading.endswith(f"_{name}"):
            return name
    return None


def _text_column(heading: str) -> str | None:
    if _TIME_HEADING.fullmatch(heading):
        return "time"
    if heading.lower() == "site":
        return "site"
    return None
