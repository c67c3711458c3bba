"""Tables of calibration points: the pulse heights of particles of known size or mass."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import parse_times
from tyndall.io.table import read_table, read_whole
from tyndall.kernels.sp2.traces import NOMINAL_GAIN_RATIO

_MAX_POINTS = 500
_XR_NAME = re.compile(r"_(incan|scatt)_", re.IGNORECASE)
_XR_ROW_WITHOUT_A_VALUE = re.compile(r'^"*[,;\t].*')

# The first pattern that a heading holds names its column.
_HEADINGS = {
    "low": r"low.?gain|\blg\b",
    "high": r"height|high.?gain|\bhg\b|amplitude",
    "mass_fg": r"mass.*fg",
    "diameter_nm": r"(diameter|size|^d[pm]?)(?![a-z]).*nm|^diameter$",
}


def is_xr_table(path: Path) -> bool:
    """Whether a file is named like the Incan or Scatt table of an SP2-XR."""
    return _XR_NAME.search(path.name) is not None


def read_points(path: Path) -> pd.DataFrame:
    """Columns `diameter_nm`, `mass_fg`, `material`, `run` (a date) and `height` (high-gain counts)."""
    xr_name = _XR_NAME.search(path.name)
    if xr_name:
        return _read_xr_table(path, is_incandescence=xr_name[1].lower() == "incan")
    return _read_operators_table(path)


def _column_name(heading: str) -> str | None:
    words = heading.lower().replace("_", " ")
    for name, pattern in _HEADINGS.items():
        if re.search(pattern, words):
            return name
    return None


def _read_operators_table(path: Path) -> pd.DataFrame:
    table = read_whole(path, _column_name).rename(columns=str.lower)
    has_heights = "high" in table or "low" in table
    if "material" not in table or not has_heights or len(table) > _MAX_POINTS:
        raise UserError(
            f"{path} needs up to {_MAX_POINTS:,} rows of material, diameter_nm or mass_fg, and height_high_gain."
        )
    if "serial" in table and table["serial"].nunique() > 1:
        raise UserError(f"{path} has points of several instruments (column serial). Keep one.")

    numbers = table.reindex(columns=list(_HEADINGS))
    not_positive = (numbers <= 0).any(axis=1)
    if not_positive.any():
        line = not_positive.idxmax()
        raise UserError(f"{path}, line {line}: sizes, masses and heights must be above 0. Leave a gap empty.")
    material = table["material"].fillna("").str.lower().str.extract("(psl|aquadag|fullerene)")[0]
    if material.isna().any():
        line = material.isna().idxmax()
        raise UserError(f"{path}, line {line}: the material must be PSL, Aquadag or fullerene.")

    # Latex is seen by the scattering detector and soot by another, so each has its own gain ratio.
    ratios = (numbers["high"] / numbers["low"]).groupby(material == "psl")
    gain_ratio = ratios.transform("median").fillna(NOMINAL_GAIN_RATIO)
    points = numbers[["diameter_nm", "mass_fg"]].assign(
        material=material,
        run="",
        height=numbers["high"].fillna(gain_ratio * numbers["low"]),
    )
    if "date" in table:
        points["run"] = parse_times(table["date"], path).dt.strftime("%Y-%m-%d")
    return points.dropna(subset="height")


def _read_xr_table(path: Path, is_incandescence: bool) -> pd.DataFrame:
    """The instrument's own two columns. Its last row holds only the upper edge of a bin."""
    table = read_table(path, lambda line: _XR_ROW_WITHOUT_A_VALUE.sub("", line))
    known, height = table.numbers([0, 1]).T
    if min(known.min(), height.min()) <= 0:
        raise UserError(f"{path}: sizes, masses and heights must be above 0.")
    if is_incandescence:
        particles = {"diameter_nm": np.nan, "mass_fg": known, "material": "soot"}
    else:
        particles = {"diameter_nm": known, "mass_fg": np.nan, "material": "psl"}
    return pd.DataFrame({**particles, "run": "", "height": height})
