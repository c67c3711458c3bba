"""The .hk files, and the volume of air that they say was sampled."""

import re
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tyndall.core.errors import UserError
from tyndall.io.table import read_whole
from tyndall.workflows.sp2.io.ini import beside, stamp
from tyndall.workflows.sp2.io.sp2b import EPOCH_S, YEARS_S

NAMES = r"\.hk(\.gz|\.zip)?$|_hk_.*\.(csv|zip)$"
_HEADINGS = {
    "timestamp": "clock_s",
    "timestamputcsec": "clock_s",
    "timesec": "local_s",
    "sampleflowlfevccm": "flow_cm3_per_min",
    "sampleflowcontrollerreadvccm": "flow_cm3_per_min",
    "dutycycle": "duty_percent",
    "chambertempc": "temperature_c",
    "sampleflowcontrollertemperaturec": "temperature_c",
    "chamberpressurembar": "pressure_hpa",
    "sampleflowcontrollerpressurepsia": "pressure_psi",
    "yagpowerv": "laser_v",
    "yagoutputmonitorv": "laser_v",
    "laserpowerswitch": "laser_switch",
    "samplepumppowerswitch": "pump_switch",
    "numofparticles": "particles",
    "thresholdcrossingevents": "particles",
    "numwrittentofile": "written",
}
_COLUMNS = [
    "flow_cm3_per_min",
    "duty_percent",
    "temperature_c",
    "pressure_hpa",
    "laser_v",
    "particles",
    "written",
    "laser_switch",
    "pump_switch",
]
_GAP_STEPS = 5

# A monitor reads a few millivolts in the dark, and some volts with the laser on. How many differs between instruments.
_DARK_V = 0.1
_LEAST_LASER_SHARE = 0.5
_STEADY_ROWS = 11
# A flow meter reads a little off zero when nothing flows. The sheath flow, which is far greater, is 1,000 cm3/min.
_FLOWS_CM3_PER_MIN = (3.0, 1000.0)
_LEAST_FLOW_SHARE = 0.1


@dataclass(frozen=True)
class Sampling:
    """How the sampled air is reckoned. The fields are the arguments of `report`, with `hk` as a list of files."""

    hk: list[Path] | None
    stp: bool
    least_laser_v: float | None


def _naming(heading: str) -> str | None:
    is_text = heading.strip().lower() == "time stamp"  # The XR's, beside its number of seconds.
    return None if is_text else _HEADINGS.get(re.sub("[^a-z]", "", heading.lower()))


def read_hk(path: str | Path, utc_offset_h: float | None = None) -> pd.DataFrame:
    """Flow, duty cycle, temperature, pressure, laser power, particle counts and switches, by UTC time.

    Old files hold only local seconds. They need their date in their name, and `utc_offset_h`.
    """
    table = read_whole(path := Path(path), _naming, words=lambda _: None, gaps="any")
    if "flow_cm3_per_min" not in table:
        raise UserError(f'{path} has no column "Sample Flow LFE (vccm)". Is it a housekeeping file?')
    if "clock_s" in table:
        clock = table["clock_s"]
    elif "local_s" in table and (day := stamp(path)) and utc_offset_h is not None:
        seconds = table["local_s"].dropna()
        seconds += 86_400 * (seconds.diff() < -43_200).cumsum()
        clock = seconds + pd.Timestamp(day.date()).timestamp() + EPOCH_S - 3600 * utc_offset_h
    else:
        raise UserError(f"{path} has no Timestamp column. Its local times need a date in its name, and a UTC offset.")
    if "pressure_psi" in table:
        table["pressure_hpa"] = 68.94757 * table["pressure_psi"]
    if (clock := clock[clock.between(*YEARS_S)]).empty:
        raise UserError(f"{path} has no row with a valid time.")
    table = table.assign(duty_percent=table.get("duty_percent", 100.0)).reindex(clock.index, columns=_COLUMNS)
    return table.set_axis(
        pd.DatetimeIndex(pd.to_datetime(clock - EPOCH_S, unit="s"), name="time").as_unit("ns").round("ms")
    )


@lru_cache(maxsize=8)
def _remembered(path: Path, utc_offset_h: float, _changed: int) -> pd.DataFrame:
    return read_hk(path, utc_offset_h)


