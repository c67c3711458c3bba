"""The finished blocks of a database as they are now, to read while others are still being written.

A database never changes a file: it replaces or deletes it. So a folder of hard links stays as it was,
and takes no space until the database moves on.
"""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from tyndall.hpc.database import Database
from tyndall.hpc.store import Store


def take_snapshot(database: Database, folder: Path) -> None:
    """Make `folder` the output folder of a database with the blocks that `database` has finished.

    This needs no lock. Parts are taken first: one that is packed meanwhile is then found in its chunk.
    """
    store = database.store
    copy = Store(folder)
    for part in [*database.parts.folder.glob("[!.]*"), *database.folder.glob("rounds/[!.]*")]:
        _link(part, folder / part.relative_to(database.folder))
    if not database.keeps_parts:  # Otherwise its chunks are packed afresh, as new parts shift their rows.
        for chunk, tag in store.marked():
            _link_chunk(store, copy, chunk, tag)
    for file in _metadata(store):
        _link(file, copy.path / file.relative_to(store.path))


def _link_chunk(store: Store, copy: Store, chunk: int, tag: str) -> None:
    try:
        files = json.loads(store.marker(chunk, tag).read_bytes())
    except (FileNotFoundError, ValueError):  # It was withdrawn, or is damaged. The block then counts as missing.
        return
    for name in files:
        _link(store.path / name, copy.path / name)
    _link(store.marker(chunk, tag), copy.marker(chunk, tag))


def _metadata(store: Store) -> list[Path]:
    """Every file of the group but for the chunks of rows."""
    along_row = store.layout().variables
    files = list(store.path.glob("*.json"))
    for array in store.path.glob("*/"):
        if array.name in along_row:
            files += array.glob("*.json")
        else:
            files += [path for path in array.rglob("*") if path.is_file()]
    return files


def _link(source: Path, target: Path) -> None:
    """A file that has gone meanwhile is passed over."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        try:
            os.link(source, target)
        except OSError:  # The database is on another disk, or on one without hard links.
            shutil.copyfile(source, target)
