"""Blocks that are smaller than a chunk, or of unknown size, each in a file of its own until it is packed.

A part is `parts/<key>.<rows>.npz`. It appears atomically and has zip's checksums, so it is its own marker, and one
listing gives every block's size. Long arrays are cut into pieces so that a slice can be read alone.
"""

import re
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tyndall.core.atomic import replacing
from tyndall.core.errors import RunError, passing_fault
from tyndall.hpc.layout import Arrays
from tyndall.hpc.store import listing

_PIECE_ROWS = 2**14
_PART = re.compile(r"([0-9a-f-]{8,})\.(\d+)\.npz")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError)


@dataclass(frozen=True)
class Parts:
    """`parts/` in a job's output folder."""

    folder: Path

    def path(self, key: str, rows: int) -> Path:
        return self.folder / f"{key}.{rows}.npz"

    def stored(self) -> list[tuple[str, int]]:
        """Each part's key and row count. Of two with one key, the longer comes last."""
        return sorted((match[1], int(match[2])) for match in listing(self.folder, _PART))

    def write(self, key: str, arrays: Arrays) -> None:
        rows = len(next(iter(arrays.values())))
        pieces = {
            f"{name}/{start}": values[start : start + _PIECE_ROWS]
            for name, values in arrays.items()
            for start in range(0, rows, _PIECE_ROWS)
        }
        self.folder.mkdir(exist_ok=True)
        with replacing(self.path(key, rows)) as draft, draft.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **pieces)

    def remove(self, parts: Iterable[tuple[str, int]]) -> None:
        for key, rows in parts:
            self.path(key, rows).unlink(missing_ok=True)

    def sweep(self) -> None:
        for path in self.folder.glob(".*.partial"):
            path.unlink(missing_ok=True)


def gather(slices: Sequence[tuple[Path, range]], names: Iterable[str]) -> Arrays:
    """Those rows of those parts, end to end."""
    columns: dict[str, list] = {name: [] for name in names}
    for path, rows in slices:
        try:
            with np.load(path) as part:
                for start in range(rows.start - rows.start % _PIECE_ROWS, rows.stop, _PIECE_ROWS):
                    for name, pieces in columns.items():
                        pieces.append(part[f"{name}/{start}"][max(rows.start - start, 0) : rows.stop - start])
        except _ZIP_ERRORS as error:
            raise RunError(f"{path} is damaged ({error}). Run `tyndall verify --repair`.") from None
    return {name: np.concatenate(pieces) for name, pieces in columns.items()}


def is_damaged(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as part:
            return part.testzip() is not None
    except (*_ZIP_ERRORS, OSError, RuntimeError) as error:
        if passing_fault(error):
            raise
        return True
