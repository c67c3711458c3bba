"""AERONET inversion files, as one table with a row a retrieval."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.core.progress import Progress, silent
from tyndall.io.dates import parse_times
from tyndall.io.find import Files, find_files, read_each
from tyndall.io.table import Header, find_header, read_whole
from tyndall.workflows.jobs.spread import Spread

NAMES = r"\.(all|cad|aod|ssa|tab|rin|asy|lid|siz|vol|pfn|dubovik|txt|csv|lev\d\d)(\.gz|\.zip)?$"
WAVELENGTHS_NM = (440, 675, 870, 1020)
RADII_UM = np.geomspace(0.05, 15.0, 22)
VOLUMES = [f"volume_{radius:.3f}" for radius in RADII_UM]

# Version 3's headings, then Version 2's, in lower case. The group is the wavelength.
SPECTRAL = {
    "sun_aod": ("1", r"aod_coincident_input\[(\d+)nm\]|aot_(\d+)"),
    "aod": ("1", r"aod_extinction-total\[(\d+)nm\]|aotext(\d+)-t"),
    "fine_aod": ("1", r"aod_extinction-fine\[(\d+)nm\]|aotext(\d+)-f"),
    "absorption_aod": ("1", r"absorption_aod\[(\d+)nm\]|aotabsp(\d+)-t"),
    "ssa": ("1", r"single_scattering_albedo\[(\d+)nm\]|ssa(\d+)-t"),
    "asymmetry": ("1", r"asymmetry_factor-total\[(\d+)nm\]|asym(\d+)-t"),
    "real_index": ("1", r"refractive_index-real_part\[(\d+)nm\]|refr\((\d+)\)"),
    "imaginary_index": ("1", r"refractive_index-imaginary_part\[(\d+)nm\]|refi\((\d+)\)"),
    "lidar_ratio": ("sr", r"lidar_ratio\[(\d+)nm\]"),
    "depolarisation": ("1", r"depolarization_ratio\[(\d+)nm\]"),
}
MODES = {
    f"{name}_{mode}": (unit, f"(?:{headings})-{mode[0]}")
    for name, unit, headings in (
        ("median_radius", "um", "vmr|volmedianrad"),
        ("effective_radius", "um", "reff|effrad"),
        ("width", "1", "std|stddev"),
    )
    for mode in ("fine", "coarse")
}
_PLAIN = {
    "angstrom": ("1", r"extinction_angstrom_exponent_.*|870-440angstromparam\.\[aotext\]-total"),
    "sun_angstrom": ("1", r"angstrom_exponent_\S*_from_coincident_input_aod|alpha440-870"),
    "absorption_angstrom": ("1", r"absorption_angstrom_exponent_.*|870-440angstromparam\.\[aotabsp\]"),
    **MODES,
    "latitude": ("degrees_north", r"latitude\(degrees\)"),
    "longitude": ("degrees_east", r"longitude\(degrees\)"),
    "coincident_aod": ("1", r"coincident_aod44\dnm|tau440\(measured\)"),
    "retrieval_is_level2": ("1", r"if_retrieval_is_l2.*"),
    "aod_is_level2": ("1", r"if_aod_is_l2|if_level2_aod"),
}
_WORDS = {
    "site": r"(aeronet_)*site(_name)?",
    "date": r"date\(.*",
    "clock": r"time\(.*",
    "level": r"inversion_data_quality_level|level|data_type",
    "mode": r"phase_function_mode",
}
QUANTITIES = {
    **{f"{name}_{nm}": unit for name, (unit, _) in SPECTRAL.items() for nm in WAVELENGTHS_NM},
    **{f"wavelength_{nm}": "nm" for nm in WAVELENGTHS_NM},
    **{name: unit for name, (unit, _) in _PLAIN.items()},
    **dict.fromkeys(VOLUMES, "um3 um-2"),
    "level": "1",
}
"""The numeric columns, with their units. `wavelength_440` is the true wavelength of the channel that stands for 440."""

_KEYS = ["site", "time", "daily"]
_SHIFT_NM = 10


@lru_cache(maxsize=2**14)
def _quantity(heading: str) -> str | None:
    heading = heading.lower()
    if re.fullmatch(r"\d+[.,]\d+|15", heading):
        apart = abs(RADII_UM / max(float(heading.replace(",", ".")), 1e-9) - 1)
        return VOLUMES[apart.argmin()] if apart.min() < 1e-4 else None
    for name, (_, pattern) in SPECTRAL.items():
        if match := re.fullmatch(pattern, heading):
            return f"{name}@{match[match.lastindex or 1]}"
    return next((name for name, (_, pattern) in _PLAIN.items() if re.fullmatch(pattern, heading)), None)


@lru_cache(maxsize=2**14)
def _word(heading: str) -> str | None:
    return next((name for name, pattern in _WORDS.items() if re.fullmatch(pattern, heading.lower())), None)


def _header(path: Path) -> Header:
    try:
        header = find_header(path, lambda cell: "when" if cell.lower().startswith(("date(", "time(")) else None)
    except UserError as error:
        if "no header" not in str(error):
            raise
        raise UserError(
            f"{path} is not an AERONET file: no line has Date( and Time(. From the web service, add if_no_html=1."
        ) from None
    if not {"date", "clock"} <= set(map(_word, header.cells)):
        raise UserError(f"{path}, line {header.line}: the header needs both Date( and Time(.")
    if re.search(r"(AOD|SDA).* Level", header.above) or not {"latitude", "ssa@440"} & set(map(_quantity, header.cells)):
        raise UserError(
            f"{path} is a direct-sun file, or not a whole inversion file. It has none of the properties that "
            '--features can pick. Download the site\'s "Inversion" products, such as .all.'
        )
    return header


def read_file(path: Path) -> pd.DataFrame:
    """The rows of one file, with the columns that it has."""
    header = _header(path)
    table = read_whole(path, _quantity, words=_word, gaps="marked", header=header)
    if place := re.search(r"Locations=([^,]+),long=([-\d.]+),lat=([-\d.]+)", header.above):  # Version 2
        table = table.assign(
            site=place[1], longitude=pd.to_numeric(place[2], "coerce"), latitude=pd.to_numeric(place[3], "coerce")
        )
    if lacking := [name for name in ("site", "level", "latitude", "longitude") if name not in table]:
        raise UserError(f"{path} has no column of the {lacking[0]}.")
    # The level is at a row's end, so it shows a row that is cut off or whose cells have shifted.
    level = table["level"].fillna("").str.lower().str.extract(r"^lev(?:el_)?([12])\.?([05])$").astype(float) @ [1, 0.1]
    whole = (
        level.notna()
        & table["site"].notna()
        & table["latitude"].between(-90, 90)
        & table["longitude"].between(-180, 360)
    )
    if not whole.all():
        raise UserError(f"{path}, line {whole.idxmin()}: the row is cut off, or its cells do not match the header.")
    if "mode" in table:
        table = table[table["mode"].str.lower() == "total"]
    numbers = table.select_dtypes("number")
    columns: dict[str, Any] = dict(zip(numbers, np.where(numbers <= -999, np.nan, numbers).T, strict=True))
    for name in sorted(name for name in columns if "@" in name):
        (quantity, true_nm), values = name.split("@"), columns.pop(name)
        for nm in (nm for nm in WAVELENGTHS_NM if abs(nm - int(true_nm)) <= _SHIFT_NM):
            for key, given in ((f"{quantity}_{nm}", values), (f"wavelength_{nm}", values * 0 + int(true_nm))):
                columns[key] = np.where(np.isnan(columns.setdefault(key, given)), given, columns[key])
    time = parse_times(table["date"].fillna("") + " " + table["clock"].fillna(""), path, "day-first")
    daily = "daily av" in header.above.lower() or any(cell.lower().startswith("n[") for cell in header.cells)
    return pd.DataFrame(
        {"site": table["site"].str.strip(), "time": time, "daily": daily, "level": level[table.index], **columns}
    )


def joined(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One row for each retrieval, from all of its products. Level 2.0 replaces 1.5, and points replace a daily mean."""
    table = pd.concat(tables, ignore_index=True).reindex(columns=[*_KEYS, *QUANTITIES])
    table["site"] = table["site"].groupby(table["site"].str.lower()).transform("min")
    if (shared := table.duplicated([*_KEYS, "level"], keep=False)).any():
        table = pd.concat(
            [table[~shared], table[shared].groupby([*_KEYS, "level"], as_index=False).first()], ignore_index=True
        )
    keys = table[[*_KEYS, "level"]].sort_values([*_KEYS, "level"]).drop_duplicates(_KEYS, keep="last")
    has_points = (~keys["daily"]).groupby([keys["site"], keys["time"].dt.floor("D")]).transform("any")
    return table.loc[keys.index[~(keys["daily"] & has_points)]].reset_index(drop=True)


def read_aeronet(files: Files, progress: Progress = silent, spread: Spread = map) -> pd.DataFrame:
    """Retrievals by `site` and `time` (UTC), from Version 3 or 2 inversion files. What a file lacks is NaN."""
    return joined(read_each(read_file, find_files(files, NAMES), spread, progress))
