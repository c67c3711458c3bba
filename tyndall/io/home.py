"""Paths that start at a home folder."""

import os
from pathlib import Path


def expand_home(path: str | Path) -> Path:
    """The path with `~` or `~user` as that home folder. As in a shell, `~` stays if there is no such user."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  Path.expanduser would raise.
