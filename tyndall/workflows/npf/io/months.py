"""Sorting scans into months on disk, so that decades of them need the memory of one month.

A day may span files and files may come in any order, so no day is whole until all are read.
"""

import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tyndall.workflows.npf.io.files import local_rows
from tyndall.workflows.npf.science.scans import ScanRows
from tyndall.workflows.npf.science.settings import ReadSettings

Records = NDArray[np.void]
"""Scans as a structured array, whose bytes can be appended to a file."""


def read_records(settings: ReadSettings, path: Path) -> list[Records]:
    """A file's scans on the common grid, each with a number that stands for the file."""
    parts = []
    for rows in local_rows(path, settings):
        count = len(rows["time"])
        rows["file"] = np.full(count, zlib.crc32(bytes(path)))
        fields = [(name, values.dtype, values.shape[1:]) for name, values in rows.items()]
        records = np.empty(count, fields)
        for name, values in rows.items():
            records[name] = values
        parts.append(records)
    return parts


def month_name(rows: ScanRows) -> str:
    """How a message refers to one of the months of `MonthFiles`."""
    return f"the scans of {rows['time'][0].astype('M8[M]')}"


class MonthFiles:
    """A scratch file of records for each month. Iterating gives the months in order."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._record_types: dict[Path, np.dtype[np.void]] = {}

    def add(self, records: Records) -> None:
        """Append each scan to the file of its month."""
        months = records["time"].astype("M8[M]")
        for month in np.unique(months):
            path = self._folder / str(month)
            self._record_types[path] = records.dtype
            with path.open("ab") as file:
                file.write(records[months == month].tobytes())

    def __len__(self) -> int:
        return len(self._record_types)

    def __iter__(self) -> Iterator[ScanRows]:
        for path in sorted(self._record_types):
            records = np.fromfile(path, self._record_types[path])
            yield {name: records[name] for name in records.dtype.names or ()}
