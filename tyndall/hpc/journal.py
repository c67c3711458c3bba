"""The results of finished calls, kept on disk for a run that takes over from one that was cut short."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import cloudpickle
from dask.delayed import Delayed

from tyndall.core.version import VERSION
from tyndall.hpc.task import stop_if_disk_is_full

_MOST_BYTES = 2**31
_MOST_OF_FREE_DISK = 0.1
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_KEY_DIGITS = 32


class Journal:
    """A folder with a file for each result, named by all that went into it.

    A result that is torn, damaged or too large for the journal's share of the disk is computed again.

    Args:
        folder: it is made for the first result.
        inputs: whatever else the results depend on, such as files that the calls find by themselves.
    """

    def __init__(self, folder: Path, inputs: Iterable[object] = ()) -> None:
        self.folder = folder
        self._common = fingerprint((VERSION, list(inputs)))
        self._room: float | None = None

    def key(self, function_fingerprint: str, item: object) -> str:
        """What the result of one call is kept under."""
        return fingerprint((self._common, function_fingerprint, item))

    def read(self, key: str) -> bytes | None:
        """The result, if it is kept and whole."""
        try:
            with self._path(key).open("rb") as file:
                if not _only_we_could_write(os.fstat(file.fileno())):
                    return None  # To load a pickle is to run its author's code.
                checksum = file.read(_CHECKSUM_BYTES)
                result = file.read()
        except OSError:
            return None
        if hashlib.sha256(result).digest() != checksum:
            return None
        return result

    def write(self, key: str, result: bytes) -> None:
        """Keep a result, if there is room for it."""
        try:
            if self._room is None:
                self._room = self._make_folder()
            if len(result) > self._room:
                return
            self._room -= len(result)
            path = self._path(key)
            path.unlink(missing_ok=True)
            path.touch(mode=0o600, exist_ok=False)
            if not _only_we_could_write(path.stat()):
                path.unlink()  # This file system keeps no owners, so `read` would never trust it.
                return
            with path.open("wb") as file:
                file.write(hashlib.sha256(result).digest())
                file.write(result)
        except OSError as error:
            stop_if_disk_is_full(error)
            raise

    def note_traceback(self, text: str) -> Path:
        """Keep the traceback of the call that stopped the run, and return its file."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / "traceback"
        path.write_text(text, encoding="utf-8")
        return path

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.pickle"

    def _make_folder(self) -> float:
        """Returns how many more bytes it may hold."""
        self.folder.mkdir(parents=True, exist_ok=True)
        held = sum(path.stat().st_size for path in self.folder.iterdir())
        free = shutil.disk_usage(self.folder).free
        return min(_MOST_BYTES - held, _MOST_OF_FREE_DISK * free)


def fingerprint(value: object) -> str:
    """A digest of a function or its data, and of the state of each file whose path is in them."""
    pickled = BytesIO()
    _Fingerprinter(pickled).dump(value)
    return hashlib.sha256(pickled.getbuffer()).hexdigest()[:_KEY_DIGITS]


class _Fingerprinter(cloudpickle.Pickler):
    """Its pickles are the same in every process, and are never loaded."""

    def persistent_id(self, value: object) -> str | None:
        if isinstance(value, Path):
            return _file_state(value)
        if isinstance(value, set | frozenset):  # Each process has its own order.
            return " ".join(sorted(fingerprint(member) for member in value))
        if isinstance(value, Delayed):  # Dask names a block by all that it is made from.
            return str(value.key)
        return None


def _file_state(path: Path) -> str:
    """The state of the file itself, or of the zip file or workbook that it is part of."""
    state = f"{path} {path.absolute()}"
    for holder in (path, *path.parents):
        with suppress(OSError):
            status = holder.stat()
            if stat.S_ISREG(status.st_mode):
                state += f" {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            break
    return state


def _only_we_could_write(status: os.stat_result) -> bool:
    writable_by_others = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return status.st_uid == os.getuid() and not writable_by_others
