"""Which columns of a table tell the time of a scan, and in which zone."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError, suggestion
from tyndall.io.dates import DateOrder, parse_times
from tyndall.io.table import Header
from tyndall.workflows.npf.science.days import SECONDS_PER_DAY
from tyndall.workflows.npf.science.scans import Scans, Times
from tyndall.workflows.npf.science.settings import DATE_REMEDY, ReadSettings

MATLAB_DAY_OF_1970 = 719_529

_REMEDY = "Name the column with --time-column (in a job, database.time_column)."
_LARGEST_PARTS = {"year": 2200, "month": 12, "day": 31, "hour": 24, "minute": 60, "second": 61}
_SHORT_PARTS = {"yyyy": "year", "yr": "year", "mon": "month", "dd": "day", "hh": "hour", "hr": "hour"}
_SHORT_PARTS |= {"min": "minute", "sec": "second", "ss": "second"}

_TIME_WORD = re.compile(r"date|time|datum|zeit|fecha|d&t|^(utc|gmt|start|t)$", re.IGNORECASE)
_LOCAL = re.compile(r"local|(?<![a-z])ls?t(?![a-z])", re.IGNORECASE)
_END = re.compile(r"end|stop|finish", re.IGNORECASE)
_DURATION = re.compile(r"duration|elapsed|length|interval|scan.?time", re.IGNORECASE)
_START = re.compile(r"start|begin", re.IGNORECASE)
_DATE = re.compile(
    r"([a-z]{3,9},? )?(\d{1,4}([-/.:])\d\d?\3\d{4}|\d{1,4}([-/.])\d\d?\4\d\d?|\d\d?\.?[- ][a-z]{3,9}[- ,]+\d\d+"
    r"|[a-z]{3,9} \d\d?,? (\d\d:\S+ (utc )?)?\d{4}|\d{8}t\d+|\d{4}-[a-z]{3}-\d\d?)(?![\d.])",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|[+-][\d:]+)?", re.IGNORECASE)
_DATE_AS_NUMBER = re.compile(r"\d{5,}([.,]\d*)?|\d[.,]\d+e\+?0*[59]", re.IGNORECASE)
_MATLAB_DAY = re.compile(r"7\d{5}([.,]\d*)?|7[.,]\d+e\+?0*5", re.IGNORECASE)
_MIDNIGHT = r"[ T]00:00(?::00)?$"
_HAS_TIME_OF_DAY = re.compile(r"[ T_]\d\d?:\d\d|\d{8}T?\d|\d{5}[.,]\d*[1-9]")
_COMPACT = r"^(\d{8})(\d{4}|\d{6})$"

_OFFSET = r"(?P<sign>[+-]) ?(?P<hours>\d\d?)(?::?(?P<minutes>\d\d)|(?P<fraction>\.\d+))?(?!\d)"
_UTC = r"(?:(?<![a-z])|(?<=time)|(?<=date))(?:utc/gmt|utc|gmt)(?:(?![a-z])|(?=time|date))"
_NAMED_ZONE = re.compile(rf"{_UTC}(?: ?{_OFFSET})?", re.IGNORECASE)
_BARE_ZONE = re.compile(rf"(?:time.?zone|utc.?offset)\W*?{_OFFSET}", re.IGNORECASE)
_ZONE_OF_CELL = re.compile(rf":\d\d(?:\.\d+)? ?{_OFFSET}$")
_ABOUT_THE_ZONE = re.compile(r"^.{0,80}(time|utc.?offset).*", re.IGNORECASE | re.MULTILINE)
_ABOUT_THE_FILE = re.compile(r"creat|generat|download|export|modif|process", re.IGNORECASE)


@dataclass(frozen=True)
class Clock:
    """How a table tells the time.

    Attributes:
        columns: by its place, the role of each column: "date" (perhaps with the time of day), "time" of day, or
            a part such as "year".
        heading: of the date.
        zone_h: hours ahead of UTC, if the file states a zone.
        order: of day and month.
    """

    columns: dict[int, str]
    heading: str
    zone_h: float | None
    order: DateOrder | None

    def times(self, table: pd.DataFrame, path: Path) -> Times:
        """The times of rows whose columns are named by their roles. They are in UTC if the zone is known."""
        if "date" not in table:
            time = _from_parts(table, path)
        elif "time" in table:
            time = self._parsed(with_time_of_day(table["date"], table["time"]), path)
        else:
            time = self._parsed(table["date"], path)
            if "hour" in table:
                has_own_time_of_day = time != time.dt.normalize()
                time = time.where(has_own_time_of_day, time + _time_of_day_from_parts(table, path))
        if time.dt.tz is None and self.zone_h:
            time -= pd.Timedelta(hours=self.zone_h)
        return time.dt.tz_localize(None).to_numpy()

    def zoned(self, scans: Scans) -> Scans:
        """The scans, marked with the zone that the file states."""
        return replace(scans, utc=self.zone_h is not None, zone_h=self.zone_h or 0.0)

    def _parsed(self, text: pd.Series, path: Path) -> pd.Series:
        if _MATLAB_DAY.fullmatch(str(text.iloc[0]).strip()):
            return _from_seconds((_numbers(text) - MATLAB_DAY_OF_1970) * SECONDS_PER_DAY, path)
        if _is_unix_time(self.heading):
            return _from_seconds(_numbers(text), path)
        text = text.fillna("")
        distinct = text.drop_duplicates()  # A long table repeats each time for every size.
        plain = distinct.str.strip().str.replace(_COMPACT, r"\1T\2", regex=True)
        parsed = parse_times(plain, path, self.order, DATE_REMEDY)
        if parsed.dt.tz is not None and self.zone_h is None:
            raise UserError(f"{path}: some of its times have a zone, and some have none.")
        return parsed.iloc[pd.Index(distinct).get_indexer(text)].set_axis(text.index)


def is_date(cell: str) -> bool:
    """Whether a cell starts with a date that is spelt out."""
    return _DATE.match(cell) is not None


def is_time_heading(heading: str) -> bool:
    """Whether a heading speaks of the time, or of a part of it."""
    return bool(_TIME_WORD.search(heading) or _part(heading))


def is_time_of_day(cell: str) -> bool:
    """Whether a cell is a time with no date."""
    return _CLOCK.fullmatch(cell) is not None


def with_time_of_day(dates: pd.Series, times: pd.Series) -> pd.Series:
    """Two columns as one. A spreadsheet's dates come with a midnight of their own."""
    return dates.str.strip().str.replace(_MIDNIGHT, "", regex=True).str.cat(times.str.strip(), sep=" ")


