"""Dates and times as instruments and spreadsheets spell them."""

import re
import warnings
from pathlib import Path
from typing import Literal

import pandas as pd

from tyndall.core.errors import UserError

DateOrder = Literal["day-first", "month-first", "year-first"]

_NUMERIC = re.compile(r"^(\d{1,4})[./:-](\d{1,2})[./:-](\d{1,4})(?:[ T,]+(.*))?$")
_PLACES = {"year-first": [0, 1, 2], "day-first": [2, 1, 0], "month-first": [2, 0, 1]}
_YEARS = (1900, 2200)


def parse_times(
    cells: pd.Series, path: Path, order: DateOrder | None = None, remedy: str = "Write dates as YYYY-MM-DD."
) -> pd.Series:
    """Times from text whose index is the line in the file. They are in UTC if the text has a zone, else naive.

    The whole column has one order of day and month. If more than one fits, `order` decides, and without it the
    error ends with `remedy`.
    """
    text = cells.fillna("").astype("str").str.strip()
    if text.str.match(r"\d{4}-\d\d-\d\d|\d{8}\b|.*[A-Za-z]{3}.*\d{4}|\d{1,2}[- ][A-Za-z]{3}").all():
        return _checked(_parsed(text), text, path)
    parts = text.str.extract(_NUMERIC)
    _checked(parts[0], text, path)
    clock = (" " + parts[3]).fillna("")
    wide = parts[[0, 2]].apply(lambda column: column.str.len() == 4).any()
    orders: list[str] = ["year-first"] if wide[0] else ["day-first", "month-first"]
    if order and not wide[0] and not (order == "year-first" and wide[2]):
        orders = [order]
    readings = []
    for name in orders:
        year, month, day = (parts[place] for place in _PLACES[name])
        year = year.where(year.str.len() > 2, year.map(lambda y: "19" if int(y) > 68 else "20") + year.str.zfill(2))
        readings.append(pd.to_datetime(year + "-" + month + "-" + day, format="%Y-%m-%d", errors="coerce"))
    fitting = [reading for reading in readings if reading.notna().all()]
    if len(fitting) > 1 and not fitting[0].equals(fitting[1]):
        line = (fitting[0] != fitting[1]).idxmax()
        raise UserError(f'{path}, line {line}: "{text[line]}" could have the day or the month first. {remedy}')
    days = _checked(fitting[0] if fitting else max(readings, key=pd.Series.count), text, path)
    return _checked(_parsed(days.dt.strftime("%Y-%m-%d") + clock), text, path)


def _parsed(text: pd.Series) -> pd.Series:
    zoned = bool(text.str.contains(r":\d\d(?:\.\d+)? ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$").any())
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
        if times.isna().any():
            times = pd.to_datetime(text, format="mixed", errors="coerce", utc=True)
    times = times.where(times.dt.year.between(*_YEARS)).dt.as_unit("ns")
    return times if zoned else times.dt.tz_localize(None)


def _checked(values: pd.Series, text: pd.Series, path: Path) -> pd.Series:
    if values.isna().any():
        line = values.isna().idxmax()
        raise UserError(f'{path}, line {line}: "{text[line][:60]}" is not a date, in the order of the other rows.')
    return values
