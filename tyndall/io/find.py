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

Result = TypeVar("Result")
Files = str | Path | Iterable[str | Path]
"""Files, folders to search, or patterns with * and **."""


def find_files(given: Files, names: str) -> list[Path]:
    """Each file once, in the order given. From a folder come those whose names hold the pattern `names`."""
    if isinstance(given, str | Path):
        given = [given]
    by_real_path: dict[Path, Path] = {}
    for item in given:
        for path in sorted(_files_at(Path(item).expanduser(), names)):
            by_real_path.setdefault(path.resolve(), path)
    if not by_real_path:
        raise UserError("Name at least one file.")
    return list(by_real_path.values())


def _files_at(item: Path, names: str) -> list[Path]:
    if item.is_dir():
        named = (path for path in item.rglob("[!.]*") if re.search(names, path.name, re.IGNORECASE))
        paths = [path for path in named if path.is_file()]
        if not paths:
            raise UserError(f"{item} holds no file of this kind.")
        return paths
    if item.exists():
        return [item]
    matches = glob.glob(str(item), recursive=True)  # noqa: PTH207
    if not matches:
        raise UserError(f"{item}: No such file.")
    return [Path(match) for match in matches]


def read_each(
    read: Callable[[Path], Result],
    paths: list[Path],
    spread: Callable[..., Iterable[Any]] = map,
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
