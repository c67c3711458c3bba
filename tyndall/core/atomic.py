"""Files and folders that appear whole or not at all, even if the machine loses power."""

import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def sync(path: Path) -> None:
    """Force a file's bytes, or a folder's entries, onto the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a spare path. The file or folder made there takes the place of `target` if the block succeeds."""
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
    displaced = draft.with_suffix(".old")
    try:
        yield draft
        for path in [*draft.rglob("*"), draft]:
            sync(path)
        if draft.is_dir() and target.is_dir():
            target.rename(displaced)  # A rename cannot replace a folder that has files in it.
        draft.replace(target)
        sync(target.parent)
    finally:
        if displaced.exists() and not target.exists():
            displaced.rename(target)
        _remove(draft)
        _remove(displaced)


def sweep(target: Path) -> None:
    """Delete the drafts of `target` that killed writers left. Only for when nothing else is writing it."""
    for path in target.parent.glob(f".{glob.escape(target.name)}.*.partial"):
        _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    """Write a UTF-8 file atomically."""
    with replacing(target) as draft:
        draft.write_text(text, encoding="utf-8")
