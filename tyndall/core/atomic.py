"""Files and folders that appear whole or not at all, even if the machine loses power.

A file takes its place in one rename. A folder needs two, since a rename cannot replace a folder that has files in
it. So a note beside it first says which draft is whole, and if the writer is killed, `recover` finishes the swap.
"""

import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tyndall.core import ownership


def sync(path: Path) -> None:
    """Force a file's bytes, or a folder's entries, onto the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a spare path. The file or folder made there takes the place of `target` if the block succeeds.

    Whatever tyndall did not write in an earlier folder moves into the new one. A link to a folder is followed, so
    the new folder lies on the same disk as the old.
    """
    target = _followed(target)
    token = uuid.uuid4().hex
    draft = _beside(target, token, "partial")
    try:
        yield draft
        for path in [*draft.rglob("*"), draft]:
            sync(path)
        if not draft.is_dir():
            draft.replace(target)
            sync(target.parent)
            return
        _finish_swap(target)  # That of an earlier writer, who was killed.
    except BaseException:
        _remove(draft)
        raise
    if target.is_file():
        target.unlink()  # A folder cannot be renamed over it.
    _note(target).write_text(token, encoding="ascii")
    sync(_note(target))
    _finish_swap(target)


def recover(target: Path) -> None:
    """Put in its place a folder that a killed writer had finished, and delete the drafts that were not.

    Only for when nothing else is writing `target`.
    """
    _finish_swap(_followed(target))
    abandon(target)


def abandon(target: Path) -> None:
    """Delete the drafts of `target`, finished or not. Only for when nothing else is writing it."""
    target = _followed(target)
    _note(target).unlink(missing_ok=True)
    for path in target.parent.glob(f".{glob.escape(target.name)}.*.partial"):
        _remove(path)


def awaits_swap(target: Path) -> bool:
    """Whether a finished folder has yet to take the place of `target`, which may then be absent."""
    return _note(_followed(target)).exists()


def check_reachable(target: Path) -> None:
    """Refuse a link to nowhere, unless it lacks its folder only because a swap was cut short."""
    if not awaits_swap(target):
        ownership.check_reachable(target)


def write_text(target: Path, text: str) -> None:
    """Write a UTF-8 file atomically."""
    with replacing(target) as draft:
        draft.write_text(text, encoding="utf-8")


def _followed(target: Path) -> Path:
    if target.is_symlink() and not target.is_file():
        return target.resolve()
    return target


def _beside(target: Path, token: str, kind: str) -> Path:
    return target.with_name(f".{target.name}.{token}.{kind}")


def _note(target: Path) -> Path:
    return target.with_name(f".{target.name}.swap")


def _finish_swap(target: Path) -> None:
    """Take whichever steps of the noted swap are still to be taken."""
    try:
        token = _note(target).read_text(encoding="ascii")
    except FileNotFoundError:
        return
    draft = _beside(target, token, "partial")
    displaced = _beside(target, token, "old")
    if draft.exists():
        if target.exists() and displaced.exists():  # Someone made a new folder in the gap that a kill had left.
            _carry_strangers(target, draft)
            _remove(target)
        elif target.exists():
            target.rename(displaced)
        draft.rename(target)
        sync(target.parent)
    if displaced.exists():
        _carry_strangers(displaced, target)
        _remove(displaced)
    _note(target).unlink(missing_ok=True)


def _carry_strangers(old: Path, new: Path) -> None:
    """Without an inventory, only the names that the new folder has too count as ours."""
    ours = ownership.inventory(old)
    if ours is None:
        ours = {path.relative_to(new).as_posix() for path in new.rglob("*")}
    for relative in list(ownership.strangers(old, ours)):
        place = new / relative
        while os.path.lexists(place):
            place = place.with_name(f"{place.name}.kept")
        place.parent.mkdir(parents=True, exist_ok=True)
        (old / relative).rename(place)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
