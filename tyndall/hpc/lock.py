"""One writer at a time in a job's output folder."""

import errno
import fcntl
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

log = logging.getLogger(__name__)

# Some Lustre mounts have no locks. Two runs of one job then repeat work, but write the same bytes.
_NO_LOCKS_HERE = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def locked(folder: Path, shared: bool = False) -> Iterator[None]:
    """Wait for other runs on `folder` to end, and keep new ones out.

    The system lets go of the lock however its holder dies. Tasks of one Slurm array hold it
    `shared`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    with (folder / ".lock").open("a+") as file:
        try:
            fcntl.flock(file, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            log.info("Another run is working in %s. Waiting for it to end.", folder)
            fcntl.flock(file, mode)
        except OSError as error:
            if error.errno not in _NO_LOCKS_HERE:
                raise
        yield
