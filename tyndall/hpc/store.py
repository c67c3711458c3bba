"""The Zarr group of a database, and the markers beside it that say which chunks are whole.

Zarr cannot say so itself: it never syncs, and a missing chunk reads as the fill value. So a chunk is written
whole and synced, and only then gets a marker, `done/<chunk>.<tag>`, which holds the SHA-256 of its files. The tag
says what the chunk was made from. Writing a chunk twice is harmless, and workers never touch metadata.
"""

import json
import os
import re
import shutil
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec
from zarr.errors import ZarrUserWarning

from tyndall.core import digest, ownership
from tyndall.core.atomic import abandon, awaits_swap, replacing, sync, write_text
from tyndall.core.errors import RunError
from tyndall.core.version import check_stamp, stamp
from tyndall.hpc.folder import check_mounted
from tyndall.hpc.layout import Arrays, Layout, Variable

FORMAT_VERSION = 1
_MARKER = re.compile(r"(\d{8})\.([0-9a-f]+)")


def listing(folder: Path, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    """The names in a folder that match. One listing is far cheaper than a look-up a file on a cluster's disks."""
    paths = folder.iterdir() if folder.is_dir() else ()
    return [match for path in paths if (match := pattern.fullmatch(path.name))]


@dataclass(frozen=True)
class Store:
    """`database.zarr` and `done/` in a job's output folder."""

    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / "database.zarr"

    @property
    def _metadata_marker(self) -> Path:
        return self.folder / "done" / "metadata"

    @property
    def _spare_root(self) -> Path:
        """A copy of the root's metadata, so that one bad byte there does not cost the database."""
        return self.folder / "done" / "header"

    def marker(self, chunk: int, tag: str) -> Path:
        return self.folder / "done" / f"{chunk:08d}.{tag}"

    def header(self) -> dict[str, Any] | None:
        """The group's attributes, or None if there is no database yet."""
        check_mounted(self.folder)
        between_groups = awaits_swap(self.path) and self._spare_root.exists()  # As after a kill in `clear`.
        if not self.path.exists() and not between_groups:
            return None
        header = self._root().get("attributes", {})
        check_stamp(header, FORMAT_VERSION, self.path)
        return header

    def _root(self) -> dict[str, Any]:
        """The root's metadata, which holds that of every array too. Empty if there is none."""
        root = self.path / "zarr.json"
        for source in (root, self._spare_root):
            with suppress(FileNotFoundError, NotADirectoryError, ValueError):
                metadata = json.loads(source.read_bytes())
                if "attributes" in metadata:
                    return metadata
        if root.exists():
            raise RunError(f"{root} is damaged. Restore that file, or remove {self.path}.")
        return {}

    def layout(self) -> Layout:
        """What the database holds, by its own account."""
        arrays = self._root()["consolidated_metadata"]["metadata"]
        variables = {name: _variable(arrays[name], skipped_dims=1) for name in self._variables()}
        fixed = {}
        for name in sorted(arrays.keys() - variables.keys()):
            values = self.read_fixed(name)
            if values is None:
                raise RunError(f"{self.path / name} is damaged, and cannot be made again. Restore it from a copy.")
            fixed[name] = (_variable(arrays[name], skipped_dims=0), values)
        return Layout(variables, fixed)

    def read_fixed(self, name: str) -> np.ndarray | None:
        """An array that does not run along `row`, or None if it is missing or damaged."""
        try:
            return np.asarray(zarr.open_array(self.path / name, mode="r")[...])
        except (FileNotFoundError, KeyError, TypeError, ValueError):
            return None

    def create(self, layout: Layout, header: Mapping[str, Any]) -> None:
        """Start an empty database where there is none."""
        self._withdraw_markers()
        self._spare_root.unlink(missing_ok=True)
        abandon(self.path)  # A killed run may have begun one, with other settings.
        self._write_group(layout, header)

    def _write_group(self, layout: Layout, header: Mapping[str, Any]) -> None:
        with replacing(self.path) as draft:
            for name, content in _metadata(layout, header).items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)

    def clear(self, layout: Layout, header: Mapping[str, Any]) -> None:
        """Delete every chunk, and give all arrays their new chunk size in one step."""
        self._withdraw_markers()
        for name in self._variables():
            with suppress(FileNotFoundError):
                shutil.rmtree(self.path / name / "c")
        self._write_group(layout, header)

    def _withdraw_markers(self) -> None:
        markers = self._metadata_marker.parent
        markers.mkdir(parents=True, exist_ok=True)
        for match in listing(markers, _MARKER):
            (markers / match[0]).unlink()
        self._metadata_marker.unlink(missing_ok=True)
        sync(markers)

    def describe(self, layout: Layout, header: Mapping[str, Any]) -> None:
        """Bring shapes and attributes up to date. Chunks stay, even those beyond the last row."""
        files = _metadata(layout, header)
        self._metadata_marker.parent.mkdir(exist_ok=True)
        self._metadata_marker.unlink(missing_ok=True)
        finished = header["state"] == "finished"
        # The root's word "finished" is the first thing to go and the last to come.
        for name in sorted(files, key=lambda name: (name == "zarr.json") == finished):
            path = self.path / name
            if not path.exists() or path.read_bytes() != files[name]:
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as draft:
                    draft.write_bytes(files[name])
        write_text(self._spare_root, files["zarr.json"].decode())
        self._publish(self._metadata_marker, files)

    def write(self, chunk: int, tag: str, arrays: Arrays) -> None:
        """Store one whole chunk of every variable."""
        names = []
        for name, values in arrays.items():
            # Left to itself, Zarr would skip a chunk of zeros or NaN.
            array = zarr.open_array(self.path / name, mode="r+").with_config({"write_empty_chunks": True})
            start = chunk * array.chunks[0]
            if min(array.chunks[0], array.shape[0] - start) != len(values):
                raise RunError(f"{self.path} was resized while chunk {chunk} was being made.")
            array[start : start + len(values)] = values
            names.append(f"{name}/{array.metadata.encode_chunk_key((chunk,) + (0,) * (array.ndim - 1))}")
            for written in (Path(names[-1]), *Path(names[-1]).parents[:-1]):
                sync(self.path / written)
        self._publish(self.marker(chunk, tag), names)

    def _publish(self, marker: Path, names: Iterable[str]) -> None:
        write_text(marker, json.dumps({name: digest.of_file(self.path / name) for name in sorted(names)}))

    def read(self, rows: range) -> Arrays:
        return {
            name: np.asarray(zarr.open_array(self.path / name, mode="r")[rows.start : rows.stop])
            for name in self._variables()
        }

    def _variables(self) -> list[str]:
        return (self.header() or {}).get("row_variables", "").split()

    def marked(self) -> list[tuple[int, str]]:
        """Each marker's chunk and tag. Markers that have outlived their database do not count."""
        matches = listing(self.folder / "done", _MARKER) if self.path.exists() else []
        return sorted((int(match[1]), match[2]) for match in matches)

    def present(self) -> set[int]:
        """The chunks that have a file in every variable."""
        found = []
        for name in self._variables():
            chunks = self.path / name / "c"
            keys = (Path(folder, file) for folder, _, files in os.walk(chunks) for file in files if file.isdigit())
            found.append({int(key.parts[len(chunks.parts)]) for key in keys})
        return set.intersection(*found) if found else set()

    def faults(self, marker: Path) -> list[str]:
        """What differs from the checksums in a marker."""
        try:
            checksums = json.loads(marker.read_bytes())
        except (ValueError, FileNotFoundError):
            return [f"{marker.name}: its record in done/ is missing or damaged"]
        return [
            f"{name} is {'damaged' if (self.path / name).exists() else 'missing'}"
            for name, checksum in checksums.items()
            if not (self.path / name).is_file() or digest.of_file(self.path / name) != checksum
        ]

    def metadata_faults(self) -> list[str]:
        return self.faults(self._metadata_marker)

    def open(self, rows_per_task: int) -> xr.Dataset:
        """The variables as Dask arrays, finished or not."""
        return xr.open_zarr(self.path, chunks={"row": rows_per_task})

    def sweep(self) -> None:
        """Delete what killed writers left behind. Only for when nothing else is writing."""
        for path in [*self.path.rglob("*.partial"), *(self.folder / "done").glob(".*.partial")]:
            path.unlink(missing_ok=True)


