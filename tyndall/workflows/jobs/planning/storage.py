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

_COMPRESSED_BYTES_PER_S = 50e6  # Roughly, for one core. It matters only where rows cost next to nothing.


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
    plain = job.database.model_copy(update={"grow": None})  # One that grows ends with the same chunks.
    with TemporaryDirectory() as scratch:
        empty = database_of(replace(job, database=plain, output=Path(scratch, "empty")))
        empty.begin(definition)
        metadata = _files_in(empty.folder)
        metadata_bytes = _bytes_of(metadata)
        chunk_rows = min(empty.store.attribute("chunk_rows"), math.ceil(rows))
        block_rows = math.ceil(rows / blocks)
        of_a_chunk = _joined(samples, chunk_rows)
        of_a_block = _joined(samples, block_rows)
        chunk_s, row_bytes, marker_bytes = _try_a_chunk(Store(Path(scratch, "chunk")), definition, of_a_chunk)
        part_s, part_row_bytes = _try_a_part(Parts(Path(scratch, "parts")), of_a_block)

    chunks = math.ceil(rows / chunk_rows)
    disk_bytes = metadata_bytes + rows * row_bytes + chunks * marker_bytes
    files = len(metadata) + chunks * (len(of_a_chunk) + 1)
    if empty.keeps_parts:
        disk_bytes += rows * part_row_bytes
        files += blocks
    seconds = chunks * _scaled(chunk_s, of_a_chunk, chunk_rows)
    if empty.keeps_parts or chunks < blocks:
        seconds += blocks * _scaled(part_s, of_a_block, block_rows)
    return Storage(disk_bytes, files, chunk_rows * _memory_per_row(of_a_chunk), seconds / blocks)


def _scaled(trial_s: float, trial: Arrays, rows: int) -> float:
    """The time to store so many rows. A smaller trial spends nearly all of its own on opening and syncing files."""
    further_bytes = (rows - row_count(trial)) * _memory_per_row(trial)
    return trial_s + further_bytes / _COMPRESSED_BYTES_PER_S


def _memory_per_row(arrays: Arrays) -> float:
    return sum(values.nbytes for values in arrays.values()) / row_count(arrays)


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
