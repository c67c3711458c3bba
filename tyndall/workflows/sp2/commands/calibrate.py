"""`sp2 calibrate`: from the pulse heights of known particles to a calibration file."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io import write
from tyndall.workflows.sp2.io.points import is_xr_table, read_points
from tyndall.workflows.sp2.science.calibration import Instrument
from tyndall.workflows.sp2.science.calibration_fit import fit_points

_AFTER_EVERY_RUN = "2200-01-01"


def calibrate(
    points: str | Path | Iterable[str | Path],
    output: str | Path,
    *,
    date: str | None = None,
    density_g_per_cm3: float | None = None,
    instrument: str | None = None,
    plot: str | Path | None = None,
) -> pd.DataFrame:
    """Fit a calibration to the pulse heights of known particles, and write it to a file.

    Soot gives the mass from the incandescence (Moteki and Kondo 2007). Polystyrene latex (PSL)
    gives the detected cross-section from the scattering (Gao et al. 2007). Five heights or more
    give a quadratic, and fewer a line through zero. A point over 20% from the curve of the others
    is left out.

    Args:
        points: tables with the columns `material` (PSL, Aquadag or fullerene), `diameter_nm` or
            `mass_fg`, `height_high_gain` or `height_low_gain` (counts), and perhaps `date`. An
            SP2-XR's Incan and Scatt tables work as they are.
        output: the .json file to write, which other calls take as `calibration`.
        date: of several runs, take the nearest to this day (YYYY-MM-DD). By default, the latest.
        density_g_per_cm3: the soot's effective density in g/cm3, for masses from mobility diameters.
        instrument: "sp2" or "sp2-xr". By default it goes by the kind of table.
        plot: a picture of both curves to write.

    Returns:
        The points of the chosen runs. `value` is the mass in fg or the detected cross-section in
        nm2, `error` is the curve's relative error there, and `used` is False for one left out.

    Example:
        >>> import pandas as pd
        >>> from tyndall.workflows import sp2
        >>> known = {"material": "fullerene", "mass_fg": [1, 2, 4], "height": [5100, 9900, 20000]}
        >>> pd.DataFrame(known).to_csv("fullerene.csv", index=False)
        >>> points = sp2.calibrate("fullerene.csv", "fullerene.json")
        >>> points["error"].round(3).tolist()
        [0.016, -0.013, -0.003]
    """
    if isinstance(points, str | Path):
        points = [points]
    paths = [Path(path) for path in points]
    write.check_output(output, (".json",), paths)
    write.check_output(plot, write.PICTURES)
    table = pd.concat([read_points(path) for path in paths], ignore_index=True)
    chosen_instrument = _instrument(instrument, paths)
    if density_g_per_cm3 is not None:
        table["mass_fg"] = _mass_fg(table["diameter_nm"], density_g_per_cm3).fillna(table["mass_fg"])
    if table.empty:
        raise UserError(f"{paths[0]} has no point with a height.")

    calibration, fitted = fit_points(_nearest_runs(table, date), Path(output).name, chosen_instrument)
    calibration.save(Path(output))
    if plot:
        from tyndall.workflows.sp2.plots import calibration_figure

        write.write_figure(calibration_figure(calibration, fitted), plot)
    return fitted


def _instrument(given: str | None, paths: list[Path]) -> Instrument:
    if not given:
        return "sp2-xr" if any(is_xr_table(path) for path in paths) else "sp2"
    if given.lower() == "sp2":
        return "sp2"
    if given.lower() == "sp2-xr":
        return "sp2-xr"
    raise UserError("The instrument must be sp2 or sp2-xr.")


def _mass_fg(mobility_diameter_nm: pd.Series, density_g_per_cm3: float) -> pd.Series:
    """The effective density is defined by mass = density * pi / 6 * diameter^3."""
    if not 0.1 <= density_g_per_cm3 <= 3:
        raise UserError("The effective density must be from 0.1 to 3 g/cm3.")
    return np.pi / 6e6 * density_g_per_cm3 * mobility_diameter_nm**3


def _nearest_runs(points: pd.DataFrame, date: str | None) -> pd.DataFrame:
    """The latex run and the soot run nearest to the date. Points without a date are nearest."""
    wanted = pd.to_datetime(date or _AFTER_EVERY_RUN, format="%Y-%m-%d", errors="coerce")
    if pd.isna(wanted):
        raise UserError(f'The date "{date}" must be YYYY-MM-DD.')
    distance = abs(pd.to_datetime(points["run"]).fillna(wanted) - wanted)
    least_distance = distance.groupby(points["material"] == "psl").transform("min")
    return points[distance == least_distance]


def describe_fit(points: pd.DataFrame) -> str:
    """A line for each run among the points that `calibrate` returns."""
    lines = []
    for (material, date), run in points.groupby(["material", "run"]):
        title = f"{material} {date}".strip()
        errors = run["error"][run["used"]]
        rms = (errors**2).mean() ** 0.5
        line = f"{title}: {len(errors)} points, {rms:.1%} rms."
        left_out = run["height"][~run["used"]]
        if len(left_out):
            heights = ", ".join(f"{height:,.0f}" for height in left_out)
            line += f" Left out as off the curve: the heights {heights}."
        lines.append(line)
    return "\n".join(lines)
