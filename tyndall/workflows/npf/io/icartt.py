"""ICARTT files of format 1001 (ICARTT File Format Standards V2.0, NASA ESDS-RFC-029).

A row has the seconds from midnight UTC, and then the variables. Each is described as "name, unit, standard name, long
name". A size distribution is a series of variables whose names differ only in their numbers.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from tyndall.core.errors import UserError, suggestion
from tyndall.kernels.arrays import Array, Mask
from tyndall.workflows.npf.io import metadata, nasa_ames, stated_zones
from tyndall.workflows.npf.io.icartt_sizes import NUMBER_IN_A_NAME, sizes_of
from tyndall.workflows.npf.science.scans import Scans, scans_of
from tyndall.workflows.npf.science.settings import ReadSettings

_FIRST_LINE = re.compile(r"\s*\d{1,6}(?P<separator>\s*,\s*|[\s;]+)(1001|2110|2310)([\s,;]+V\d\w*)?[\s,;]*")
_LEAST_CHANNELS = 3
_ALIKE = 0.85  # Of the letters of two names.
_NUMBERS = re.compile(rf"{NUMBER_IN_A_NAME}(_\d+)*")
_NOT_A_CHANNEL = re.compile(
    r"[>≥]|(?<![a-z])(c?n?gt|ccn|integ\w*|cumulative|(greater|larger)[\s_]than|above|stdev|uncertainty|error)(?![a-z])",
    re.IGNORECASE,
)
_SECONDS = re.compile(r"(?<![a-z])(s|secs?|seconds?)(?![a-z])", re.IGNORECASE)
_OTHER_TIME_UNIT = re.compile(r"(?<![a-z])(days?|doy|hours?|hr?s?|minutes?|mins?)(?![a-z])", re.IGNORECASE)
_MIDDLE_TIME = re.compile(r"(time|utc)_?mid\w*|mid(point)?_?(time|utc)\w*", re.IGNORECASE)
_END_TIME = re.compile(r"(time|utc)_?(stop|end)\w*|(stop|end)_?(time|utc)\w*", re.IGNORECASE)
_LONGITUDE_NAME = re.compile(r"(gps_?)?lon(g|gitude)?(_deg)?", re.IGNORECASE)
_LONGITUDES = (
    re.compile(
        r"(?<![\d°] )(?<![\d.°-])(?P<degrees>\d+\.\d+)\s*(°|deg\w*)?\s*(?P<side>[EW])(ast|est)?\b", re.IGNORECASE
    ),
    re.compile(r"\blon(g|gitude)?\b[\s.:=]*(?P<degrees>[+-]?\d+\.\d+)(?P<side>)", re.IGNORECASE),
)
_ZERO_IS_GOOD = re.compile(r"(?<![\d.])0[\s_]*(=|:|-|is|for)?[\s_]*(good|valid|ok|normal)", re.IGNORECASE)
_AMBIENT = re.compile(r"_AMB\b|\bat ambient (temperature|conditions|pressure)")

# The standard's marks for a value under and over the limits of detection, and for a missing one.
_BELOW_DETECTION = [-8888, -88888, -888888, -8888888]
_NOT_MEASURED = [-7777, -77777, -777777, -7777777, -9999, -99999, -999999, -9999999]


@dataclass(frozen=True)
class _Variable:
    index: int
    name: str
    unit: str
    description: str

    def quantity(self, comments: str = "") -> metadata.Quantity:
        return metadata.quantity_of(self.unit, f"{self.name}\n{self.description}", comments)


def is_icartt(head: str) -> bool:
    """Whether a file that starts with this text is ICARTT: NASA-Ames with commas, or with the standard's keywords."""
    first_line = _FIRST_LINE.fullmatch(head.partition("\n")[0])
    if first_line is None or "EBAS_1" in head:
        return False
    return "PI_CONTACT_INFO" in head or ("," in first_line["separator"] and "numflag" not in head)


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    """The scans. A value under the limit of detection is 0, and one over it is missing."""
    header = nasa_ames.read_header(path)
    variables = [_variable(index, line) for index, line in enumerate(header.descriptions)]
    comments = "\n".join([header.title, *header.comments])
    series = _distribution(variables, settings, path)
    quantity = _quantity(series, comments, settings, path)
    names = [variable.name for variable in series]
    sizes = sizes_of(names, [variable.description for variable in series], comments, settings, path)
    reference = _reference(series[0], comments)
    longitude = _stated_longitude(header)

    for rows in nasa_ames.read_rows(path, header):
        values = _values(rows, header)
        seconds, zone = _seconds(rows.time, values, header, variables, settings, path)
        time = nasa_ames.times_after(header.reference_date, seconds, rows, path)
        if np.isnan(longitude):
            longitude = _measured_longitude(values, variables)

        of_series = values[:, [variable.index for variable in series]]
        scans = scans_of(path, time, sizes.diameter_nm, of_series, _flagged(values, variables))
        scans = metadata.as_dndlogdp(metadata.with_bounds(scans, sizes.bounds_nm), quantity, settings, path)
        scans = stated_zones.in_zone(scans, zone)
        yield replace(metadata.with_reference(scans, reference), longitude=longitude)


