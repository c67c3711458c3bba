"""The .ini file: how the instrument was set up when it wrote a particle file."""

import re
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

from tyndall.core.errors import UserError
from tyndall.io.text import read_text
from tyndall.workflows.sp2.io.sp2b import Segment

_NAMES = r"^(?!desktop\.ini$).*\.ini$"
_MAX_MEGABYTES = 5
_LONGEST_DAY = timedelta(days=2)  # The instrument's count of seconds may run on past midnight.
_STAMP = re.compile(r"(?<!\d)(20\d{6})(\d{6})?(?!\d)")
_KEYS = {
    "samples/sec": ("sample_rate_hz", 1e4, 1e9),
    "points per event": ("samples", 16, 65535),
    "pre-trig points": ("pre_trigger", 0, 65535),
    "leader sample count": ("pre_trigger", 0, 65535),
    "saturation": ("ceiling", 1, 2**31),
    "1 of every": ("one_of_every", 0, 10**6),
    "write data": ("minutes_on", 0, 10**6),
    "out of": ("minutes_of", 0, 10**6),
    "incand threshold min": ("least_incandescence", 0, 2**31),
}


@dataclass(frozen=True)
class Acquisition:
    """Heights are in counts. Particles are recorded for `minutes_on` in every `minutes_of`, and one of every n."""

    samples: int
    sample_rate_hz: float | None
    pre_trigger: int
    ceiling: int
    least_scattering: float
    least_incandescence: float
    one_of_every: int = 1
    minutes_on: int = 1
    minutes_of: int = 1
    ini: Path | None = None


def read_ini(path: str | Path) -> dict[str, Any]:
    """The settings that bear on the records, under the names of `Acquisition`."""
    status = Path(path).stat() if Path(path).exists() else None
    return dict(_parsed(Path(path), status and (status.st_ino, status.st_size, status.st_ctime_ns)))


@lru_cache(maxsize=16)
def _parsed(path: Path, _version: object) -> dict[str, Any]:
    found: dict[str, float] = {}
    section = ""
    for number, line in enumerate(read_text(path, _MAX_MEGABYTES).splitlines(), start=1):
        key, _, value = (part.strip().strip('"').lower() for part in line.partition("="))
        if key.startswith("["):
            section = key
        elif key in _KEYS and section in ("[acquisition]", "[raw options]", "[trigger settings]"):
            name, low, high = _KEYS[key]
            if not re.fullmatch(r"\d+([.,]\d+)?(e\+?\d+)?", value) or not low <= float(value.replace(",", ".")) <= high:
                raise UserError(
                    f'{path}, line {number}: {key} is "{value}", and not a number from {low:g} to {high:g}.'
                )
            found[name] = round(float(value.replace(",", ".")))
    if not found:
        raise UserError(f"{path} has no [Acquisition] settings. Is it an SP2's .ini file?")
    return found


@lru_cache(maxsize=2**14)
def stamp(path: Path) -> datetime | None:
    """The local time in a file's name, which pairs it with others. ARM puts its own stamp first, so the last counts."""
    for day, clock in reversed(_STAMP.findall(path.name)):
        try:
            return datetime.strptime(day + (clock or "000000"), "%Y%m%d%H%M%S")
        except ValueError:
            continue
    return None


def beside(path: Path, names: str) -> list[tuple[Path, datetime | None]]:
    """The files in the same folder whose names hold a pattern, with their stamps."""
    return _listing(path.parent.absolute(), names, path.parent.stat().st_mtime_ns)


@lru_cache(maxsize=16)
def _listing(folder: Path, names: str, _changed: int) -> list[tuple[Path, datetime | None]]:
    # Unlike glob, iterdir raises when the disk fails. An empty list would pass for a folder without settings.
    visible = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    return [(path, stamp(path)) for path in visible if re.search(names, path.name, re.IGNORECASE)]


def possible_inis(path: Path) -> list[Path]:
    """The .ini files that may be a particle file's, going by names alone. Those of later days are not."""
    return _possible_inis(path.parent.absolute(), stamp(path), path.parent.stat().st_mtime_ns)


@lru_cache(maxsize=16)
def _possible_inis(folder: Path, begun: datetime | None, changed: int) -> list[Path]:
    candidates = _listing(folder, _NAMES, changed)
    stamped = sorted((when, ini) for ini, when in candidates if when)
    if begun and len(stamped) == len(candidates):
        midnight = begun.replace(hour=0, minute=0, second=0)
        if before := [ini for when, ini in stamped if when <= midnight]:
            return [before[-1], *(ini for when, ini in stamped if midnight < when <= midnight + _LONGEST_DAY)]
    return [ini for ini, _ in candidates]


def _find_ini(path: Path, first: Segment) -> Path | None:
    """The last .ini that was written before the file's first particle."""
    candidates = beside(path, _NAMES)
    if len(candidates) > 1 and (begun := stamp(path)) and all(when for _, when in candidates):
        if not first.geometry.is_xr and 0 <= (seconds := float(first.local_s[0])) < _LONGEST_DAY.total_seconds():
            begun = begun.replace(hour=0, minute=0, second=0) + timedelta(seconds=seconds + 1)
        if earlier := [(when, ini) for ini, when in candidates if when and when <= begun]:
            return max(earlier)[1]
    if len(candidates) > 1 and any(read_ini(ini) != read_ini(candidates[0][0]) for ini, _ in candidates[1:]):
        raise UserError(
            f"{path}: the .ini files beside it differ, and their names do not say which is its. Give --ini."
        )
    return candidates[0][0] if candidates else None


def acquisition(
    path: Path, first: Segment, ini: Path | None = None, sample_rate_hz: float | None = None
) -> Acquisition:
    """The settings of a file: from `ini`, from the .ini beside it, or else those usual for its kind of instrument."""
    geometry = first.geometry
    if geometry.channels < 2:
        raise UserError(f"{path} has one channel. Sizing needs scattering and incandescence.")
    if geometry.is_xr:
        usual = Acquisition(geometry.samples, None, geometry.samples // 10, 2**31 - 2**20, 2e4, 5e4)
    else:
        rate = 5e6 if geometry.channels <= 4 else 2.5e6
        usual = Acquisition(geometry.samples, rate, geometry.samples // 4, 32_500, 250.0, 200.0)
    ini = ini or _find_ini(path, first)
    given: dict[str, Any]
    given = {field.name: getattr(usual, field.name) for field in fields(usual)} | (read_ini(ini) if ini else {})
    if given["samples"] != geometry.samples or given["pre_trigger"] >= geometry.samples:
        raise UserError(
            f"{ini} does not fit {path}, whose records have {geometry.samples} samples. Give the right --ini."
        )
    given |= {"ini": ini, "one_of_every": max(given["one_of_every"], 1)}
    given["sample_rate_hz"] = sample_rate_hz or given["sample_rate_hz"]
    return Acquisition(**given)
