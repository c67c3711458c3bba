"""The .ini file: how the instrument was set up when it wrote a particle file."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from tyndall.core.errors import UserError
from tyndall.io.containers import on_disk
from tyndall.io.text import read_text
from tyndall.workflows.sp2.io.names import LONGEST_DAY, beside, by_stamp, stamp
from tyndall.workflows.sp2.io.records import Geometry, Segment

_NAMES = r"^(?!desktop\.ini$).*\.ini$"
_MAX_MEGABYTES = 5
_SECTIONS = ("[acquisition]", "[raw options]", "[trigger settings]")
_XR_THINNING = "save every nth particle"  # In a section whose other keys are not ours.
_NUMBER = re.compile(r"\d+([.,]\d+)?(e\+?\d+)?")


class _Key(NamedTuple):
    """The field of `Acquisition` that a key of the file sets, and the range of its values."""

    field: str
    lowest: float
    highest: float


_KEYS = {
    "samples/sec": _Key("sample_rate_hz", 1e4, 1e9),
    "points per event": _Key("samples", 16, 65535),
    "pre-trig points": _Key("pre_trigger", 0, 65535),
    "leader sample count": _Key("pre_trigger", 0, 65535),
    "saturation": _Key("ceiling", 1, 2**31),
    "1 of every": _Key("one_of_every", 0, 10**6),
    _XR_THINNING: _Key("one_of_every", 0, 10**6),
    "write data": _Key("minutes_on", 0, 10**6),
    "out of": _Key("minutes_of", 0, 10**6),
    "incand threshold min": _Key("least_incandescence", 0, 2**31),
}


@dataclass(frozen=True)
class Acquisition:
    """The settings under which a particle file was written.

    Attributes:
        samples: the length of a record.
        sample_rate_hz: None if it is unknown.
        pre_trigger: how many of a record's samples come before the trigger.
        ceiling: the count at which a channel clips.
        least_scattering: the height in counts from which scattering is a signal.
        least_incandescence: the same for incandescence.
        one_of_every: one particle in this many is saved.
        minutes_on: particles are recorded for this long in every `minutes_of`.
        minutes_of: the length of that cycle.
        ini: the file that the settings come from, if there is one.
    """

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


_USUAL_XR = Acquisition(
    samples=0,
    sample_rate_hz=None,
    pre_trigger=0,
    ceiling=2**31 - 2**20,
    least_scattering=2e4,
    least_incandescence=5e4,
)


def read_ini(path: str | Path) -> dict[str, Any]:
    r"""Read the settings that bear on the records from the .ini file of an SP2 or SP2-XR.

    Args:
        path: the .ini file.

    Returns:
        Those of these settings that the file has, as whole numbers: `sample_rate_hz`, `samples` (in
        a record), `pre_trigger` (samples), `ceiling` and `least_incandescence` (counts),
        `one_of_every` (particles), and `minutes_on` in every `minutes_of`.

    Example:
        >>> from pathlib import Path
        >>> from tyndall.workflows import sp2
        >>> _ = Path("sp2.ini").write_text("[Acquisition]\nSamples/Sec=2500000\n1 of Every=5\n")
        >>> sp2.read_ini("sp2.ini")
        {'sample_rate_hz': 2500000, 'one_of_every': 5}
    """
    path = Path(path)
    version = None
    if on_disk(path).exists():
        status = on_disk(path).stat()
        version = (status.st_ino, status.st_size, status.st_ctime_ns)
    return dict(_parse(path, version))


@lru_cache(maxsize=16)
def _parse(path: Path, _version: object) -> dict[str, int]:
    """The file's settings, cached until its version changes."""
    settings = {}
    section = ""
    for line_number, line in enumerate(read_text(path, _MAX_MEGABYTES).splitlines(), start=1):
        key, _, value = (part.strip().strip('"').lower() for part in line.partition("="))
        if key.startswith("["):
            section = key
        elif key == _XR_THINNING or (key in _KEYS and section in _SECTIONS):
            settings[_KEYS[key].field] = _number(key, value, f"{path}, line {line_number}")
    if not settings:
        raise UserError(f"{path} has no [Acquisition] settings. Is it an SP2's .ini file?")
    return settings