def _variable(index: int, line: str) -> _Variable:
    name, _, rest = line.partition(",")
    unit, _, description = rest.partition(",")
    return _Variable(index, name.strip(), unit.strip(), description.strip())


def _distribution(variables: list[_Variable], settings: ReadSettings, path: Path) -> list[_Variable]:
    """The one series of number concentrations, among those whose names start as `settings.variable` says."""
    start = (settings.variable or "").casefold()
    by_pattern = defaultdict(list)
    for variable in variables:
        quantity = variable.quantity()
        is_concentration = quantity.is_number and (quantity.cm3 is not None or quantity.kind is not None)
        is_channel = is_concentration and not _NOT_A_CHANNEL.search(f"{variable.name} {variable.description}")
        pattern = _NUMBERS.sub("#", variable.name)
        if is_channel and (variable.name.casefold().startswith(start) or pattern.casefold() == start):
            by_pattern[pattern].append(variable)
    found = {pattern: series for pattern, series in by_pattern.items() if len(series) >= _LEAST_CHANNELS}
    if start in map(str.casefold, found):
        found = {pattern: series for pattern, series in found.items() if pattern.casefold() == start}

    if not found:
        named = f' whose names start with "{settings.variable}"' if start else ""
        listed = ", ".join(variable.name for variable in variables[:8])
        raise UserError(f"{path} has no series of number concentrations by size{named}. It has {listed[:200]}.")
    if len(found) > 1:
        raise UserError(f"{path} has several distributions: {', '.join(found)[:200]}. {metadata.VARIABLE_REMEDY}")
    [series] = found.values()
    _check_whole(series, variables, path)
    return series


def _check_whole(series: list[_Variable], variables: list[_Variable], path: Path) -> None:
    """A channel whose name is mistyped must not be left out in silence."""
    patterns = [_NUMBERS.sub("#", variable.name) for variable in variables]
    wording = _NUMBERS.sub("#", series[0].description)
    members = {variable.index for variable in series}
    first = series[0].index
    last = series[-1].index
    for variable in variables[max(first - 1, 0) : last + 2]:
        pattern = patterns[variable.index]
        is_of_another_series = pattern != patterns[first] and patterns.count(pattern) >= _LEAST_CHANNELS
        if variable.index in members or is_of_another_series:
            continue
        is_worded_alike = "#" in wording and _NUMBERS.sub("#", variable.description) == wording
        is_named_alike = SequenceMatcher(None, pattern, patterns[first]).ratio() > _ALIKE
        if first < variable.index < last or is_worded_alike or (is_named_alike and variable.unit == series[0].unit):
            raise UserError(
                f'{path}: "{variable.name[:60]}" may be a size channel, but its name or unit is not like that of '
                f'"{series[0].name[:60]}". Correct it.'
            )


def _quantity(series: list[_Variable], comments: str, settings: ReadSettings, path: Path) -> metadata.Quantity:
    if len({variable.quantity() for variable in series}) > 1:
        raise UserError(f"{path}: the channels from {series[0].name} on are not all in one unit.")
    quantity = series[0].quantity(comments)
    if not quantity.is_settled and settings.values is None:
        raise UserError(
            f'{path} does not say whether {series[0].name}, in "{series[0].unit[:40]}", is dN/dlogDp or the number in '
            f"its channel, and per which volume. {metadata.VALUES_REMEDY}"
        )
    return quantity


