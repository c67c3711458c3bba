"""Opening the files that users bring, packed or not, and reading text from them."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from charset_normalizer import CharsetMatch, from_bytes

from tyndall.core.errors import UserError, passing_fault

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PACKING_FAULTS = (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile, NotImplementedError)


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a plain file, a .gz file, or a .zip file with one member."""
    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(path.open("rb"))
            if path.suffix.lower() == ".gz":
                file = gzip.open(file)  # noqa: SIM115
            elif path.suffix.lower() == ".zip":
                archive = zipfile.ZipFile(file)
                if len(archive.infolist()) != 1 or archive.infolist()[0].flag_bits & 1:
                    raise UserError(f"{path} must hold one file, without a password. Unpack it.")
                file = archive.open(archive.infolist()[0])
            yield file
    except _PACKING_FAULTS as error:
        raise UserError(f"{path} is cut off or damaged, and cannot be unpacked ({error}).") from None
    except OSError as error:
        if passing_fault(error):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise UserError(f"{path}: {error.strerror}.") from None


def read_text(path: Path, max_megabytes: int) -> str:
    with opened(path) as file:
        content = b""
        # Asking for the whole limit at once would reserve that much memory.
        while len(content) <= max_megabytes * 10**6 and (more := file.read(max(len(content), 2**20))):
            content += more
    if len(content) > max_megabytes * 10**6:
        raise UserError(f"{path} is over the limit of {max_megabytes} MB for such a file. Is it the right one?")
    return str(decoded(content, path))


def decoded(content: bytes, path: Path) -> CharsetMatch:
    """In the first of our encodings that fits."""
    if not (matches := from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)):
        raise UserError(f"{path} is not a text file. Save it as UTF-8.")
    return min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
