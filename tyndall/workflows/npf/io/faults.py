"""Telling a fault of the machine from a fault of the file, where a library reports both alike."""

import errno
import os
import re

from tyndall.core.errors import passing_fault

_NO_MEMORY = re.compile(r"C error: out of memory|NetCDF: Memory allocation|^Cannot allocate memory")
_NO_DISK = re.compile(r"NetCDF: I/O failure|^Input/output error|^Stale file handle")


def raise_if_passing(error: Exception) -> None:
    """Raise the machine's fault behind `error`, if any, so that the file is retried, not refused.

    pandas's parser and the NetCDF library give such faults in words, as a ValueError or a
    RuntimeError.
    """
    fault = passing_fault(error)
    if fault:
        raise fault from None
    if _NO_MEMORY.search(str(error)):
        raise MemoryError(str(error)) from None
    if _NO_DISK.search(str(error)):
        raise OSError(errno.EIO, f"{os.strerror(errno.EIO)} ({error})") from None