def _laser_on(table: pd.DataFrame, least_v: float | None) -> pd.Series:
    """Rows in which the laser was switched on and shone, by default with half the highest power that it kept up.

    The switch alone is not enough: a laser also goes out when it overheats or its mirrors are fouled. A reading is of
    one instant, so the rows next to a dark one may have been dark in part, and do not count either.
    """
    volts = table["laser_v"]
    if least_v is None:
        steady_v = volts.rolling(_STEADY_ROWS, min_periods=1).median().max()
        least_v = max(_LEAST_LASER_SHARE * steady_v, _DARK_V)
    dark = (table["laser_switch"] == 0) | (table["monitored"] & ~(volts >= least_v))
    return ~(dark | dark.shift(1, fill_value=False) | dark.shift(-1, fill_value=False))


def _flowing(table: pd.DataFrame) -> pd.Series:
    """Rows with the pump on, and a flow that an SP2 can have and that is at least a tenth of the usual one."""
    flow = table["flow_cm3_per_min"]
    possible = flow.between(*_FLOWS_CM3_PER_MIN) & (table["pump_switch"] != 0)
    return possible & (flow >= _LEAST_FLOW_SHARE * flow[possible].median())


class Air:
    """Running totals over the time in which the instrument could detect particles, in seconds since 1970.

    A row tells of the time since the row before, or since a gap. It counts if the laser was on and the flow valid.

    The duty cycle is the share of one usual step whose buffers were read. When the computer stalls, rows come late
    and then in a burst, so each row's volume is for the usual step, and not for the time that passed.
    """

    def __init__(self, tables: list[pd.DataFrame], sampling: Sampling) -> None:
        tables = [each.assign(monitored=each["laser_v"].notna().any()) for each in tables]
        table = pd.concat([each.set_index(each.groupby(level=0).cumcount(), append=True) for each in tables])
        table = table[~table.index.duplicated()].droplevel(1).sort_index(kind="stable")  # Files may overlap.
        rate = table["flow_cm3_per_min"] / 60 * table["duty_percent"] / 100
        if sampling.stp:
            rate = rate * table["pressure_hpa"] / 1013.25 * 273.15 / (table["temperature_c"] + 273.15)
        valid = _laser_on(table, sampling.least_laser_v) & _flowing(table) & (rate >= 0) & np.isfinite(rate)
        rows = table[["particles", "duty_percent"]].assign(rate=rate.where(valid), valid=valid).groupby(level=0).sum()
        ends = rows.index.to_numpy("M8[ns]").view(np.int64) / 1e9
        starts = np.append(-np.inf, ends[:-1])
        usual = float(np.median((ends - starts)[1:])) if len(ends) > 1 else 1.0
        gaps = ends - starts > usual * np.maximum(_GAP_STEPS, rows["duty_percent"].to_numpy() / 50)
        starts, used = np.where(gaps, ends - usual, starts), rows["valid"].to_numpy() > 0
        self._edges = np.column_stack([starts, ends])[used].ravel()
        amounts = {"seconds": ends - starts, "cm3": usual * rows["rate"], "particles": rows["particles"]}
        self._totals = {
            name: np.append(0, np.cumsum(np.asarray(amount)[used])).repeat(2)[1:-1] for name, amount in amounts.items()
        }

    def covers(self, seconds: NDArray) -> NDArray[np.bool_]:
        return np.searchsorted(self._edges, seconds, side="right") % 2 == 1

    def between(self, name: str, starts: NDArray, ends: NDArray) -> NDArray[np.float64]:
        """The valid "seconds", the "cm3" or the "particles" of each span."""
        if not len(self._edges):
            return np.zeros(len(starts))
        return np.interp(ends, self._edges, self._totals[name]) - np.interp(starts, self._edges, self._totals[name])


def air_of(path: Path, utc_offset_h: float, sampling: Sampling) -> Air:
    """From the files given, or those beside a particle file. Those whose names are of other days are not read."""
    candidates = [(each, stamp(each)) for each in sampling.hk] if sampling.hk else beside(path, NAMES)
    day = stamp(path)
    if day:
        earlier = max((when for _, when in candidates if when and when <= day), default=day)
        candidates = [
            (each, when) for each, when in candidates if not when or earlier <= when <= day + timedelta(days=2)
        ]
    if not candidates:
        raise UserError(f"{path} has no .hk file beside it, and concentrations need the flow. Give --hk.")
    tables = [
        _remembered(each.absolute(), utc_offset_h, each.stat().st_mtime_ns if each.exists() else 0)
        for each, _ in candidates
    ]
    return Air(tables, sampling)
