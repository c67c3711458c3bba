"""AERONET inversion files, as one table with a row for each retrieval."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.core.progress import Progress, silent
from tyndall.core.spread import Spread, here
from tyndall.io.find import Files, find_files, read_each
from tyndall.io.table import Header, NoHeaderError, find_header, read_whole
from tyndall.kernels.arrays import Array
from tyndall.workflows.regimes.io.aeronet_headings import numeric_column, text_column
from tyndall.workflows.regimes.io.joined import read_downloads
from tyndall.workflows.regimes.io.times import combined_times
from tyndall.workflows.regimes.io.units import fits_quantity
from tyndall.workflows.regimes.science.quantities import (
    COUNTS,
    QUANTITIES,
    WAVELENGTHS_NM,
    count_column,
)

_PRODUCTS = "all|cad|aod|ssa|tab|rin|asy|lid|siz|vol|pfn"
FILE_NAMES = rf"\.({_PRODUCTS}|dubovik|dubovikday|txt|csv|xlsx|lev\d\d)(\.gz|\.zip)?$"

KEYS = ["site", "time", "daily"]
"""The columns that identify a retrieval."""

_MISSING = -999
_CHANNEL_TOLERANCE_NM = 10
# "lev20". Version 2 has "level_2.0" for single retrievals, and "level 2.0" for daily means.
_LEVEL = r"^lev(?:el[_ ])?(?P<units>[12])[.,]?(?P<tenths>[05])$"
_VERSION2_SITE = re.compile(
    r"""Locations=(?P<site>[^,;\t|"]+) [,;\t|"]+
    long=(?P<lon>[-\d.]+) [,;\t|"]+
    lat=(?P<lat>[-\d.]+)""",
    re.VERBOSE | re.IGNORECASE,
)


def read_aeronet(files: Files, progress: Progress = silent) -> pd.DataFrame:
    """Read AERONET's Version 3 or Version 2 inversion files into one table.

    The products of a retrieval are joined by site and time. Where files overlap, Level 2.0
    replaces 1.5, and single retrievals replace their daily mean. The inversion is that of Dubovik
    and King (2000).

    Args:
        files: files, zip files, folders or patterns. A file may be several downloads joined. Of
            several files, one that cannot be read is left out with a warning.
        progress: called with a title, the number of files done and the number in all.

    Returns:
        A row for each retrieval, with `site`, `time` (UTC), `daily` (whether it is a daily mean)
        and `level`. Spectral columns are named like `ssa_440`, and those of dV/dln r (µm³/µm²)
        like `volume_0.050`, by the radius in µm. What the files lack is NaN. Daily means add
        their N[...] columns: `n_ssa_440` is the number of retrievals that `ssa_440` is a mean of.

    Example:
        >>> from pathlib import Path
        >>> from tyndall.workflows import regimes
        >>> _ = Path("evora.ssa").write_text(
        ...     "Site,Date(dd:mm:yyyy),Time(hh:mm:ss),Single_Scattering_Albedo[440nm],"
        ...     "Latitude(Degrees),Longitude(Degrees),Inversion_Data_Quality_Level\\n"
        ...     "Evora,01:07:2021,09:15:00,0.91,38.57,-7.91,lev20\\n"
        ... )
        >>> regimes.read_aeronet("evora.ssa")[["site", "time", "level", "ssa_440"]]
            site                time  level  ssa_440
        0  Evora 2021-07-01 09:15:00    2.0     0.91
    """
    return read_files(find_files(files, FILE_NAMES), here, progress)


def read_files(paths: list[Path], spread: Spread, progress: Progress) -> pd.DataFrame:
    """`read_aeronet`, with the files spread over workers."""
    return join_products(read_each(read_file, paths, spread, progress))


def read_file(path: Path) -> pd.DataFrame:
    """The rows of one file, with the columns that it has."""
    downloads = read_downloads(path, _first_header(path), _time_column, _read_download)
    return pd.concat(downloads, ignore_index=True)


def _read_download(path: Path) -> pd.DataFrame:
    header = _first_header(path)
    _check_is_inversion(header, path)
    table = read_whole(
        path,
        numeric_column,
        words=text_column,
        gaps="marked",
        header=header,
        unit_fits=_unit_fits,
    )
    table = _with_site(table, header)
    for name in ("site", "level", "latitude", "longitude"):
        if name not in table:
            raise UserError(f"{path} has no column of the {name}.")

    level = _quality_level(table["level"])
    _check_rows_are_whole(table, level, path)
    if "mode" in table:  # A file of phase functions also has rows for the fine and coarse modes.
        table = table[table["mode"].str.lower() == "total"]

    columns = {
        "site": table["site"].str.strip(),
        "time": combined_times(table["date"], table["clock"], path, "day-first"),
        "daily": _holds_daily_means(header),
        "level": level[table.index],
        **_at_nominal_channels(_numbers(table)),
    }
    for name in columns.keys() & COUNTS:
        columns[name] = columns[name].astype(np.float32)  # Exact for counts, in half the memory.
    return pd.DataFrame(columns)


def _first_header(path: Path) -> Header:
    try:
        header = find_header(path, _date_or_time)
    except NoHeaderError:
        raise UserError(
            f"{path} is not an AERONET file of retrievals or daily means: no line has Date( and "
            "Time(. From the web service, add if_no_html=1."
        ) from None
    if _time_column(header.cells) is None:
        raise UserError(f"{path}, line {header.line}: the header needs both Date( and Time(.")
    return header


def _time_column(cells: list[str]) -> int | None:
    names = [text_column(cell) for cell in cells]
    if "date" in names and "clock" in names:
        return names.index("clock")
    return None


def _check_is_inversion(header: Header, path: Path) -> None:
    if "monthly av" in header.above.lower():
        raise UserError(f'{path} holds monthly means. Download "All Points" or "Daily Averages".')

    numeric_columns = set(map(numeric_column, header.cells))
    is_direct_sun = re.search(r"(AOD|SDA).* Level", header.above)
    if is_direct_sun or numeric_columns.isdisjoint({"latitude", "ssa@440"}):
        raise UserError(
            f"{path} is a direct-sun file, or not a whole inversion file. It has none of the "
            "properties that --features can pick. "
            'Download the site\'s "Inversion" products, such as .all.'
        )


def _date_or_time(heading: str) -> str | None:
    if heading.lower().startswith(("date(", "time(")):
        return heading
    return None


def _unit_fits(name: str, unit: str) -> bool:
    return fits_quantity(re.sub(r"@\d+", f"_{WAVELENGTHS_NM[0]}", name), unit)


def _with_site(table: pd.DataFrame, header: Header) -> pd.DataFrame:
    """Version 2 names the site above the table, and not in its rows."""
    if "site" not in table:
        table = table.rename(columns={"site_name": "site"})
    locations = list(_VERSION2_SITE.finditer(header.above))
    if not locations:
        return table
    location = locations[-1]
    return table.assign(
        site=location["site"],
        longitude=pd.to_numeric(location["lon"], "coerce"),
        latitude=pd.to_numeric(location["lat"], "coerce"),
    )


def _quality_level(cells: pd.Series) -> pd.Series:
    """The level as a number such as 1.5, or NaN where the cell holds something else."""
    digits = cells.fillna("").str.strip().str.lower().str.extract(_LEVEL).astype(float)
    return digits["units"] + digits["tenths"] / 10


def _check_rows_are_whole(table: pd.DataFrame, level: pd.Series, path: Path) -> None:
    """The place and the level end a row, so they show one that is cut off or has shifted."""
    on_earth = table["latitude"].between(-90, 90) & table["longitude"].between(-180, 360)
    whole = on_earth & level.notna() & table["site"].notna()
    if not whole.all():
        place = f"{path}, line {whole.idxmin()}"
        raise UserError(f"{place}: the row is cut off, or its cells do not match the header.")


def _holds_daily_means(header: Header) -> bool:
    has_count_columns = any(cell.lower().startswith("n[") for cell in header.cells)
    return has_count_columns or "daily av" in header.above.lower()


def _numbers(table: pd.DataFrame) -> dict[str, Array]:
    """The numeric columns, with NaN for what is missing, and for the count of a missing mean."""
    numbers = table.select_dtypes("number")
    values = np.where(numbers <= _MISSING, np.nan, numbers)
    columns = dict(zip(numbers.columns, values.T, strict=True))
    for name, means in columns.items():
        if count_column(name) in columns:
            columns[count_column(name)][np.isnan(means)] = np.nan
    return columns


def _at_nominal_channels(numbers: dict[str, Array]) -> dict[str, Array]:
    """A column such as "ssa@443" becomes `ssa_440`, and `wavelength_440` keeps the 443."""
    columns = {name: values for name, values in numbers.items() if "@" not in name}
    for name in sorted(numbers.keys() - columns.keys()):
        quantity, wavelength = name.split("@")
        true_nm = int(wavelength)
        values = numbers[name]
        for nominal_nm in WAVELENGTHS_NM:
            if abs(true_nm - nominal_nm) <= _CHANNEL_TOLERANCE_NM:
                wavelengths = np.where(np.isnan(values), np.nan, true_nm)
                _fill_gaps(columns, f"{quantity}_{nominal_nm}", values)
                _fill_gaps(columns, f"wavelength_{nominal_nm}", wavelengths)
    return columns


def _fill_gaps(columns: dict[str, Array], name: str, values: Array) -> None:
    if name in columns:
        values = np.where(np.isnan(columns[name]), values, columns[name])
    columns[name] = values


def join_products(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One row for each retrieval, from all of its products, sorted by site and time.

    Level 2.0 replaces 1.5, and single retrievals replace their daily mean.
    """
    table = pd.concat(tables, ignore_index=True)
    # A site's name varies in case between downloads, so one spelling stands for all.
    table["site"] = table["site"].groupby(table["site"].str.lower()).transform("min")

    keys_and_level = [*KEYS, "level"]
    in_several_files = table.duplicated(keys_and_level, keep=False)
    if in_several_files.any():
        merged = table[in_several_files].groupby(keys_and_level).first()
        merged = merged.copy().reset_index()  # A copy joins pandas' blocks of columns, or it warns of them.
        table = pd.concat([table[~in_several_files], merged], ignore_index=True)

    by_rising_level = table[keys_and_level].sort_values(keys_and_level)
    best = by_rising_level.drop_duplicates(KEYS, keep="last")
    site_and_day = [best["site"], best["time"].dt.floor("D")]
    day_has_points = (~best["daily"]).groupby(site_and_day).transform("any")
    superseded = best["daily"] & day_has_points
    columns = [*KEYS, *QUANTITIES]
    if best["daily"][~superseded].any():
        columns += COUNTS
    return _taken_from(table, best.index[~superseded], columns)


def _taken_from(table: pd.DataFrame, rows: pd.Index, columns: list[str]) -> pd.DataFrame:
    """Those rows and columns, with NaN for a column that is absent. This empties `table`, to spare memory."""
    taken = {}
    for name in columns:
        if name in table:
            taken[name] = table.pop(name).array[rows]
        else:
            taken[name] = np.full(len(rows), np.nan)
    return pd.DataFrame(taken)
