"""The file patterns of a job, such as `raw/**/*.dat`."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from fsspec.utils import glob_translate

from tyndall.io.containers import split_pattern


def files_matching(pattern: str, base: Path) -> dict[str, Path]:
    """The files on disk that match, by their names relative to `base`."""
    pattern = os.path.expanduser(pattern)  # noqa: PTH111
    outer_pattern, part = split_pattern(pattern)
    if part:
        holders = files_matching(outer_pattern, base)
        if holders:
            return {f"{name}/{part}": path / part for name, path in holders.items()}
    if (base / pattern).is_file():  # A file's own name may hold [ or *.
        names = [pattern]
    else:
        names = glob.glob(pattern, root_dir=base, recursive=True)  # noqa: PTH207
    return {os.path.normpath(name): base / name for name in names if (base / name).is_file()}


def names_matching(pattern: str, names: Iterable[str]) -> list[str]:
    """Those of the names that would match, whether or not their files exist."""
    pattern = os.path.normpath(os.path.expanduser(pattern))  # noqa: PTH111
    wildcards = "/".join(map(_as_glob_reads_it, pattern.split("/")))
    expression = re.compile(glob_translate(wildcards))
    return [name for name in names if name == pattern or expression.match(name)]


def _as_glob_reads_it(part: str) -> str:
    """Two stars cross folders only where they stand alone."""
    if part == "**":
        return part
    return re.sub(r"\*+", "*", part)
