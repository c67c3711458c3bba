"""`sp2 calibrate`: from the pulse heights of known particles to a calibration file."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import ValidationError

from tyndall.core.errors import UserError
from tyndall.io import write
from tyndall.io.dates import parse_times
from tyndall.io.table import read_table, read_whole
from tyndall.kernels.sp2 import optics
from tyndall.kernels.sp2.pulses import NOMINAL_GAIN
from tyndall.workflows.sp2.science.calibration import Calibration, Curve

PSL_INDEX = 1.59
AQUADAG_SHARE = 0.75
"""Ambient soot gives this share of Aquadag's signal, mass for mass."""

_OFF_CURVE = 0.2
_MAX_POINTS = 500
_XR_TABLE = re.compile(r"_(incan|scatt)_", re.IGNORECASE)
_HEADINGS = {
    "low": r"low.?gain|\blg\b",
    "high": r"height|high.?gain|\bhg\b|amplitude",
    "mass_fg": r"mass.*fg",
    "diameter_nm": r"(diameter|size|^d[pm]?)(?![a-z]).*nm|^diameter$",
}


def _naming(heading: str) -> str | None:
    return next(
        (name for name, pattern in _HEADINGS.items() if re.search(pattern, heading.lower().replace("_", " "))), None
    )


def _read_points(path: Path) -> pd.DataFrame:
    """Columns material, run, diameter_nm, mass_fg and height, in high-gain counts."""
    table = read_whole(path, _naming).rename(columns=str.lower)
    if "material" not in table or not {"high", "low"} & set(table) or len(table) > _MAX_POINTS:
        raise UserError(
            f"{path} needs up to {_MAX_POINTS:,} rows of material, diameter_nm or mass_fg, and height_high_gain."
        )
    if "serial" in table and table["serial"].nunique() > 1:
        raise UserError(f"{path} has points of several instruments (column serial). Keep one.")
    numbers = table.reindex(columns=list(_HEADINGS))
    if (wrong := (numbers <= 0).any(axis=1)).any():
        raise UserError(f"{path}, line {wrong.idxmax()}: sizes, masses and heights must be above 0. Leave a gap empty.")
    material = table["material"].fillna("").str.lower().str.extract("(psl|aquadag|fullerene)")[0]
    if material.isna().any():
        raise UserError(f"{path}, line {material.isna().idxmax()}: the material must be PSL, Aquadag or fullerene.")
    gain = (numbers["high"] / numbers["low"]).groupby(material == "psl").transform("median").fillna(NOMINAL_GAIN)
    run = parse_times(table["date"], path).dt.strftime("%Y-%m-%d") if "date" in table else ""
    height = numbers["high"].fillna(gain * numbers["low"])
    return numbers[["diameter_nm", "mass_fg"]].assign(material=material, run=run, height=height).dropna(subset="height")


def _read_xr_table(path: Path, kind: str) -> pd.DataFrame:
    """The instrument's own two columns. Its last row holds only the upper edge of a bin."""
    known, height = read_table(path, lambda line: re.sub(r'^"*[,;\t].*', "", line)).numbers([0, 1]).T
    column, material = ("mass_fg", "soot") if kind == "incan" else ("diameter_nm", "psl")
    if min(known.min(), height.min()) <= 0:
        raise UserError(f"{path}: sizes, masses and heights must be above 0.")
    return pd.DataFrame(
        {"diameter_nm": np.nan, "mass_fg": np.nan, "material": material, "run": "", "height": height} | {column: known}
    )


