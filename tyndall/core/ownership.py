"""Telling what tyndall wrote in a folder from what someone else put there."""

import json
import os
from collections.abc import Container, Iterator
from pathlib import Path

from tyndall.core.errors import UserError

INVENTORY = ".tyndall-files"


def take_inventory(folder: Path) -> None:
    """Record that tyndall wrote all that is now in `folder`."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))
    (folder / INVENTORY).write_text(json.dumps([*names, INVENTORY]), encoding="utf-8")


def inventory(folder: Path) -> set[str] | None:
    """The relative paths that tyndall wrote in `folder`, or None if it has no record of them."""
    try:
        return set(json.loads((folder / INVENTORY).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def strangers(folder: Path, ours: Container[str]) -> Iterator[Path]:
    """The relative paths of what `ours` does not list. A stranger's folder is given whole, and not entered."""
    for parent, folders, files in os.walk(folder):
        for name in sorted(folders + files):
            relative = Path(parent, name).relative_to(folder)
            if relative.as_posix() not in ours:
                yield relative
                if name in folders:
                    folders.remove(name)


def check_reachable(path: Path) -> None:
    """Refuse a path that passes through a link to nowhere: what it led to may only be away."""
    for step in (path, *path.parents):
        if step.is_symlink() and not step.exists():
            raise UserError(
                f"{step} is a link to {step.readlink()}, which is not there. Mount that disk, or remove the link."
            )
