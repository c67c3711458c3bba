"""Opening the files that users bring, packed or not, and reading text from them."""

import codecs
import gzip
import io
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, AnyStr, cast

from charset_normalizer import from_bytes

from tyndall.core.errors import UserError, passing_fault
from tyndall.io import containers

MAX_LINE = 2**22
"""Characters in one line. An export with a column for each of 200,000 scans comes near it."""

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp932"]  # The last is Shift JIS, which Japanese instruments write.
_PACKING_FAULTS = (EOFError, zlib.error, zipfile.BadZipFile, gzip.BadGzipFile, NotImplementedError)
_BLOCK_BYTES = 2**20


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The bytes of a plain file, a .gz file or a member of a .zip file. A sheet of a workbook comes as CSV."""
    outer, inner = containers.locate(path)
    try:
        with outer.open("rb") as file:
            yield _unpacked(file, outer, inner)
    except _PACKING_FAULTS as error:
        raise UserError(f"{path} is cut off or damaged, and cannot be unpacked ({error}).") from None
    except OSError as error:
        if passing_fault(error):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise UserError(f"{path}: {error.strerror}.") from None


def _unpacked(file: IO[bytes], path: Path, inner: str | None) -> IO[bytes]:
    suffix = path.suffix.lower()
    if suffix == ".gz":
        return cast(IO[bytes], gzip.open(file))
    if suffix == ".zip":
        archive = zipfile.ZipFile(file)
        member = containers.chosen_member(archive, inner, path)
        if member.filename.lower().endswith(".zip"):
            raise UserError(f"{path} holds another zip file, {member.filename}. Unpack it.")
        return _unpacked(archive.open(member), path / member.filename.lstrip("/"), None)
    if suffix in containers.WORKBOOKS:
        return io.BytesIO(_sheet(_workbook_bytes(file, path), inner, path))
    if suffix in (".xls", ".ods"):
        raise UserError(f"{path} is in a format that tyndall does not read. Save it as .xlsx or CSV.")
    return file


def _workbook_bytes(file: IO[bytes], path: Path) -> bytes:
    from tyndall.io.workbook import MAX_MEGABYTES

    return b"".join(_limited(iter(lambda: file.read(_BLOCK_BYTES), b""), MAX_MEGABYTES, path))


@lru_cache(maxsize=1)  # A reader opens its file several times, and parsing a workbook is slow.
def _sheet(content: bytes, name: str | None, path: Path) -> bytes:
    from tyndall.io.workbook import sheet_as_csv

    return sheet_as_csv(io.BytesIO(content), name, path)


def read_text(path: Path, max_megabytes: int) -> str:
    """A whole text file. One that unpacks to more than the limit is refused."""
    return "".join(_limited(_text_blocks(path), max_megabytes, path))


def line_blocks(path: Path, max_megabytes: int | None = None) -> Generator[list[str], None, None]:
    """The lines of a text file of any size, about a megabyte at a time, without their endings."""
    blocks = _text_blocks(path)
    if max_megabytes:
        blocks = _limited(blocks, max_megabytes, path)
    lines_before = 0
    unfinished = ""
    for block in blocks:
        text = unfinished + block
        ended = text.rstrip("\r")  # The next block may start with the line feed that belongs to this return.
        *lines, last = _with_line_feeds(ended).split("\n")
        unfinished = last + text[len(ended) :][:2]
        first = lines[0] if lines else last
        if len(first) > MAX_LINE:
            raise UserError(
                f"{path}, line {lines_before + 1}: over {MAX_LINE:,} characters long. Is this the right file?"
            )
        lines_before += len(lines)
        yield lines
    if unfinished:
        yield [unfinished.rstrip("\r")]


def _with_line_feeds(text: str) -> str:
    if "\r" not in text:
        return text
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _limited(blocks: Iterator[AnyStr], max_megabytes: int, path: Path) -> Iterator[AnyStr]:
    size = 0
    for block in blocks:
        size += len(block)
        if size > max_megabytes * 10**6:
            raise UserError(f"{path} is over the limit of {max_megabytes} MB for such a file. Is it the right one?")
        yield block


def _text_blocks(path: Path) -> Iterator[str]:
    """Each block is decoded by itself, because the first letter outside ASCII may come anywhere."""
    with opened(path) as file:
        block = file.read(_BLOCK_BYTES)
        is_utf_16 = block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        byte_order_mark = block[:2] if is_utf_16 else b""
        block = block.removeprefix(byte_order_mark)
        while block:
            if not is_utf_16:
                block += file.readline(_BLOCK_BYTES)  # So that no character is cut in two.
            text = _decoded(byte_order_mark + block, path)
            yield text.replace("\N{BYTE ORDER MARK}", "").replace("\0", "")  # Joined files have marks within.
            block = file.read(_BLOCK_BYTES)


def _decoded(content: bytes, path: Path) -> str:
    """The text in the first of our encodings that fits."""
    if content.isascii():
        return content.decode("ascii")
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)
    if not matches:
        raise UserError(f"{path} is not a text file. Save it as UTF-8.")
    return str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding)))
