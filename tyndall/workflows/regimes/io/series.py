"""Fields at one site, as a table: a plain one, or Giovanni's area or point series."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import parse_times
from tyndall.io.table import Header, NoHeaderError, find_header, read_whole, split_line
from tyndall.io.table.cells import is_meant_as_number
from tyndall.workflows.regimes.io.grids import LARGEST_VALUE
from tyndall.workflows.regimes.io.joined import read_downloads
from tyndall.workflows.regimes.io.times import combined_times
from tyndall.workflows.regimes.io.units import DIMENSIONLESS, is_spelling_of
from tyndall.workflows.regimes.science.variables import MASSES, OPTICAL

FILE_NAMES = r"\.(csv|tsv|txt|dat|xlsx)(\.gz|\.zip)?$"

_IN_UTC = r"( ?[(\[]utc[)\]]|[ _]utc)?"
_TEXT_HEADINGS = {
    "time": rf"((date|valid)[ _/]?)?time(stamp)?{_IN_UTC}",
    "date": rf"date{_IN_UTC}",
    "site": r"site",
}
_HEADING_AND_UNIT = re.compile(r"(?P<heading>.*?) *[(\[](?P<unit>[^()\[\]]*)[)\]]")
_MERRA2_UNITS = dict.fromkeys(MASSES, "kg m-2") | dict.fromkeys(OPTICAL, DIMENSIONLESS)
_POINT_COLUMN = "data"
_MISSING = -999


def read_series(path: str | Path, names: Sequence[str] = (*MASSES, *OPTICAL)) -> pd.DataFrame:
    """Read a model's fields at a site, from a plain table or a series of NASA's Giovanni.

    Args:
        path: the file, which may be several downloads joined. It needs a column of times, or one
            of dates and one of times. They are in UTC unless they state their offset.
        names: the variables to read, in any case. By default they are MERRA-2's five column
            masses, its two optical depths and its Angstrom exponent. One of those is refused if
            the file gives it another unit than MERRA-2's.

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
    header = _series_header(path, names)
    downloads = read_downloads(path, header, _time_column, partial(_read_download, names))

    point = downloads[0].attrs
    if any(download.attrs != point for download in downloads):
        raise UserError(f"{path} joins the series of several points. Give each a file of its own.")
    table = pd.concat(downloads, ignore_index=True)
    if "site" in table and table["site"].isna().any():
        raise UserError(f"{path} names a site in some rows only. Name it in every row.")
    table = _each_time_once(table, path)
    table.attrs = point
    return table


def _series_header(path: Path, names: Sequence[str]) -> Header:
    def known_column(heading: str) -> str | None:
        if heading.lower() == _POINT_COLUMN:
            return heading
        return _text_column(heading) or _variable_name(names, heading)

    try:
        return find_header(path, known_column)
    except NoHeaderError:
        raise _lacking_columns(path, names) from None


def _lacking_columns(path: Path, names: Sequence[str]) -> UserError:
    return UserError(f"{path} needs a column time, in UTC, and one of {', '.join(names)}.")


def _time_column(cells: list[str]) -> int | None:
    if any(map(is_meant_as_number, cells)):
        return None
    for place, cell in enumerate(cells):
        if _text_column(cell) in ("time", "date"):
            return place
    return None


def _read_download(names: Sequence[str], path: Path) -> pd.DataFrame:
    header = _series_header(path, names)
    metadata = _metadata(header)
    variable_column = partial(_variable_column, names, metadata, path)
    has_time = not {"time", "date"}.isdisjoint(map(_text_column, header.cells))
    has_variable = any(map(variable_column, header.cells))
    if not (has_time and has_variable):
        raise _lacking_columns(path, names)

    table = read_whole(
        path,
        variable_column,
        words=_text_column,
        gaps="marked",
        header=header,
        unit_fits=_unit_fits,
    )
    numbers = table.select_dtypes("number")
    table[numbers.columns] = numbers.where((numbers > _MISSING) & (numbers < LARGEST_VALUE))
    if "date" in table and "time" in table:
        table["time"] = combined_times(table.pop("date"), table["time"], path)
    else:
        table = table.rename(columns={"date": "time"})
        table["time"] = parse_times(table["time"], path).dt.tz_localize(None)
    for name in ("lat", "lon"):
        degrees = pd.to_numeric(metadata.get(name, "").replace(",", "."), "coerce")
        if pd.notna(degrees):
            table.attrs[name] = degrees
    return table


def _metadata(header: Header) -> dict[str, str]:
    """The lines of a key and a value, which Giovanni puts above a series."""
    rows = [split_line(line, header.separator) for line in header.above.splitlines()]
    return {cells[0].lower(): cells[1] for cells in rows if len(cells) > 1}


def _each_time_once(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Downloads may overlap, or add a variable. Two values for one time would be two places."""
    keys = [name for name in ("site", "time") if name in table]
    if not table.duplicated(keys).any():
        return table
    by_time = table.groupby(keys, sort=False)
    differ = (by_time.max() > by_time.min()).any(axis=1)
    if differ.any():
        time = differ[differ].index.get_level_values("time")[0]
        remedy = "Keep one cell of the grid, or tell the places apart in a column site."
        raise UserError(f"{path} has different values for {time}. {remedy}")
    return by_time.first().reset_index()


def _variable_column(
    names: Sequence[str],
    metadata: dict[str, str],
    path: Path,
    heading: str,
) -> str | None:
    """The variable under a heading. For a point, Giovanni names it above a column "Data"."""
    unit = ""
    with_unit = _HEADING_AND_UNIT.fullmatch(heading)
    if with_unit:
        unit = with_unit["unit"]
    if heading.lower() == _POINT_COLUMN:
        heading = metadata.get("param_short_name", "")
        unit = metadata.get("unit", "")

    name = _variable_name(names, heading)
    if name and unit and not _unit_fits(name, unit):
        problem = f'{name} is in "{unit}", but MERRA-2\'s unit is {_MERRA2_UNITS[name]}'
        raise UserError(f"{path}: {problem}. Convert it, or rename it and scale it in `variables`.")
    return name


def _variable_name(names: Sequence[str], heading: str) -> str | None:
    """A heading is the variable, perhaps with a unit. Giovanni puts its product before that."""
    with_unit = _HEADING_AND_UNIT.fullmatch(heading)
    if with_unit:
        heading = with_unit["heading"]
    heading = heading.upper()
    fitting = [name for name in names if heading == name or heading.endswith(f"_{name}")]
    return max(fitting, key=len, default=None)


def _unit_fits(name: str, unit: str) -> bool:
    """Another model's variable may have any unit, since a job's `variables` scale it."""
    return name not in _MERRA2_UNITS or is_spelling_of(_MERRA2_UNITS[name], unit)


def _text_column(heading: str) -> str | None:
    for name, pattern in _TEXT_HEADINGS.items():
        if re.fullmatch(pattern, heading, re.IGNORECASE):
            return name
    return None
