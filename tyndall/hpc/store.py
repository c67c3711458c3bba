"""The Zarr group of a database, and the markers beside it that say which chunks are whole.

Zarr cannot say so itself: it never syncs, and a missing chunk reads as the fill value. So a chunk
is written whole and synced, and only then gets a marker, `done/<chunk>.<tag>`, which holds the
SHA-256 of its files. The tag says what the chunk was made from. Writing a chunk twice is harmless,
and workers never touch metadata.
"""

import json
import os
import re
import shutil
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import xarray as xr
import zarr
from zarr.errors import ZarrUserWarning

from tyndall.core import digest, ownership
from tyndall.core.atomic import abandon, awaits_swap, replacing, sync, write_text
from tyndall.core.errors import RunError
from tyndall.core.version import check_stamp, stamp
from tyndall.hpc import checksums
from tyndall.hpc.folder import check_mounted
from tyndall.hpc.layout import Arrays, Layout, Values
from tyndall.hpc.metadata import ROOT_FILE, metadata_files, stored_variable

FORMAT_VERSION = 1

Header: TypeAlias = dict[str, Any]
"""The group's attributes, as JSON: `rows`, `chunk_rows`, `state`, `settings` and so on."""

_MARKER = re.compile(r"(?P<chunk>\d{8})\.(?P<tag>[0-9a-f]+)")
_CHUNK_FOLDER = "c"  # Zarr's name for it, inside each array.
_ROWS_PER_READ = 2**16


