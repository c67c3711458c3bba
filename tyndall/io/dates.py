"""Dates and times as instruments and spreadsheets spell them. A column has one format, which must fit every row."""

import re
import warnings
from pathlib import Path
from typing import Literal

import pandas as pd

from tyndall.core.errors import UserError

DateOrder = Literal["day-first", "month-first", "year-first"]

_CERTAIN_FORMATS = ["%Y-%m-%d", "%Y%m%d", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%d-%b-%y", "%b-%d-%y"]
_FORMATS_BY_ORDER = {
    "day-first": ["%d-%m-%Y", "%d-%m-%y"],
    "month-first": ["%m-%d-%Y", "%m-%d-%y"],
    "year-first": ["%y-%m-%d"],
}
_ISO = r"\d{4}-\d\d-\d\d(?!\d)|\d{8}(?:T|$)"
_WEEKDAY = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? *"
_YEAR_LAST = r"^(\w+ +\d\d?) (\d\d:\d\d:\d\d(?: UTC)?) (\d{4})$"  # As C's ctime writes it.
_DATE_AND_CLOCK = re.compile(
    r"^(?P<date>\d{8}|(?:\d{1,4}|[A-Za-z]{3,9})(?:st|nd|rd|th)?[./:, -]+(?:\d\d?|[A-Za-z]{3,9})(?:st|nd|rd|th)?"
    r"[./:, -]+\d{1,4})(?:[ T,_]+(?P<clock>.*))?$"
)
_ZONE = r":\d\d(?:\.\d+)?(?: ?[AP]M)? ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
_NAMED_OFFSET = re.compile(r" ?\(?(?:UTC|GMT) ?(?P<sign>[+-]) ?(?P<hours>\d\d?):?(?P<minutes>\d\d)?\)?$")
_EXCEL_SERIAL = r"\d{5}(?:[.,]\d*)?"
_EXCEL_DAY_0 = "1899-12-30"
_YEARS = (1900, 2200)


def parse_times(
    cells: pd.Series, path: Path, order: DateOrder | None = None, remedy: str = "Write dates as YYYY-MM-DD."
) -> pd.Series:
    """Times from text whose index is the line in the file. They are in UTC if the text has a zone, else naive.

    Args:
        cells: ISO times, dates in any usual spelling with or without a time of day, or Excel's serial numbers.
        path: the file, for messages.
        order: which of day and month comes first, for a column that both would fit.
        remedy: what the error says to do about such a column, if no `order` is given.
    """
    text = cells.fillna("").astype("str").str.strip()
    if text.str.contains("UTC|GMT").any():
        text = text.str.replace(_NAMED_OFFSET, _as_iso_offset, regex=True)
    if text.str.fullmatch(_EXCEL_SERIAL).all():
        days = pd.to_timedelta(text.str.replace(",", ".").astype(float), unit="D")
        return (pd.Timestamp(_EXCEL_DAY_0) + days.dt.round("s")).dt.as_unit("ns")
    if text.str.match(_ISO).all():
        return _checked(_from_iso(text, path), text, path)

    plain = text.str.replace(_WEEKDAY, "", regex=True).str.replace(_YEAR_LAST, r"\1 \3 \2", regex=True)
    parts = plain.str.extract(_DATE_AND_CLOCK)
    _checked(parts["date"], text, path)
    days = _days(_with_hyphens(parts["date"]), text, path, order, remedy)
    clock = (" " + parts["clock"]).fillna("")
    return _checked(_from_iso(days.dt.strftime("%Y-%m-%d") + clock, path), text, path)


def _as_iso_offset(zone: re.Match[str]) -> str:
    """UTC+8 becomes +08:00. pandas would give the former the opposite sign, as POSIX does."""
    return f"{zone['sign']}{zone['hours']:0>2}:{zone['minutes'] or '00'}"


def _with_hyphens(dates: pd.Series) -> pd.Series:
    """March 14th, 2021 becomes Mar-14-2021."""
    dates = dates.str.replace(r"(\d)(?:st|nd|rd|th)", r"\1", regex=True)
    dates = dates.str.replace(r"([A-Za-z]{3})[A-Za-z]+", r"\1", regex=True)
    return dates.str.replace(r"[./:, -]+", "-", regex=True)


def _days(dates: pd.Series, text: pd.Series, path: Path, order: DateOrder | None, remedy: str) -> pd.Series:
    """The dates in the one order that fits them all. `text` is what the file has, for messages."""
    certain = _in_formats(dates, _CERTAIN_FORMATS)
    if certain.notna().all():
        return certain
    orders = ["day-first", "month-first"]
    ends_in_a_year = dates.str.contains(r"-\d{4}$").any()
    if order and not (order == "year-first" and ends_in_a_year):
        orders = [order]
    readings = [certain.fillna(_in_formats(dates, _FORMATS_BY_ORDER[name])) for name in orders]
    fitting = [reading for reading in readings if reading.notna().all()]
    if not fitting:
        return _checked(max(readings, key=pd.Series.count), text, path)
    differ = fitting[0] != fitting[-1]
    if differ.any():
        line = differ.idxmax()
        raise UserError(f'{path}, line {line}: "{text[line]}" could have the day or the month first. {remedy}')
    return fitting[0]


def _in_formats(dates: pd.Series, formats: list[str]) -> pd.Series:
    """Formats that no date can fit twice, so each date takes the one that does."""
    days = pd.Series(pd.NaT, dates.index, dtype="datetime64[us]")
    for spelling in formats:
        days = days.fillna(pd.to_datetime(dates, format=spelling, errors="coerce"))
        if days.notna().all():
            break
    return days


def _from_iso(text: pd.Series, path: Path) -> pd.Series:
    """The date is in ISO's order. The time of day may also be spelt otherwise, as with AM and PM."""
    is_day_end = text.str.contains(r"[ T]24:00(?::00)?$")
    text = text.where(~is_day_end, text.str.replace("24:00", "00:00"))
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        if times.isna().any():
            times = pd.to_datetime(text, format="mixed", yearfirst=True, errors="coerce", utc=True)
    times = times.where(times.dt.year.between(*_YEARS)).dt.as_unit("ns")
    times += pd.to_timedelta(is_day_end.astype(int), unit="D")
    has_zone = text.str.contains(_ZONE)
    if not has_zone.any():
        return times.dt.tz_localize(None)
    lacks_zone = ~has_zone & times.notna()
    if lacks_zone.any():
        raise UserError(f"{path}, line {lacks_zone.idxmax()}: some of its times have a zone, and some have none.")
    return times


def _checked(values: pd.Series, text: pd.Series, path: Path) -> pd.Series:
    if values.isna().any():
        line = values.isna().idxmax()
        raise UserError(f'{path}, line {line}: "{text[line][:60]}" is not a date, in the order of the other rows.')
    return values
