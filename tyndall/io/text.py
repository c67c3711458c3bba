"""Opening the files that users bring, packed or not, and reading text from them."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from charset_normalizer import CharsetMatch, from_bytes

from tyndall.core.errors import UserError, passing_fault

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PACKING_FAULTS = (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile, NotImplementedError)
_ZIP_PASSWORD_FLAG = 1
_READ_BYTES = 2**20


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a plain file, a .gz file, or a .zip file with one member."""
    try:
        with path.open("rb") as file:
            yield _unpacked(file, path)
    except _PACKING_FAULTS as error:
        raise UserError(f"{path} is cut off or damaged, and cannot be unpacked ({error}).") from None
    except OSError as error:
        if passing_fault(error):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise UserError(f"{path}: {error.strerror}.") from None


def _unpacked(file: IO[bytes], path: Path) -> IO[bytes]:
    if path.suffix.lower() == ".gz":
        return cast(IO[bytes], gzip.open(file))
    if path.suffix.lower() == ".zip":
        archive = zipfile.ZipFile(file)
        members = archive.infolist()
        if len(members) != 1 or members[0].flag_bits & _ZIP_PASSWORD_FLAG:
            raise UserError(f"{path} must hold one file, without a password. Unpack it.")
        return archive.open(members[0])
    return file


def read_text(path: Path, max_megabytes: int) -> str:
    """A whole text file. One that unpacks to more than the limit is refused."""
    content = bytearray()
    with opened(path) as file:
        # Asking for the whole limit at once would reserve that much memory.
        for piece in iter(lambda: file.read(_READ_BYTES), b""):
            content += piece
            if len(content) > max_megabytes * 10**6:
                raise UserError(f"{path} is over the limit of {max_megabytes} MB for such a file. Is it the right one?")
    return str(decoded(bytes(content), path))


def decoded(content: bytes, path: Path) -> CharsetMatch:
    """The text in the first of our encodings that fits."""
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)
    if not matches:
        raise UserError(f"{path} is not a text file. Save it as UTF-8.")
    return min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
