"""Times in the zone that a file's metadata state."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from tyndall.workflows.npf.science.scans import Scans

_OFFSET = re.compile(
    r"(^|(?<![a-z])(UTC|GMT)\s*(?=[+-]))(?P<sign>[+-]?)\s*(?P<hours>1[0-4]|0?\d)(:?(?P<minutes>[0-5]\d))?(?![\d.])",
    re.IGNORECASE,
)
_UTC = re.compile(r"^Z$|(?<![a-z])(UTC|GMT|universal time)(?![a-z])(?!\s*[+-]\s*\d)", re.IGNORECASE)
_DECIMAL_HOURS = re.compile(r"(UTC|GMT)?\s*(?P<hours>[+-]?(1[0-4]|\d)\.\d+)\s*h?", re.IGNORECASE)
_ANY_DAY = datetime(2020, 1, 1)


def zone_in(text: str) -> tzinfo | None:
    """The zone of "utc", "+08:00", "local time (UTC-6)" or "Europe/Helsinki", or None if none is named."""
    text = text.strip()
    if "/" in text and text in available_timezones():
        return ZoneInfo(text)
    decimal = _DECIMAL_HOURS.fullmatch(text)
    if decimal:
        return timezone(timedelta(hours=float(decimal["hours"])))
    offset = _OFFSET.search(text)
    if offset:
        size = timedelta(hours=int(offset["hours"]), minutes=int(offset["minutes"] or 0))
        return timezone(-size if offset["sign"] == "-" else size)
    if _UTC.search(text) and "local" not in text.lower():
        return UTC
    return None


def in_zone(scans: Scans, zone: tzinfo | None) -> Scans:
    """Scans that were timed in that zone, in UTC and marked with its standard time, which has no summer hour."""
    if zone is None:
        return scans
    is_summer_time = np.zeros(len(scans.time), bool)
    zoned = pd.DatetimeIndex(scans.time).tz_localize(zone, ambiguous=is_summer_time, nonexistent="shift_forward")
    standard_offset = (zone.utcoffset(_ANY_DAY) or timedelta()) - (zone.dst(_ANY_DAY) or timedelta())
    return replace(scans, time=zoned.tz_convert(None).to_numpy(), utc=True, zone_h=standard_offset / timedelta(hours=1))
