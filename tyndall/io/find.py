"""Commands that take many files: finding them, and going on past one that cannot be read."""

import glob
import logging
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

from tyndall.core.errors import ResultWarning, UserError, passing_fault
from tyndall.core.progress import Progress, silent
from tyndall.core.spread import Spread, here
from tyndall.io import containers
from tyndall.io.home import expand_home

log = logging.getLogger(__name__)

_NAMED_PER_SUFFIX = 10

Result = TypeVar("Result")
Files = str | Path | Iterable[str | Path]
"""Files, folders to search, or patterns with * and **."""


def find_files(given: Files, names: str) -> list[Path]:
    """Each file once, in the order given. A zip file with several members gives each of them.

    From a folder or a zip file come those whose names hold the pattern `names`. A notice names the others.
    """
    if isinstance(given, str | Path):
        given = [given]
    by_real_path: dict[Path, Path] = {}
    for item in given:
        for path in sorted(_files_at(expand_home(item), names)):
            by_real_path.setdefault(path.resolve(), path)
    if not by_real_path:
        raise UserError("Name at least one file.")
    return list(by_real_path.values())


def _files_at(item: Path, names: str) -> list[Path]:
    if item.is_dir():
        return _of_this_kind(item, list(_files_under(item)), names)
    if item.exists():
        members = containers.members(item)
        return members if members == [item] else _of_this_kind(item, members, names)
    if containers.on_disk(item) != item:
        return [item]
    outer_pattern, part = containers.split_pattern(str(item))
    matches = glob.glob(outer_pattern, recursive=True)  # noqa: PTH207
    if not matches:
        raise UserError(f"{item}: No such file.")
    return [member for match in matches for member in containers.members(Path(match, part))]


def _files_under(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.rglob("[!.]*")):
        if path.is_file():
            yield from containers.members(path)


def _of_this_kind(folder: Path, paths: list[Path], names: str) -> list[Path]:
    kept = []
    passed_over = []
    for path in paths:
        if any(re.search(names, name, re.IGNORECASE) for name in (path.name, containers.inner_name(path))):
            kept.append(path)
        else:
            passed_over.append(str(path.relative_to(folder)))
    if not kept:
        raise UserError(f"{folder} holds no file of this kind.")
    if passed_over:
        log.info("In %s, these were passed over by their names: %s.", folder, _listed(passed_over))
    return kept


def _listed(names: list[str]) -> str:
    """Every suffix gets its turn, so that a thousand files of one kind cannot hide one of another."""
    by_suffix: dict[str, list[str]] = {}
    for name in names:
        by_suffix.setdefault(Path(name).suffix.lower(), []).append(name)
    parts = []
    for suffix, alike in by_suffix.items():
        parts += alike[:_NAMED_PER_SUFFIX]
        if len(alike) > _NAMED_PER_SUFFIX:
            parts.append(f"{len(alike) - _NAMED_PER_SUFFIX:,} more {suffix} files")
    return ", ".join(parts)


def read_each(
    read: Callable[[Path], Result],
    paths: list[Path],
    spread: Spread = here,
    progress: Progress = silent,
) -> Iterator[Result]:
    """What `read` gives for each file. Those that it refuses are listed at the end."""
    refused = {}
    results = spread(partial(_result_or_refusal, read), paths)
    for done, (path, result) in enumerate(zip(paths, results, strict=True), start=1):
        if isinstance(result, UserError):
            refused[path] = str(result)
        else:
            yield result
        if len(paths) > 1:
            progress("Files", done, len(paths))
    list_refused(refused, len(paths))


def _result_or_refusal(read: Callable[[Path], Result], path: Path) -> Result | UserError:
    try:
        return read(path)
    except UserError as error:
        fault = passing_fault(error)
        if fault:
            raise fault from None  # The file may be sound, and a result without it would be wrong.
        return error


def list_refused(refused: Mapping[Path, str], files: int) -> None:
    """Warn of each file that was left out. It is an error if all were."""
    if len(refused) == files:
        first_reason = next(iter(refused.values()))
        if files == 1:
            raise UserError(first_reason)
        raise UserError(f"None of the {files:,} files could be read. {first_reason}")
    for reason in refused.values():
        warnings.warn(f"A file was left out. {reason}", ResultWarning, stacklevel=2)