def _reference(channel: _Variable, comments: str) -> metadata.Reference:
    """NASA's standard names end in _STP or _AMB. What a variable says of itself wins over the comments."""
    own_text = f"{channel.name}, {channel.unit}, {channel.description}"
    is_standard = metadata.says_standard(own_text)
    if not is_standard and not _AMBIENT.search(channel.description):
        is_standard = metadata.says_standard(comments)
    if is_standard:
        return metadata.standard_conditions(f"{own_text}\n{comments}")
    return metadata.AMBIENT


def _keyword(header: nasa_ames.Header, keyword: str) -> str:
    """The rest of the comment line that starts with one of the standard's keywords."""
    for line in header.comments:
        key, _, text = line.partition(":")
        if key.strip().upper() == keyword:
            return text
    return ""


def _values(rows: nasa_ames.Rows, header: nasa_ames.Header) -> Array:
    """The marks of gaps and of detection limits are as stored, before the scale factors."""

    def marks(keyword: str) -> list[float]:
        return [float(mark) for mark in re.findall(r"-\d+\.?\d*", _keyword(header, keyword))]

    values = nasa_ames.scaled(rows, header)
    is_below_detection = np.isin(rows.stored, [*_BELOW_DETECTION, *marks("LLOD_FLAG")])
    values[is_below_detection & ~np.isnan(values)] = 0
    values[np.isin(rows.stored, [*_NOT_MEASURED, *marks("ULOD_FLAG")])] = np.nan
    return values


def _seconds(
    start: Array,
    values: Array,
    header: nasa_ames.Header,
    variables: list[_Variable],
    settings: ReadSettings,
    path: Path,
) -> tuple[Array, tzinfo | None]:
    """The middle of each scan from the reference date, and its zone: UTC, unless the time's description has another."""
    clock = _variable(-1, header.time_description)
    seconds = start
    if settings.time_column is not None and settings.time_column != clock.name:
        by_name = {variable.name: variable for variable in variables}
        if settings.time_column not in by_name:
            advice = suggestion(settings.time_column, [clock.name, *by_name][:10])
            raise UserError(f'{path} has no variable "{settings.time_column}". {advice}')
        clock = by_name[settings.time_column]
        seconds = values[:, clock.index]
    elif settings.time_column is None:
        seconds = _middle_seconds(start, values, variables)

    if _OTHER_TIME_UNIT.search(clock.unit) and not _SECONDS.search(clock.unit):
        raise UserError(f'{path}: {clock.name} is in "{clock.unit[:40]}", but ICARTT counts time in seconds.')
    text = f"{clock.name} {clock.unit} {clock.description}".replace("_", " ")
    zone = stated_zones.zone_in(text)
    if zone is None and not re.search(r"\b(local|ls?t)\b", text, re.IGNORECASE):
        zone = UTC
    return seconds, zone


def _middle_seconds(start: Array, values: Array, variables: list[_Variable]) -> Array:
    middle = start
    for variable in variables:
        if _END_TIME.fullmatch(variable.name):
            middle = start / 2 + values[:, variable.index] / 2
    for variable in variables:
        if _MIDDLE_TIME.fullmatch(variable.name):
            middle = values[:, variable.index]
    return np.where(np.isnan(middle), start, middle)


def _flagged(values: Array, variables: list[_Variable]) -> Mask:
    """The scans that a flag marks, if its description says that 0 is good."""
    flagged = np.zeros(len(values), bool)
    for variable in variables:
        is_flag = re.search(r"flag|qc", variable.name, re.IGNORECASE)
        if is_flag and _ZERO_IS_GOOD.search(f"{variable.unit} {variable.description}"):
            flagged |= values[:, variable.index] > 0
    return flagged


def _stated_longitude(header: nasa_ames.Header) -> float:
    """Of a fixed site, in degrees east, or NaN."""
    for pattern in _LONGITUDES:
        match = pattern.search(_keyword(header, "LOCATION"))
        if match:
            degrees = float(match["degrees"])
            return -degrees if match["side"].upper() == "W" else degrees
    return np.nan


def _measured_longitude(values: Array, variables: list[_Variable]) -> float:
    """Of a moving platform where it starts, in degrees east, or NaN."""
    for variable in variables:
        if _LONGITUDE_NAME.fullmatch(variable.name):
            known = values[np.isfinite(values[:, variable.index]), variable.index]
            is_westward = re.search(r"west|(?<![a-z])W$", variable.unit, re.IGNORECASE)
            if len(known):
                return float(-known[0] if is_westward else known[0])
    return np.nan
