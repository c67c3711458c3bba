"""Telling one version of an input file from another.

Its size and time of change tell cheaply that a file is as it was. A copy loses the times, so a
checksum is kept too, and is compared only when the size is the same and the time is not.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from tyndall.core import digest

VERSION_DIGITS = 16


class Content(NamedTuple):
    """What some files held. The checksum is empty if they changed while they were read."""

    size: int
    checksum: str

    def __str__(self) -> str:
        return f"{self.size}:{self.checksum}"


def parse_content(text: str) -> Content | None:
    """The `Content` that was stored as this text, or None if it is not one."""
    size, colon, checksum = text.partition(":")
    if not colon or not size.isdigit():
        return None
    return Content(int(size), checksum)


def holder(path: Path) -> Path:
    """The file on disk: `path` itself, or the file that it names a part of, as in book.xlsx/June."""
    if path.exists():
        return path
    return next((parent for parent in path.parents if parent.is_file()), path)


def key_of(name: str, paths: Sequence[Path]) -> str:
    """`<hash of the name>-<version>`. The version follows the sizes and times of `paths`."""
    sizes_and_times = []
    for path in paths:
        status = holder(path).stat()
        sizes_and_times += [status.st_size, status.st_mtime_ns]
    version = digest.of_value(sizes_and_times)[:VERSION_DIGITS]
    return f"{digest.of_value(name)}-{version}"


def size_of(paths: Sequence[Path]) -> int:
    """The bytes in all of these files."""
    return sum(holder(path).stat().st_size for path in paths)


def checksum_of(paths: Sequence[Path]) -> str:
    """A digest of every byte of these files. One process reads an unchanged file only once."""
    checksums = []
    for path in map(holder, paths):
        status = path.stat()
        checksums.append(_checksum(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns)))
    return digest.of_value(checksums)


def still_hold(paths: Sequence[Path], content: Content) -> bool:
    """Whether these files have the very bytes that they had."""
    if not content.checksum or size_of(paths) != content.size:
        return False
    try:
        return checksum_of(paths) == content.checksum
    except PermissionError:
        return False


@cache
def _checksum(path: Path, _size_and_times: tuple[int, int, int]) -> str:
    return digest.of_file(path)
