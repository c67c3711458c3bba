"""Reading the text files that users write."""

from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from tyndall.core.errors import UserError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, max_megabytes: int) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(max_megabytes * 10**6 + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from None
    if len(content) > max_megabytes * 10**6:
        raise UserError(f"{path} is over the limit of {max_megabytes} MB for such a file. Is it the right one?")
    return str(decoded(content, path))


def decoded(content: bytes, path: Path) -> CharsetMatch:
    """In the first of our encodings that fits."""
    if not (matches := from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)):
        raise UserError(f"{path} is not a text file. Save it as UTF-8.")
    return min(matches, key=lambda match: _ENCODINGS.index(match.encoding))
