"""Pairing an instrument's files by the times in their names."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path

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
    """The files in the same folder whose names hold `pattern`."""
    return listing(path.parent.absolute(), pattern, path.parent.stat().st_mtime_ns)


@lru_cache(maxsize=16)
def listing(folder: Path, pattern: str, _modified_ns: int) -> list[Path]:
    """The visible files whose names hold `pattern`, cached until the folder's time changes."""
    # Unlike glob, iterdir raises when the disk fails. An empty list would pass for a folder
    # without settings.
    visible = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    return [path for path in visible if re.search(pattern, path.name, re.IGNORECASE)]


def by_stamp(paths: list[Path]) -> list[tuple[datetime, Path]]:
    """Those of the files that have a time in their name, with that time, earliest first."""
    stamped = []
    for path in paths:
        time = stamp(path)
        if time:
            stamped.append((time, path))
    return sorted(stamped)
