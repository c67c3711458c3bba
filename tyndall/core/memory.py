"""How much memory this process may count on."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""By controller. Version 2 of control groups names none."""


def memory_limit() -> int:
    """The least of the machine's memory, the process's own limit, and those of a container or Slurm job, in bytes."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    own_limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    limits = [physical, own_limit]
    with suppress(OSError):  # A system may have no control groups.
        limits.extend(_group_limits())
    return min(limit for limit in limits if limit > 0)


def _group_limits() -> Iterator[int]:
    """The limits of this process's control groups, and of every group above them."""
    for line in _OWN_GROUPS.read_text().splitlines():
        _, controller, group = line.split(":", 2)
        if controller not in _LIMIT_FILES:
            continue
        own_group = Path(group.lstrip("/"))
        for folder in [own_group, *own_group.parents]:
            file = _GROUPS / controller / folder / _LIMIT_FILES[controller]
            with suppress(OSError, ValueError):  # It is absent, or says "max".
                yield int(file.read_text())