def find_clock(header: Header, first_row: list[str], settings: ReadSettings, path: Path) -> Clock:
    """The columns of the time, by their headings and by what the first row has under them."""
    headings = header.cells
    dates = [place for place, cell in enumerate(first_row) if _holds_date(headings[place], cell)]
    times = [place for place, cell in enumerate(first_row) if is_time_of_day(cell)]
    times = [place for place in times if not _DURATION.search(headings[place])]
    parts = _part_columns(headings)
    if settings.time_column:
        named = _named_column(headings, settings.time_column, path)
        if named in times:
            times = [named]
        else:
            dates = [named]

    if dates:
        date = _preferred(dates, headings, path)
        columns = {date: "date"} | _beside_date(first_row[date], headings[date], times, header, path)
    elif {"year", "month", "day"} <= set(parts.values()):
        date = min(parts)
        columns = dict(parts)
        if times and "hour" not in parts.values():
            columns[_preferred(times, headings, path)] = "time"
    else:
        raise UserError(f"{path}, line {header.first_row}: no column holds a date. {_REMEDY}")

    order = settings.date_order
    if "d&t31/12" in headings[date]:  # Grimm's software shows its order by an example.
        order = "day-first"
    return Clock(columns, headings[date], _stated_zone_h(header, first_row, columns), order)


def _beside_date(cell: str, heading: str, times: list[int], header: Header, path: Path) -> dict[int, str]:
    """The columns that give the time of day, if that of the date does not. `times` are those that could."""
    is_midnight = bool(re.search(_MIDNIGHT, cell))
    if is_midnight and "time" in heading.lower():
        return {}
    if not is_midnight and _HAS_TIME_OF_DAY.search(cell):
        return {}
    if times:
        return {_preferred(times, header.cells, path): "time"}
    parts = _part_columns(header.cells)
    return {place: part for place, part in parts.items() if part in ("hour", "minute", "second")}


def _holds_date(heading: str, cell: str) -> bool:
    return is_date(cell) or bool(_TIME_WORD.search(heading) and _DATE_AS_NUMBER.fullmatch(cell))


def _is_unix_time(heading: str) -> bool:
    return bool(re.search(r"unix|posix|epoch|since 1970", heading, re.IGNORECASE))


def _part(heading: str) -> str | None:
    word = re.split(r"[ _(\[]", heading.lower().lstrip("#% "))[0]
    word = _SHORT_PARTS.get(word, word)
    return word if word in _LARGEST_PARTS else None


def _part_columns(headings: list[str]) -> dict[int, str]:
    columns: dict[int, str] = {}
    for place, heading in enumerate(headings):
        part = _part(heading)
        if heading.lower() == "mm":
            part = "minute" if "hour" in columns.values() else "month"
        if part and part not in columns.values():
            columns[place] = part
    return columns


