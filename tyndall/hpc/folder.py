"""The places in an output folder that a database writes, and whether they are free for it."""

from pathlib import Path

from tyndall.core.atomic import check_reachable
from tyndall.core.errors import UserError

_WORKING_FOLDERS = ("done", "parts", "failed")
_SIGNS_OF_A_JOB = (".lock", "database.zarr", "done/header")


def check_mounted(folder: Path) -> None:
    """Refuse a database whose disk is away.

    Taken for absent, it would be started afresh, and its records lost.
    """
    for name in ("database.zarr", *_WORKING_FOLDERS):
        check_reachable(folder / name)
    store = folder / "database.zarr"
    is_empty = store.is_dir() and not any(store.iterdir())
    if is_empty and (folder / "done" / "header").exists():
        remedy = "Mount its disk, or remove it to start afresh."
        raise UserError(f"{store} held a database, and is now empty. {remedy}")


def check_free(folder: Path) -> None:
    """Refuse to start a first database where someone else's folders have the names of its own."""
    if any((folder / name).exists() for name in _SIGNS_OF_A_JOB):
        return
    for name in _WORKING_FOLDERS:
        if is_occupied(folder / name):
            remedy = "Move it, or choose another `output`."
            raise UserError(f"{folder / name} was not made by a job. {remedy}")


def is_occupied(path: Path) -> bool:
    """Whether there is a file at `path`, or a folder with something in it."""
    if path.is_dir():
        return any(path.iterdir())
    return path.exists()
