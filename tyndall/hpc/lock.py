"""One writer at a time in a job's output folder."""

import errno
import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

log = logging.getLogger(__name__)

# Some Lustre mounts have no locks. Two runs of one job then repeat work, but write the same bytes.
_NO_LOCKS_HERE = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def locked(folder: Path, shared: bool = False, name: str = ".lock") -> Iterator[None]:
    """Wait for other runs on `folder` to end, and keep new ones out.

    The system lets go of the lock however its holder dies. Shards and the tasks of one Slurm array
    hold it `shared`. Locks of different names do not exclude each other.
    """
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    with _lock_file(folder, name) as file:
        if not _take_at_once(file, mode):
            log.info("Another run is working in %s. Waiting for it to end.", folder)
            fcntl.flock(file, mode)
        yield


@contextmanager
def locked_if_free(folder: Path, name: str = ".lock") -> Iterator[bool]:
    """The same without waiting. It yields whether the lock was free, and so is now held."""
    with _lock_file(folder, name) as file:
        yield _take_at_once(file, fcntl.LOCK_EX)


def _lock_file(folder: Path, name: str) -> IO[str]:
    folder.mkdir(parents=True, exist_ok=True)
    return (folder / name).open("a+")


def _take_at_once(file: IO[str], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in _NO_LOCKS_HERE:
            raise
    return True
