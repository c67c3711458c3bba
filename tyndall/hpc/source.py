"""A database that some other job made. It is read from `database.zarr` alone, and never written."""

import json
import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import xarray as xr

from tyndall.core import digest
from tyndall.core.errors import RunError, UserError
from tyndall.core.version import check_stamp
from tyndall.hpc import checksums
from tyndall.hpc.metadata import ROOT_FILE
from tyndall.hpc.place import Place
from tyndall.hpc.store import FORMAT_VERSION, Header, rows_per_task

_FILES_AT_ONCE = 8
_NEEDED = {"rows", "chunk_rows", "settings", "prepared", "state", "row_variables"}

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


def open_source(location: str) -> "Source":
    """The database at a path or URL, or in the job's output folder there. Only its header is read."""
    outer = Place(location)
    for place in (outer, outer.folder("database.zarr")):
        root = place.read(ROOT_FILE)
        if root is not None:
            source = Source(place, root)
            _check_header(source)
            return source
    raise UserError(f"{location} holds no database. Name a job's database.zarr, or a copy of one.")


def _check_header(source: "Source") -> None:
    damage = RunError(f"{source.location}: {ROOT_FILE} is damaged. Copy it again.")
    try:
        header = source.header
    except (KeyError, TypeError, ValueError):
        raise damage from None
    if "tyndall_version" not in header:
        raise UserError(f"{source.location} is Zarr, but tyndall did not write it. Name a job's database.zarr.")
    check_stamp(header, FORMAT_VERSION, source.location)
    if checksums.OF_HEADER in header and header[checksums.OF_HEADER] != checksums.of_header(header):
        raise damage
    if not header.keys() >= _NEEDED:
        raise UserError(f"{source.location} is a result of tyndall's, but not the database of a job.")
    try:
        _ = source.settings, source.prepared, source.arrays
    except (KeyError, TypeError, ValueError):
        raise damage from None


@dataclass(frozen=True)
class Source:
    """A database, as its root's metadata described it when that was read."""

    place: Place
    root: bytes

    @property
    def location(self) -> str:
        """The path or URL that the job gave."""
        return self.place.location

    @cached_property
    def header(self) -> Header:
        """The group's attributes."""
        return json.loads(self.root)["attributes"]

    @cached_property
    def arrays(self) -> dict[str, Any]:
        """The metadata of each array."""
        return json.loads(self.root)["consolidated_metadata"]["metadata"]

    @property
    def settings(self) -> dict[str, Any]:
        """The settings of the job that made it."""
        return json.loads(self.header["settings"])

    @property
    def prepared(self) -> dict[str, Any]:
        """What that job found out before its first block."""
        return json.loads(self.header["prepared"])

    @property
    def rows(self) -> int:
        """How many rows it has, or will have."""
        return self.header["rows"]

    @property
    def row_variables(self) -> list[str]:
        """The names of the arrays that run along `row`."""
        return self.header["row_variables"].split()

    @property
    def seed(self) -> int | None:
        """The seed of a simulated database. An archive's rows have none."""
        return self.header.get("seed")

    @property
    def is_finished(self) -> bool:
        """Whether its job has stored all of its rows."""
        return self.header["state"] == "finished"

    def has_changed(self) -> bool:
        """Whether its job has written in it since. A job that does always changes the header first."""
        return self.place.read(ROOT_FILE) != self.root

    def open(self) -> xr.Dataset:
        """The variables, as Dask arrays."""
        chunks = {"row": rows_per_task(self.header["chunk_rows"])}
        return xr.open_zarr(self.place.zarr_store(), chunks=chunks, consolidated=True, zarr_format=3)

    @cached_property
    def fingerprint(self) -> str:
        """A digest that changes with the rows and the settings, and not with the place."""
        chunks = self.header.get(checksums.OF_CHUNKS)
        if chunks is None:
            files = [file for chunk in self._chunks() for file in self._files_of(chunk)]
            chunks = _at_once(self._crc_of, files)
        return digest.of_value([self.rows, self.settings, self.prepared, chunks])

    def _crc_of(self, file: str) -> str:
        ending = self.place.read(file, start=-checksums.CRC_BYTES) or b""
        return ending[-checksums.CRC_BYTES :].hex()  # A plain web server sends the whole file.

    def faults(self) -> list[str]:
        """Read every file of a finished database, and say what is wrong."""
        faults = [fault for name in self.arrays for fault in self._array_faults(name)]
        markers = []
        for marker, chunk_faults in _at_once(self._check_chunk, self._chunks()):
            markers.append(marker)
            faults += chunk_faults
        expected = self.header.get(checksums.OF_CHUNKS)
        if expected and not faults and checksums.of_chunks(markers) != expected:
            faults.append("its chunks are whole, but not those that its job wrote")
        return faults

    def _array_faults(self, name: str) -> list[str]:
        """Those of its own metadata, and of its values if they do not run along `row`."""
        faults = []
        try:
            metadata = json.loads(self.place.read(f"{name}/{ROOT_FILE}") or b"")
        except ValueError:
            metadata = None
        if metadata != self.arrays[name]:
            faults.append(f"{name}/{ROOT_FILE} is missing, or differs from {ROOT_FILE}")
        if name not in self.row_variables and all(self.arrays[name]["shape"]):
            file = self._file(name, chunk=0)
            faults += _file_faults(file, self.place.read(file))
        return faults

    def _check_chunk(self, chunk: int) -> tuple[bytes, list[str]]:
        """The marker that the chunk's files would get, and their faults."""
        found = {}
        faults = []
        for file in self._files_of(chunk):
            content = self.place.read(file)
            found[file] = checksums.of_bytes(content or b"")
            faults += _file_faults(file, content)
        return checksums.marker_text(found).encode(), faults

    def _chunks(self) -> range:
        return range(math.ceil(self.rows / self.header["chunk_rows"]))

    def _files_of(self, chunk: int) -> list[str]:
        return [self._file(name, chunk) for name in self.row_variables]

    def _file(self, name: str, chunk: int) -> str:
        further_dimensions = len(self.arrays[name]["shape"]) - 1
        return f"{name}/c/{chunk}" + "/0" * further_dimensions


def _file_faults(file: str, content: bytes | None) -> list[str]:
    if content is None:
        return [f"{file} is missing"]
    if not checksums.crc_matches(content):
        return [f"{file} is damaged"]
    return []


def _at_once(read: Callable[[ItemT], ResultT], items: Iterable[ItemT]) -> list[ResultT]:
    """`map` in a few threads, as each answer of a remote store takes a while."""
    with ThreadPoolExecutor(_FILES_AT_ONCE) as threads:
        return list(threads.map(read, items))