def _fit(height: NDArray, value: NDArray, powers: list[int], source: str) -> tuple[Curve, NDArray[np.bool_]]:
    """Least squares in relative error. While a point is over 20% from the curve of the others, the worst goes."""
    design, used = (height[:, None] / height.max()) ** np.array(powers) / value[:, None], np.ones(len(value), bool)

    def solve(rows: NDArray[np.bool_]) -> NDArray:
        return np.linalg.lstsq(design[rows], np.ones(rows.sum()))[0]

    while used.sum() > max(len(powers) + 1, 2 * len(value) // 3):
        without = [(np.flatnonzero(used)[i], used & (np.cumsum(used) != i + 1)) for i in range(used.sum())]
        worst, rest = min(without, key=lambda pair: np.sum((design[pair[1]] @ solve(pair[1]) - 1) ** 2))
        if (
            abs(design[used] @ solve(used) - 1).max() < _OFF_CURVE / 2
            or abs(design[worst] @ solve(rest) - 1) < _OFF_CURVE
        ):
            break
        used = rest
    coefficients = np.zeros(max(powers) + 1)
    coefficients[powers] = solve(used) / height.max() ** np.array(powers)
    try:
        return Curve(
            coefficients=coefficients.tolist(), heights=[height[used].min(), height[used].max()], source=source
        ), used
    except ValidationError:
        raise UserError(f"The points of {source} do not rise with pulse height. Check the columns.") from None


def fit_points(points: pd.DataFrame, name: str, instrument: Any = "sp2") -> tuple[Calibration, pd.DataFrame]:
    """Mass and detected cross-section are quadratics in height, the second through zero. Few points give a line."""
    curves, fitted = {}, []
    for is_latex, group in points.groupby(points["material"] == "psl"):
        source = " and ".join((group["material"] + " " + group["run"]).str.strip().unique())
        height = group["height"].to_numpy() * np.where(group["material"] == "aquadag", AQUADAG_SHARE, 1.0)
        if is_latex:
            if not group["diameter_nm"].between(50, 1000).all():
                raise UserError("Each PSL point needs a diameter_nm, from 50 to 1000.")
            value = optics.cross_sections_nm2(0, group["diameter_nm"].to_numpy(), PSL_INDEX, PSL_INDEX)[0]
            powers = [1, 2]
        else:
            value, powers = group["mass_fg"].to_numpy(), [0, 1, 2]
            if np.isnan(value).any():
                raise UserError(
                    f"The points of {source} need a column mass_fg, or --density-g-per-cm3 for their diameters."
                )
        curve, used = _fit(height, value, powers if len(set(height)) > 4 else [1], source)
        curves["detected_nm2" if is_latex else "mass_fg"] = curve
        fitted.append(group.assign(ambient_height=height, value=value, error=curve(height) / value - 1, used=used))
    return Calibration(name=name, instrument=instrument, **curves), pd.concat(fitted, ignore_index=True)


def calibrate(
    points: str | Path | Iterable[str | Path],
    output: str | Path,
    *,
    date: str | None = None,
    density_g_per_cm3: float | None = None,
    instrument: str | None = None,
    plot: str | Path | None = None,
) -> pd.DataFrame:
    """Write a calibration file, and return the points with their relative `error`, and whether each was `used`.

    Args:
        points: tables of PSL and Aquadag or fullerene points, or an SP2-XR's Incan and Scatt tables.
        date: of several runs, take the nearest to this day (YYYY-MM-DD). By default the latest are taken.
        density_g_per_cm3: the soot's effective density, to get masses from mobility diameters.
        instrument: "sp2" or "sp2-xr". By default it goes by the kind of table.
    """
    paths = [Path(path) for path in ([points] if isinstance(points, str | Path) else points)]
    write.check_output(output, (".json",), paths)
    write.check_output(plot, write.PICTURES)
    kinds = [match and match[1].lower() for match in (_XR_TABLE.search(path.name) for path in paths)]
    table = pd.concat(
        [_read_xr_table(p, kind) if kind else _read_points(p) for p, kind in zip(paths, kinds, strict=True)],
        ignore_index=True,
    )
    if (instrument := (instrument or ("sp2-xr" if any(kinds) else "sp2")).lower()) not in ("sp2", "sp2-xr"):
        raise UserError("The instrument must be sp2 or sp2-xr.")
    if density_g_per_cm3 is not None:
        if not 0.1 <= density_g_per_cm3 <= 3:
            raise UserError("The effective density must be from 0.1 to 3 g/cm3.")
        table["mass_fg"] = (np.pi / 6e6 * density_g_per_cm3 * table["diameter_nm"] ** 3).fillna(table["mass_fg"])
    if table.empty:
        raise UserError(f"{paths[0]} has no point with a height.")
    wanted = pd.to_datetime(date or "2200-01-01", format="%Y-%m-%d", errors="coerce")
    if pd.isna(wanted):
        raise UserError(f'The date "{date}" must be YYYY-MM-DD.')
    distance = abs(pd.to_datetime(table["run"]).fillna(wanted) - wanted)
    calibration, fitted = fit_points(
        table[distance == distance.groupby(table["material"] == "psl").transform("min")], Path(output).name, instrument
    )
    calibration.save(Path(output))
    if plot:
        from tyndall.workflows.sp2.plots import calibration_figure

        write.write_figure(calibration_figure(calibration, fitted), plot)
    return fitted
