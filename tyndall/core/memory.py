"""How much memory this process may count on."""

import os
import resource
from contextlib import suppress
from pathlib import Path


def memory_limit() -> int:
    """The least of the machine's memory, the process's own limit, and those of a container or Slurm job, in bytes."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controllers)
            for folder in [Path(group), *Path(group).parents] if name else []:
                with suppress(OSError, ValueError):
                    limits.append(int(Path(f"/sys/fs/cgroup/{controllers}/{folder}/{name}").read_text()))
    return min(limit for limit in limits if limit > 0)
