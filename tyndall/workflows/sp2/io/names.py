"""Pairing an instrument's files by the times in their names."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path

from tyndall.io import containers

LONGEST_DAY = timedelta(days=2)
"""The instrument's day may run on past midnight, under the same date."""

_STAMP = re.compile(r"(?<!\d)(20\d{6})(\d{6})?(?!\d)")  # YYYYMMDD, and perhaps hhmmss.


@lru_cache(maxsize=2**14)
def stamp(path: Path) -> datetime | None:
    """The local time in a file's name. ARM puts a stamp of its own first, so the last one counts."""
    for day, clock in reversed(_STAMP.findall(path.name)):
        try:
            return datetime.strptime(day + clock.ljust(6, "0"), "%Y%m%d%H%M%S")
        except ValueError:
            continue
    return None


def beside(path: Path, pattern: str) -> list[Path]:
    """The files in the same folder whose names hold `pattern`, or else such members of its zip files.

    A member of a zip file looks in its own folder there, then in the whole zip file, and then beside that.
    """
    outer = containers.on_disk(path).absolute()
    if outer != path.absolute():
        packed = _members_named(outer, pattern, outer.stat().st_mtime_ns)
        in_its_folder = [member for member in packed if member.parent == path.parent.absolute()]
        if packed:
            return in_its_folder or packed
    return _listing(outer.parent, pattern, outer.parent.stat().st_mtime_ns)


@lru_cache(maxsize=16)
def _listing(folder: Path, pattern: str, _modified_ns: int) -> list[Path]:
    """Cached until the folder's time changes."""
    # Unlike glob, iterdir raises when the disk fails. An empty list would pass for a folder
    # without settings.
    visible = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    named = [path for path in visible if re.search(pattern, path.name, re.IGNORECASE)]
    if named:
        return [member for path in named for member in members_named(path, pattern) or [path]]
    zips = [path for path in visible if path.suffix.lower() == ".zip" and path.is_file()]
    return [member for path in zips for member in members_named(path, pattern)]


def members_named(path: Path, pattern: str) -> list[Path]:
    """Those of a zip file's members whose names hold `pattern`. Any other file is its own only member."""
    members = containers.members(path)
    return [member for member in members if re.search(pattern, containers.inner_name(member), re.IGNORECASE)]


@lru_cache(maxsize=16)
def _members_named(path: Path, pattern: str, _modified_ns: int) -> list[Path]:
    return members_named(path, pattern)


def by_stamp(paths: list[Path]) -> list[tuple[datetime, Path]]:
    """Those of the files that have a time in their name, with that time, earliest first."""
    stamped = []
    for path in paths:
        time = stamp(path)
        if time:
            stamped.append((time, path))
    return sorted(stamped)