def _variable(metadata: Mapping[str, Any], skipped_dims: int) -> Variable:
    """A stored array as the `Variable` that it was made from."""
    attributes = metadata["attributes"]
    dtype = "str" if metadata["data_type"] == "string" else metadata["data_type"]
    dims = tuple(metadata["dimension_names"][skipped_dims:])
    return Variable(attributes["units"], attributes["long_name"], dtype, dims)


def _metadata(layout: Layout, header: Mapping[str, Any]) -> dict[str, bytes]:
    """Every file of the group other than the chunks along `row`."""
    memory: dict[str, Any] = {}
    attributes = {**header, **stamp(FORMAT_VERSION), "row_variables": " ".join(layout.variables)}
    group = zarr.create_group(memory, attributes=attributes)
    for name, variable in [*layout.variables.items(), *((name, pair[0]) for name, pair in layout.fixed.items())]:
        if name in layout.fixed:
            shape = layout.fixed[name][1].shape
            dims, chunks = variable.dims or (name,), tuple(max(size, 1) for size in shape)
        else:
            shape = (header["rows"], *layout.row_shape(name))
            dims, chunks = ("row", *variable.dims), (header["chunk_rows"], *shape[1:])
        array = group.create_array(
            name,
            shape=shape,
            chunks=chunks,
            dtype=variable.dtype,
            fill_value=np.nan if np.dtype(variable.dtype).kind == "f" else None,
            compressors=[ZstdCodec(level=3), Crc32cCodec()],  # Without the CRC, a flipped bit reads as a number.
            dimension_names=dims,
            attributes={"units": variable.units, "long_name": variable.long_name},
            config={"write_empty_chunks": True},
        )
        if name in layout.fixed:
            array[...] = layout.fixed[name][1]
    with warnings.catch_warnings(action="ignore", category=ZarrUserWarning):  # "Not yet in the specification."
        zarr.consolidate_metadata(memory)
    return {name: buffer.to_bytes() for name, buffer in memory.items()}


def write_dataset(dataset: xr.Dataset, path: Path, more: Iterable[xr.Dataset] = (), along: str = "row") -> None:
    """Store a derived dataset as a Zarr group, whole or not at all. Any `more` extend it `along` a dimension."""
    with replacing(path) as draft, warnings.catch_warnings(action="ignore", category=ZarrUserWarning):
        for part in chain([dataset], more):
            # Zarr's specification has text of any length, and none of a fixed one.
            text = {name: values.astype(object) for name, values in part.variables.items() if values.dtype.kind == "U"}
            part.assign(text).drop_encoding().to_zarr(draft, append_dim=None if part is dataset else along)
        ownership.take_inventory(draft)