def _number(key: str, text: str, place: str) -> int:
    _, lowest, highest = _KEYS[key]
    if _NUMBER.fullmatch(text):
        number = float(text.replace(",", "."))
        if lowest <= number <= highest:
            return round(number)
    raise UserError(f'{place}: {key} is "{text}", and not a number from {lowest:g} to {highest:g}.')


def possible_inis(path: Path) -> list[Path]:
    """The .ini files that may be a particle file's, by names alone. Those of later days are not."""
    return _possible_inis(tuple(beside(path, _NAMES)), stamp(path))


@lru_cache(maxsize=16)
def _possible_inis(neighbours: tuple[Path, ...], begun: datetime | None) -> list[Path]:
    inis = list(neighbours)
    stamped = by_stamp(inis)
    if begun is None or len(stamped) < len(inis):
        return inis
    midnight = _midnight(begun)
    before = [ini for written, ini in stamped if written <= midnight]
    if not before:
        return inis
    during = [ini for written, ini in stamped if midnight < written <= midnight + LONGEST_DAY]
    return [before[-1], *during]


def _midnight(time: datetime) -> datetime:
    return time.replace(hour=0, minute=0, second=0)


def _first_particle_time(path: Path, first: Segment) -> datetime | None:
    """In local time: the date in the file's name, with the record's time of day if it has one."""
    named = stamp(path)
    if named is None or first.geometry.is_xr:
        return named
    local_s = float(first.local_s[0])
    if 0 <= local_s < LONGEST_DAY.total_seconds():
        return _midnight(named) + timedelta(seconds=local_s + 1)
    return named


def _find_ini(path: Path, begun: datetime | None) -> Path | None:
    """The last .ini that was written before the file was `begun`."""
    inis = beside(path, _NAMES)
    if not inis:
        return None
    if len(inis) == 1:
        return inis[0]
    stamped = by_stamp(inis)
    if begun and len(stamped) == len(inis):
        earlier = [ini for written, ini in stamped if written <= begun]
        if earlier:
            return earlier[-1]
    if any(read_ini(ini) != read_ini(inis[0]) for ini in inis[1:]):
        raise UserError(
            f"{path}: the .ini files beside it differ, and their names do not say which is its. Give --ini."
        )
    return inis[0]


def _usual_acquisition(geometry: Geometry) -> Acquisition:
    if geometry.is_xr:
        return replace(_USUAL_XR, samples=geometry.samples, pre_trigger=geometry.samples // 10)
    return Acquisition(
        samples=geometry.samples,
        sample_rate_hz=5e6 if geometry.channels <= 4 else 2.5e6,
        pre_trigger=geometry.samples // 4,
        ceiling=32_500,
        least_scattering=250.0,
        least_incandescence=200.0,
    )


def acquisition(
    path: Path, first: Segment, ini: Path | None = None, sample_rate_hz: float | None = None
) -> Acquisition:
    """A file's settings: from `ini`, from the .ini beside it, or else its instrument's usual ones."""
    geometry = first.geometry
    if geometry.channels < 2:
        raise UserError(f"{path} has one channel. Sizing needs scattering and incandescence.")
    setup = _usual_acquisition(geometry)
    if ini is None:
        ini = _find_ini(path, _first_particle_time(path, first))
    if ini is not None:
        setup = replace(setup, ini=ini, **read_ini(ini))
    if setup.samples != geometry.samples or setup.pre_trigger >= geometry.samples:
        raise UserError(
            f"{ini} does not fit {path}, whose records have {geometry.samples} samples. Give the right --ini."
        )
    if sample_rate_hz:
        setup = replace(setup, sample_rate_hz=sample_rate_hz)
    return replace(setup, one_of_every=max(setup.one_of_every, 1))


def table_acquisition(path: Path, ini: Path | None, sample_rate_hz: float | None) -> Acquisition:
    """The settings of an SP2-XR's table. It has no signals, and so no samples before a trigger."""
    setup = _USUAL_XR
    if ini is None:
        ini = _find_ini(path, stamp(path))
    if ini is not None:
        setup = replace(setup, ini=ini, **read_ini(ini))
    if setup.samples:
        raise UserError(f"{ini} is an SP2's, and {path} is an SP2-XR's table. Give the right --ini.")
    return replace(setup, sample_rate_hz=sample_rate_hz, pre_trigger=0, one_of_every=max(setup.one_of_every, 1))
