"""All that can be said of each day before it is classified: its measurements, its picture and its plot."""

import warnings
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from tyndall.core.errors import ResultWarning, UserError
from tyndall.workflows.npf.science import events, pictures
from tyndall.workflows.npf.science.days import cut
from tyndall.workflows.npf.science.scans import SINKS, ReadSettings

EVENT_COLUMNS = {
    "start_h": "local hour",
    "end_h": "local hour",
    "growth_rate_nm_per_h": "nm h-1",
    "growth_rate_error_nm_per_h": "nm h-1",
    "growth_from_nm": "nm",
    "growth_to_nm": "nm",
    "growth_points": "1",
    "formation_rate_per_cm3_s": "cm-3 s-1",
    "formation_at_nm": "nm",
}
DAY_COLUMNS = {"coverage": "1", **dict.fromkeys(SINKS, "s-1"), "largest_nm": "nm", "nanoparticle_rise_per_cm3": "cm-3"}
WORDS = ("bad_reason", "growth_method", "growth_declined", "ranking_range")
LEVELS_PER_DECADE, LOWEST_DECADE = 20, -4
"""A `plot` holds log10 dN/dlogDp in a byte, with 0 for a gap."""

_SHORT_NM = 400.0


class DaySettings(ReadSettings, events.EventSettings):
    """The options of `classify`."""


def describe(settings: DaySettings, rows: Mapping[str, NDArray]) -> xr.Dataset | None:
    """The days of some `gridded` scans. Events are measured on every day that is not bad."""
    if not (days := list(cut(rows, settings.keep_flagged))):
        return None
    found = [
        {"coverage": day.coverage, "bad_reason": day.bad, "largest_nm": day.largest_nm, **day.sinks} for day in days
    ]
    for day, values in zip(days, found, strict=True):
        if not day.bad:
            values |= events.measure(day, settings, settings.air) | events.nanoparticle_rise(
                day, settings.ranking_range_nm
            )
    table = pd.DataFrame(found).reindex(columns=[*DAY_COLUMNS, *EVENT_COLUMNS, *WORDS])
    table.loc[table[SINKS[0]].isna(), "formation_rate_per_cm3_s"] = np.nan  # The values' unit is unknown.
    levels = (np.log10(np.array([day.dndlogdp for day in days]) + 1e-30) - LOWEST_DECADE) * LEVELS_PER_DECADE
    return xr.Dataset(
        {
            **{name: ("date", table[name].to_numpy(float)) for name in DAY_COLUMNS | EVENT_COLUMNS},
            **{name: ("date", table[name].to_numpy(object, na_value="")) for name in WORDS},
            "picture": (("date", "hour", "size"), np.array([pictures.picture(day) for day in days])),
            "plot": (("date", "slot", "bin"), np.nan_to_num(levels.clip(1, 255)).astype(np.uint8)),
        },
        {"date": np.array([day.date for day in days], "M8[ns]")},
    )


def joined(parts: Iterable[xr.Dataset | None]) -> xr.Dataset:
    if not (kept := [part for part in parts if part is not None]):
        raise UserError("The files hold no scans.")
    days = xr.concat(kept, "date")
    usable = days["bad_reason"] == ""
    if unscaled := int((usable & days[SINKS[0]].isnull()).sum()):
        message = (
            f"{unscaled:,} days have no sinks or formation rate, because their file does not say that its values are "
            "dN/dlogDp. Give --values dndlogdp or --values per-channel (in a job, database.values)."
        )
        warnings.warn(message, ResultWarning, stacklevel=2)
    if short := int((usable & days[SINKS[0]].notnull() & (days["largest_nm"] < _SHORT_NM)).sum()):
        message = f"On {short:,} days the sizes end below {_SHORT_NM:.0f} nm, so the sinks are too low: see largest_nm."
        warnings.warn(message, ResultWarning, stacklevel=2)
    return days