def _named_column(headings: list[str], name: str, path: Path) -> int:
    folded = [heading.casefold() for heading in headings]
    if name.casefold() not in folded:
        raise UserError(f'{path} has no column "{name}". {suggestion(name, headings[:20])}')
    return folded.index(name.casefold())


def _preferred(places: list[int], headings: list[str], path: Path) -> int:
    """Of several times of a scan, its start goes before its end, and local time before any other."""
    places = [place for place in places if not _END.search(headings[place])] or places
    for wanted in (_TIME_WORD, _LOCAL, _START):
        places = [place for place in places if wanted.search(headings[place])] or places
    if len(places) > 1:
        listed = ", ".join(f'"{headings[place][:40]}"' for place in places[:5])
        raise UserError(f"{path} has several columns of times: {listed}. {_REMEDY}")
    return places[0]


def _stated_zone_h(header: Header, first_row: list[str], columns: dict[int, str]) -> float | None:
    """From the first time itself, or else its heading, its unit, or a line above that speaks of times."""
    for place in columns:
        cell = first_row[place]
        zone = _NAMED_ZONE.search(cell) or _ZONE_OF_CELL.search(cell)
        if zone:
            return _hours(zone)
        if cell.endswith("Z") or _is_unix_time(header.cells[place]):
            return 0.0
    texts = [header.cells[place] for place in columns]
    texts += [header.units[place] for place in columns if place < len(header.units)]
    if not any(map(_LOCAL.search, texts)):
        lines = [line[0] for line in _ABOUT_THE_ZONE.finditer(header.above)]
        texts += [line for line in lines if not _is_about_other_times(line)]
    for text in texts:
        zone = _BARE_ZONE.search(text) or _NAMED_ZONE.search(text)
        if zone:
            return _hours(zone)
    return None


def _is_about_other_times(line: str) -> bool:
    """Whether a line above the table only says when the file was made, or that its times are local and not UTC."""
    zone = _NAMED_ZONE.search(line)
    if zone and not zone["sign"] and _LOCAL.search(line):
        return True
    return bool(_ABOUT_THE_FILE.search(line) and re.search(r"\d{4}", line))


def _hours(zone: re.Match[str]) -> float:
    hours = int(zone["hours"] or 0) + int(zone["minutes"] or 0) / 60 + float(zone["fraction"] or 0)
    return -hours if zone["sign"] == "-" else hours


def _numbers(text: pd.Series) -> pd.Series:
    return pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)


def _from_seconds(since_1970: pd.Series, path: Path) -> pd.Series:
    is_plausible = since_1970.between(0, 2**32)
    if not is_plausible.all():
        raise UserError(f"{path}, line {is_plausible.idxmin()}: the time is not what its heading says.")
    return pd.to_datetime(since_1970.round(), unit="s")


def _checked_parts(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    parts = table.filter(list(_LARGEST_PARTS)).apply(_numbers).reindex(columns=list(_LARGEST_PARTS), fill_value=0)
    in_range = ((parts >= 0) & (parts <= list(_LARGEST_PARTS.values()))).all(axis=1)
    if not in_range.all():
        raise UserError(f"{path}, line {in_range.idxmin()}: the year, month, day and time are not a date.")
    return parts


def _time_of_day_from_parts(table: pd.DataFrame, path: Path) -> pd.Series:
    parts = _checked_parts(table, path)
    return pd.to_timedelta(3600 * parts["hour"] + 60 * parts["minute"] + parts["second"], unit="s")


def _from_parts(table: pd.DataFrame, path: Path) -> pd.Series:
    parts = _checked_parts(table, path)
    time = pd.to_datetime(parts[parts["year"] > 1900], errors="coerce").reindex(table.index)
    if time.isna().any():
        raise UserError(f"{path}, line {time.isna().idxmax()}: the year, month, day and time are not a date.")
    if "time" in table:
        return parse_times(with_time_of_day(time.dt.strftime("%Y-%m-%d"), table["time"]), path)
    return time


def after(start: np.datetime64, seconds: pd.Series, path: Path) -> Times:
    """The times of an instrument that counts seconds from the start of its run."""
    is_plausible = seconds.between(-SECONDS_PER_DAY, 10**9)
    if not is_plausible.all():
        raise UserError(f"{path}, line {is_plausible.idxmin()}: the elapsed time is not a number of seconds.")
    starts_again = seconds.diff() < 0
    if starts_again.any():
        raise UserError(f"{path}, line {starts_again.idxmax()}: another run starts here. Give each run its own file.")
    return start + np.round(1000 * seconds.to_numpy(float)).astype("m8[ms]")
