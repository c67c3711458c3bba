"""The room that a database takes, from a trial with some of its rows in a folder that is then deleted."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tyndall.hpc.database import Definition
from tyndall.hpc.layout import Arrays, row_count
from tyndall.hpc.parts import Parts, PartSlice, gather
from tyndall.hpc.store import Store
from tyndall.workflows.jobs.databases import database_of
from tyndall.workflows.jobs.job import Job


@dataclass(frozen=True)
class Storage:
    """What storing a whole database takes.

    Attributes:
        disk_bytes: in its files.
        files: how many those are, which a quota may limit too.
        chunk_bytes: the memory of one chunk's rows.
        seconds_per_block: to write a block, and its share of packing it.
    """

    disk_bytes: float
    files: int
    chunk_bytes: float
    seconds_per_block: float


def try_storing(job: Job, definition: Definition, samples: list[Arrays], rows: float, blocks: int) -> Storage:
    """For a database of so many rows and blocks, of which `samples` has a few."""
    arrays = _joined(samples, definition.layout.full_chunk_rows)
    sampled_rows = row_count(arrays)
    plain = job.database.model_copy(update={"grow": None})  # One that grows ends with the same chunks.
    with TemporaryDirectory() as scratch:
        empty = database_of(replace(job, database=plain, output=Path(scratch, "empty")))
        empty.begin(definition)
        metadata = _files_in(empty.folder)
        metadata_bytes = _bytes_of(metadata)
        chunk_rows = empty.store.attribute("chunk_rows")
        chunk_s, row_bytes, marker_bytes = _try_a_chunk(Store(Path(scratch, "chunk")), definition, arrays)
        part_s, part_row_bytes = _try_a_part(Parts(Path(scratch, "parts")), arrays)

    chunks = math.ceil(rows / chunk_rows)
    disk_bytes = metadata_bytes + rows * row_bytes + chunks * marker_bytes
    files = len(metadata) + chunks * (len(arrays) + 1)
    if empty.keeps_parts:
        disk_bytes += rows * part_row_bytes
        files += blocks
    # Time goes by the file while files are small, and by the row once they are large.
    seconds = chunks * chunk_s * max(min(chunk_rows, rows) / sampled_rows, 1.0)
    if empty.keeps_parts or chunks < blocks:
        seconds += part_s * rows / sampled_rows
    memory_per_row = sum(values.nbytes for values in arrays.values()) / sampled_rows
    return Storage(disk_bytes, files, memory_per_row * min(chunk_rows, rows), seconds / blocks)


def _joined(samples: list[Arrays], most_rows: int) -> Arrays:
    return {name: np.concatenate([sample[name] for sample in samples])[:most_rows] for name in samples[0]}


def _try_a_chunk(store: Store, definition: Definition, arrays: Arrays) -> tuple[float, float, int]:
    """The seconds to write it, its bytes for each row, and those of its marker."""
    rows = row_count(arrays)
    store.create(definition.layout, {"rows": rows, "chunk_rows": rows, "state": "unfinished"})
    empty_bytes = _bytes_of(_files_in(store.path))
    start = time.perf_counter()
    store.write(0, "0", arrays)
    seconds = time.perf_counter() - start
    row_bytes = (_bytes_of(_files_in(store.path)) - empty_bytes) / rows
    return seconds, row_bytes, store.marker(0, "0").stat().st_size


def _try_a_part(parts: Parts, arrays: Arrays) -> tuple[float, float]:
    """The seconds to write it and read it back, and its bytes for each row."""
    rows = row_count(arrays)
    path = parts.path("trial", rows)
    start = time.perf_counter()
    parts.write("trial", arrays)
    gather([PartSlice(path, range(rows))], arrays)
    return time.perf_counter() - start, path.stat().st_size / rows


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _bytes_of(files: list[Path]) -> int:
    return sum(path.stat().st_size for path in files)