def rows_per_task(chunk_rows: int) -> int:
    """How many rows to read at once: whole chunks, and enough of them to be worth a task."""
    return max(_ROWS_PER_READ // chunk_rows, 1) * chunk_rows


def listing(folder: Path, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    """The names in a folder that match, or none if there is no folder.

    On a cluster's disks, one listing is far cheaper than a look-up for each file.
    """
    if not folder.is_dir():
        return []
    matches = [pattern.fullmatch(path.name) for path in folder.iterdir()]
    return [match for match in matches if match]


@dataclass(frozen=True)
class Store:
    """`database.zarr` and `done/` in a job's output folder."""

    folder: Path

    @property
    def path(self) -> Path:
        """The Zarr group."""
        return self.folder / "database.zarr"

    @property
    def _markers(self) -> Path:
        return self.folder / "done"

    @property
    def _metadata_marker(self) -> Path:
        return self._markers / "metadata"

    @property
    def _spare_root(self) -> Path:
        """A copy of the root's metadata, so that one bad byte there does not cost the database."""
        return self._markers / "header"

    def marker(self, chunk: int, tag: str) -> Path:
        """The file that says that a chunk is whole."""
        return self._markers / f"{chunk:08d}.{tag}"

    # Reading.

    def header(self) -> Header | None:
        """The group's attributes, or None if there is no database yet."""
        check_mounted(self.folder)
        # A kill in `clear` can leave the old group gone, and the new one not yet in its place.
        between_groups = awaits_swap(self.path) and self._spare_root.exists()
        if not self.path.exists() and not between_groups:
            return None
        header = self._root().get("attributes", {})
        check_stamp(header, FORMAT_VERSION, self.path)
        return header

    def attribute(self, name: str, default: Any = None) -> Any:
        """One entry of the header, or the default if there is no database yet."""
        header = self.header()
        return default if header is None else header.get(name, default)

    def described_at(self) -> int | None:
        """When `describe` last ran, in ns. Any run that stores blocks changes this."""
        try:
            return self._metadata_marker.stat().st_mtime_ns
        except FileNotFoundError:
            return None

    def _root(self) -> dict[str, Any]:
        """The root's metadata, which holds that of every array too. Empty if there is none."""
        root = self.path / ROOT_FILE
        for source in (root, self._spare_root):
            with suppress(FileNotFoundError, NotADirectoryError, ValueError):
                metadata = json.loads(source.read_bytes())
                if "attributes" in metadata:
                    return metadata
        if root.exists():
            raise RunError(f"{root} is damaged. Restore that file, or remove {self.path}.")
        return {}

    def _row_variables(self) -> list[str]:
        return self.attribute("row_variables", "").split()

    def layout(self) -> Layout:
        """What the database holds, by its own account."""
        arrays = self._root()["consolidated_metadata"]["metadata"]
        variables = {}
        for name in self._row_variables():
            variables[name] = stored_variable(arrays[name], along_row=True)
        fixed = {}
        for name in sorted(arrays.keys() - variables.keys()):
            values = self.read_fixed(name)
            if values is None:
                damage = f"{self.path / name} is damaged, and cannot be made again."
                raise RunError(f"{damage} Restore it from a copy.")
            fixed[name] = (stored_variable(arrays[name], along_row=False), values)
        return Layout(variables, fixed)

    def read_fixed(self, name: str) -> Values | None:
        """An array that does not run along `row`, or None if it is missing or damaged."""
        try:
            return np.asarray(zarr.open_array(self.path / name, mode="r")[...])
        except (FileNotFoundError, KeyError, TypeError, ValueError):
            return None

    def read(self, rows: range) -> Arrays:
        """Those rows of every variable."""
        arrays = {}
        for name in self._row_variables():
            stored = zarr.open_array(self.path / name, mode="r")
            arrays[name] = np.asarray(stored[rows.start : rows.stop])
        return arrays

    def open(self) -> xr.Dataset:
        """The variables as Dask arrays, finished or not."""
        return xr.open_zarr(self.path, chunks={"row": rows_per_task(self.attribute("chunk_rows"))})

    # Checking.

    def marked(self) -> list[tuple[int, str]]:
        """Each marker's chunk and tag. Markers that have outlived their database do not count."""
        if not self.path.exists():
            return []
        markers = listing(self._markers, _MARKER)
        return sorted((int(match["chunk"]), match["tag"]) for match in markers)

    def present(self) -> set[int]:
        """The chunks that have a file in every variable."""
        by_variable = [self._chunks_of(name) for name in self._row_variables()]
        return set.intersection(*by_variable) if by_variable else set()

    def _chunks_of(self, name: str) -> set[int]:
        """A chunk's file is `c/<chunk>`, or `c/<chunk>/0` and so on with further dimensions."""
        top = self.path / name / _CHUNK_FOLDER
        chunks = set()
        for folder, _, files in os.walk(top):
            for file in files:
                if file.isdigit():
                    chunks.add(int(Path(folder, file).parts[len(top.parts)]))
        return chunks

    def faults(self, marker: Path) -> list[str]:
        """What differs from the checksums in a marker."""
        try:
            recorded = json.loads(marker.read_bytes())
        except (ValueError, FileNotFoundError):
            return [f"{marker.name}: its record in done/ is missing or damaged"]
        faults = []
        for name, checksum in recorded.items():
            path = self.path / name
            if not path.exists():
                faults.append(f"{name} is missing")
            elif not path.is_file() or digest.of_file(path) != checksum:
                faults.append(f"{name} is damaged")
        return faults

    def metadata_faults(self) -> list[str]:
        """What has changed in the metadata since `describe` last wrote it."""
        return self.faults(self._metadata_marker)

    # Writing. A kill can come between any two steps, so their order matters throughout.

    def create(self, layout: Layout, header: Mapping[str, Any]) -> None:
        """Start an empty database where there is none."""
        self._withdraw_markers()
        self._spare_root.unlink(missing_ok=True)
        abandon(self.path)  # A killed run may have begun one, with other settings.
        self._write_group(layout, header)

    def clear(self, layout: Layout, header: Mapping[str, Any]) -> None:
        """Delete every chunk, and give all arrays their new chunk size in one step."""
        self._withdraw_markers()
        for name in self._row_variables():
            with suppress(FileNotFoundError):
                shutil.rmtree(self.path / name / _CHUNK_FOLDER)
        self._write_group(layout, header)

    def _write_group(self, layout: Layout, header: Mapping[str, Any]) -> None:
        with replacing(self.path) as draft:
            for name, content in _group_files(layout, header).items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)

    def _withdraw_markers(self) -> None:
        self._markers.mkdir(parents=True, exist_ok=True)
        for match in listing(self._markers, _MARKER):
            (self._markers / match.group()).unlink()
        self._metadata_marker.unlink(missing_ok=True)
        sync(self._markers)

    def describe(self, layout: Layout, header: Mapping[str, Any]) -> None:
        """Bring shapes and attributes up to date. Chunks stay, even those beyond the last row."""
        files = _group_files(layout, header)
        self._markers.mkdir(exist_ok=True)
        self._metadata_marker.unlink(missing_ok=True)

        # The root's word "finished" is the first thing to go and the last to come.
        array_files = [name for name in files if name != ROOT_FILE]
        finished = header["state"] == "finished"
        in_order = [*array_files, ROOT_FILE] if finished else [ROOT_FILE, *array_files]
        for name in in_order:
            _write_if_changed(self.path / name, files[name])
        write_text(self._spare_root, files[ROOT_FILE].decode())
        self._write_marker(self._metadata_marker, files)

    def write(self, chunk: int, tag: str, arrays: Arrays) -> None:
        """Store one whole chunk of every variable, and then its marker."""
        files = [self._write_chunk(chunk, name, values) for name, values in arrays.items()]
        self._write_marker(self.marker(chunk, tag), files)

    def _write_chunk(self, chunk: int, name: str, values: Values) -> str:
        """Write and sync one variable's chunk, and return its file's path in the group."""
        array = zarr.open_array(self.path / name, mode="r+")
        # Left to itself, Zarr would skip a chunk of zeros or NaN.
        array = array.with_config({"write_empty_chunks": True})
        start = chunk * array.chunks[0]
        if min(array.chunks[0], array.shape[0] - start) != len(values):
            raise RunError(f"{self.path} was resized while chunk {chunk} was being made.")
        array[start : start + len(values)] = values

        coordinates = (chunk,) + (0,) * (array.ndim - 1)
        file = f"{name}/{array.metadata.encode_chunk_key(coordinates)}"
        sync(self.path / file)
        for folder in Path(file).parents[:-1]:  # Up to the array's own.
            sync(self.path / folder)
        return file

    def _write_marker(self, marker: Path, files: Iterable[str]) -> None:
        found = {name: digest.of_file(self.path / name) for name in files}
        write_text(marker, checksums.marker_text(found))

    def sweep(self) -> None:
        """Delete what killed writers left behind. Only for when nothing else is writing."""
        for path in [*self.path.rglob("*.partial"), *self._markers.glob(".*.partial")]:
            if not path.is_dir():  # A draft of the stored products, which look after their own.
                path.unlink(missing_ok=True)


def _group_files(layout: Layout, header: Mapping[str, Any]) -> dict[str, bytes]:
    attributes = {**header, **stamp(FORMAT_VERSION), "row_variables": " ".join(layout.variables)}
    attributes[checksums.OF_HEADER] = checksums.of_header(attributes)
    return metadata_files(layout, attributes)


def _write_if_changed(path: Path, content: bytes) -> None:
    if path.exists() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_zarr(
    dataset: xr.Dataset,
    path: Path,
    more: Iterable[xr.Dataset] = (),
    along: str = "row",
) -> None:
    """Store a derived dataset as a Zarr group, whole or not at all.

    Any `more` datasets extend it `along` a dimension.
    """
    with (
        replacing(path) as draft,
        warnings.catch_warnings(action="ignore", category=ZarrUserWarning),
    ):
        _fit_for_zarr(dataset).to_zarr(draft)
        for further in more:
            _fit_for_zarr(further).to_zarr(draft, append_dim=along)
        ownership.take_inventory(draft)


def _fit_for_zarr(dataset: xr.Dataset) -> xr.Dataset:
    """Zarr's specification has text of any length, and none of a fixed one."""
    text = {}
    for name, values in dataset.variables.items():
        if values.dtype.kind == "U":
            text[name] = values.astype(object)
    return dataset.assign(text).drop_encoding()
