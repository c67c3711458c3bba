"""A folder that is only ever read: on a disk, or wherever fsspec can reach."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import fsspec
from fsspec.asyn import AsyncFileSystem
from zarr.storage import FsspecStore

from tyndall.core.errors import RunError, UserError
from tyndall.core.urls import is_url, without_secrets

_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


@dataclass(frozen=True)
class Place:
    """The files under a path or a URL.

    It holds no credentials, so it can be sent to a worker or stored. Each process finds its own, as
    fsspec does.

    Attributes:
        location: the path or URL.
        inside: a folder under it, with a closing slash, in which the files lie.
    """

    location: str
    inside: str = ""

    def folder(self, name: str) -> "Place":
        """The place of a folder in this one."""
        return Place(self.location, f"{self.inside}{name}/")

    def read(self, name: str, start: int | None = None) -> bytes | None:
        """A file's bytes from `start`, which may count from its end. None if there is no such file."""
        files, root = _file_system(self.location)
        try:
            return files.cat_file(f"{root}{self.inside}{name}", start=start)
        except _ABSENT:
            return None
        except PermissionError as error:
            raise UserError(f"{self.location} may not be read: {_cause(error)}") from None
        except MemoryError:
            raise
        except Exception as error:  # Each protocol's library has errors of its own.
            raise RunError(f"{self.location} cannot be read: {_cause(error)}") from None

    def zarr_store(self) -> FsspecStore:
        """These files for Zarr to read. A missing chunk is an error, and never the fill value."""
        return FsspecStore(_ForZarr(self._read_or_fail), read_only=True, path="")

    def _read_or_fail(self, name: str) -> bytes:
        content = self.read(name)
        if content is None:
            raise RunError(f"{self.location}: {name} is missing. It is damaged, or its job is writing it.")
        return content


class _ForZarr(AsyncFileSystem):
    """The one call that Zarr makes to read a group whose metadata is consolidated."""

    cachable = False

    def __init__(self, read: Callable[[str], bytes]) -> None:
        super().__init__(asynchronous=True)
        self._read = read

    async def _cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        content = await asyncio.to_thread(self._read, path.lstrip("/"))
        return content[start:end]


@lru_cache
def _file_system(location: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """The file system of a location, and the start of the paths there."""
    if not is_url(location):
        return fsspec.filesystem("file"), f"{location}/"  # So that "::" in a name is no chain of URLs.
    try:
        files, root = fsspec.url_to_fs(location)
    except ImportError as error:
        raise UserError(f"{location} needs a package that is not installed. {_how_to_install(error)}") from None
    except Exception as error:  # Some protocols connect at once.
        raise UserError(f"{location} cannot be opened: {_cause(error)}") from None
    if not root:  # As at the top of a zip file.
        return files, ""
    return files, f"{root.rstrip('/')}/"


def _how_to_install(error: ImportError) -> str:
    if "s3fs" in str(error):
        return "It is s3fs, of the extra `s3`. In tyndall's folder, run: pip install '.[s3]'"
    return str(error)


def _cause(error: Exception) -> str:
    return without_secrets(f"{error} ({type(error).__name__}).")
