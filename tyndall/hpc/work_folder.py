"""The hidden folder in which a command keeps its finished work until its result is written."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tyndall.hpc.lock import locked


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """Have `folder` alone, and delete it if the `with` block ends well."""
    spent = folder.with_suffix(".spent")
    with _lock_of_lasting(folder):
        yield
        # Out of the way in one step: a later run must never go on from a half-deleted folder.
        shutil.rmtree(spent, ignore_errors=True)
        folder.rename(spent)
    shutil.rmtree(spent, ignore_errors=True)


def _lock_of_lasting(folder: Path) -> ExitStack:
    """A run that we waited for takes the folder along, lock and all. Then we start on a new one."""
    while True:
        with ExitStack() as stack:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                handle = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, handle)
                stack.enter_context(locked(folder))
                if os.path.samestat(os.fstat(handle), folder.stat()):
                    return stack.pop_all()
            except FileNotFoundError:
                if not folder.parent.is_dir():
                    raise
