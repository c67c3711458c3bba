"""Commands that take many files: finding them, and going on past one that cannot be read."""

import glob
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from tyndall.core.errors import ResultWarning, UserError, passing_fault
from tyndall.core.progress import Progress, silent

T = TypeVar("T")
Files = str | Path | Iterable[str | Path]
"""Files, folders to search, or patterns with * and **."""


def find_files(given: Files, names: str) -> list[Path]:
    """Each file once, in the order given. From a folder come those whose names hold the pattern `names`."""
    found: dict[Path, Path] = {}
    for item in map(Path, [given] if isinstance(given, str | Path) else given):
        if (item := item.expanduser()).is_dir():
            paths = [p for p in item.rglob("[!.]*") if re.search(names, p.name, re.IGNORECASE) and p.is_file()]
        else:
            paths = [item] if item.exists() else [*map(Path, glob.glob(str(item), recursive=True))]  # noqa: PTH207
        if not paths:
            raise UserError(f"{item} holds no file of this kind." if item.is_dir() else f"{item}: No such file.")
        for path in sorted(paths):
            found.setdefault(path.resolve(), path)
    if not found:
        raise UserError("Name at least one file.")
    return list(found.values())


def _attempt(read: Callable[[Path], T], path: Path) -> T | UserError:
    try:
        return read(path)
    except UserError as error:
        if fault := passing_fault(error):
            raise fault from None  # The file may be sound, and a result without it would be wrong.
        return error


def read_each(
    read: Callable[[Path], T],
    paths: list[Path],
    spread: Callable[..., Iterable[Any]] = map,
    progress: Progress = silent,
) -> Iterator[T]:
    """What `read` gives for each file. Those that it refuses are listed at the end."""
    refused = {}
    for done, (path, result) in enumerate(zip(paths, spread(partial(_attempt, read), paths), strict=True), start=1):
        if isinstance(result, UserError):
            refused[path] = str(result)
        else:
            yield result
        if len(paths) > 1:
            progress("Files", done, len(paths))
    list_refused(refused, len(paths))


def list_refused(refused: Mapping[Path, str], files: int) -> None:
    """Warn of each file that was left out. It is an error if all were."""
    if len(refused) == files:
        first = next(iter(refused.values()))
        raise UserError(first if files == 1 else f"None of the {files:,} files could be read. {first}")
    for reason in refused.values():
        warnings.warn(f"A file was left out. {reason}", ResultWarning, stacklevel=2)
