"""EBAS files in NASA-Ames format 1001.

A row has the start time in days, the end time, and then the measurements with their flags. A variable's description
is "component, unit, Key=value, ...", and what it does not say is inherited from the header's "Key: value" lines.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC
from pathlib import Path

import numpy as np

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.io import ebas_conventions as conventions
from tyndall.workflows.npf.io import metadata, nasa_ames, stated_zones
from tyndall.workflows.npf.science.days import SECONDS_PER_DAY
from tyndall.workflows.npf.science.scans import Scans, Times, scans_of
from tyndall.workflows.npf.science.settings import ReadSettings

_FIRST_LINE = re.compile(r"\s*\d{1,6}[\s,]+1001[\s,]*")
_DIAMETER = re.compile(r"(?P<number>\d+\.?\d*(e[+-]?\d+)?)\s*(?P<unit>\D+)", re.IGNORECASE)
_MISSING_NUMFLAG = 0.999
_FLAGS_IN_A_NUMFLAG = 5  # As many as a float's 15 digits hold.


@dataclass(frozen=True)
class _Channel:
    """A variable that is a mean dN/dlogDp. `cm3` is the volume of its unit."""

    index: int
    diameter_nm: float
    cm3: float
    reference: metadata.Reference


def recognises(head: str) -> bool:
    """Whether a file that starts with this text is in NASA-Ames format 1001."""
    first_line = head.partition("\n")[0]
    return bool(_FIRST_LINE.fullmatch(first_line))


def read(path: Path, _: ReadSettings) -> Iterator[Scans]:
    """The arithmetic means, without the values that are flagged as invalid."""
    header = nasa_ames.read_header(path)
    tags = conventions.tags_of(line.partition(":")[::2] for line in header.comments)
    channels = _channels(header, tags, path)
    indices = [channel.index for channel in channels]
    diameter_nm = [channel.diameter_nm for channel in channels]
    cm3 = np.array([channel.cm3 for channel in channels])
    zone = stated_zones.zone_in(tags.get("timezone", "")) or UTC

    for rows in nasa_ames.read_rows(path, header):
        time = _middle_times(rows, header, path)
        scans = scans_of(path, time, diameter_nm, _valid_values(rows, header)[:, indices] / cm3)
        scans = metadata.with_reference(stated_zones.in_zone(scans, zone), channels[0].reference)
        yield replace(scans, settled=True, longitude=conventions.longitude(tags))


def _channels(header: nasa_ames.Header, file_tags: conventions.Tags, path: Path) -> list[_Channel]:
    channels = []
    other_statistics = set()
    for index, description in enumerate(header.descriptions):
        component, *parts = (part.strip() for part in description.split(","))
        tags = file_tags | conventions.tags_of(part.partition("=")[::2] for part in parts)
        if component.lower() != conventions.COMPONENT:
            continue
        if conventions.statistic(tags) == conventions.MEAN:
            channels.append(_channel(index, description, tags, path))
        else:
            other_statistics.add(conventions.statistic(tags))

    if not channels:
        first_measured = header.descriptions[min(1, len(header.descriptions) - 1)]
        held = ", ".join(sorted(other_statistics)) or first_measured
        raise UserError(f"{path} holds no mean {conventions.COMPONENT}, but {held[:80]}.")
    if len({channel.reference for channel in channels}) > 1:
        raise UserError(f"{path}: its sizes are given at different standard conditions.")
    return channels


def _channel(index: int, description: str, tags: conventions.Tags, path: Path) -> _Channel:
    unit = description.partition(",")[2].partition(",")[0]
    cm3 = metadata.quantity_of(unit, "").cm3
    diameter = _DIAMETER.fullmatch(tags.get("d", ""))
    nm_per_unit = metadata.nm_per(diameter["unit"]) if diameter else None
    if cm3 is None or diameter is None or nm_per_unit is None:
        raise UserError(f'{path}: "{description[:100]}" needs a unit and a size, as in "1/cm3, D=10.0 nm".')
    return _Channel(index, nm_per_unit * float(diameter["number"]), cm3, conventions.reference(tags, path))


def _middle_times(rows: nasa_ames.Rows, header: nasa_ames.Header, path: Path) -> Times:
    """Halfway from the start to the end, to the second. A row with no end is at its start."""
    end_days = nasa_ames.scaled(rows, header)[:, 0]
    end_days = np.where(np.isnan(end_days), rows.time, end_days)
    with np.errstate(over="ignore", invalid="ignore"):
        seconds = np.round(SECONDS_PER_DAY * (rows.time + end_days) / 2)
    return nasa_ames.times_after(header.reference_date, seconds, rows, path)


def _valid_values(rows: nasa_ames.Rows, header: nasa_ames.Header) -> Array:
    """The scaled (row, variable) values, with NaN for fills and for those flagged as invalid."""
    values = nasa_ames.scaled(rows, header)
    first_covered = 0  # A flag covers the variables since the flag before it.
    for index, description in enumerate(header.descriptions):
        if description.lower().startswith("numflag"):
            invalid = conventions.is_invalid(_unpacked(rows.stored[:, index]))
            values[invalid, first_covered:index] = np.nan
            first_covered = index + 1
    return values


def _unpacked(numflags: Array) -> Array:
    """By row, the flags of three digits that a numflag packs after its decimal point: 0.640456 is 640 and 456."""
    is_numflag = (numflags >= 0) & (numflags < 1)  # The column's own fill is 9.999.
    digits = np.round(np.where(is_numflag, numflags, _MISSING_NUMFLAG) * 1000.0**_FLAGS_IN_A_NUMFLAG)
    return digits[:, None] // 1000.0 ** np.arange(_FLAGS_IN_A_NUMFLAG) % 1000
