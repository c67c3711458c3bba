"""The task that reads one file of an archive. It looks at no other file of that archive.

It stores the rows as a part. A file that cannot be read leaves a note, `<key>.rejected`, instead.
Either says what the file held, so that a copy of it is known again.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tyndall.core.atomic import write_text
from tyndall.core.errors import UserError, passing_fault
from tyndall.hpc import versions
from tyndall.hpc.layout import Layout, row_count
from tyndall.hpc.parts import Parts, label_of
from tyndall.hpc.runner import Task
from tyndall.hpc.versions import Content

Read = Callable[[Path], Mapping[str, ArrayLike]]
"""Reads one file. A `UserError` rejects the file without stopping the rest."""

_ROW_KEY_DIGITS = 15  # 60 bits of the name's hash, which leaves room to add a row's place.
_CONTENT_LINE = "\ncontent "  # Ends a note of rejection.


class Source(NamedTuple):
    """One block of an archive, in values that JSON can hold.

    Attributes:
        block: its number.
        name: the file, as the database records it.
        key: under which its rows are stored.
        paths: where the file is now, and then its companions.
    """

    block: int
    name: str
    key: str
    paths: list[str]


def block_name(block: int, name: str) -> str:
    """How messages refer to an archive's block."""
    return f"block {block} ({name})"


def task(source: Source, compute: Read, layout: Layout, parts: Parts) -> Task:
    """The work of reading and storing that file."""
    read = partial(_read, source, compute, layout, parts)
    return Task(f"block-{source.block}", block_name(source.block, source.name), read)


def rejection_reason(note: Path) -> str:
    """Why the file of that note was rejected."""
    return note.read_text(encoding="utf-8").rsplit(_CONTENT_LINE, maxsplit=1)[0]


def stored_content(record: Path) -> Content | None:
    """What the file held that a part or a note came from. Release 039646f did not store that."""
    if record.suffix == ".rejected":
        _, _, text = record.read_text(encoding="utf-8").rpartition(_CONTENT_LINE)
        return versions.parse_content(text)
    return versions.parse_content(label_of(record))


def _read(source: Source, compute: Read, layout: Layout, parts: Parts) -> None:
    paths = [Path(path) for path in source.paths]
    size = versions.size_of(paths)
    try:
        arrays = layout.conform(compute(paths[0]))
    except Exception as error:
        if passing_fault(error) or not versions.holder(paths[0]).exists():
            raise  # The machine is at fault, so the block fails, and the file is not rejected.
        if isinstance(error, UserError):
            reason = str(error)
        elif versions.size_of(paths) > size:
            reason = f"It was still being written ({type(error).__name__}: {error})."
        else:
            raise
        parts.folder.mkdir(exist_ok=True)
        note = f"{reason}{_CONTENT_LINE}{_content(source, paths, size)}"
        write_text(parts.folder / f"{source.key}.rejected", note)
        return
    first_row_key = np.uint64(int(source.key[:_ROW_KEY_DIGITS], 16))
    arrays["row_key"] = first_row_key + np.arange(row_count(arrays), dtype=np.uint64)
    parts.write(source.key, arrays, label=str(_content(source, paths, size)))


def _content(source: Source, paths: list[Path], size: int) -> Content:
    """The checksum describes what was read only if the files have not changed since the listing."""
    with suppress(PermissionError):
        checksum = versions.checksum_of(paths)
        if versions.key_of(source.name, paths) == source.key:
            return Content(size, checksum)
    return Content(size, "")
