"""Files inside files. `downloads.zip/site.csv` names a member of a zip file, and `book.xlsx/2024` a sheet."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path, PurePosixPath

from tyndall.core.errors import UserError, suggestion

WORKBOOKS = (".xlsx", ".xlsm")
_WITH_PART = re.compile(r"(?P<files>.*\.(zip|xls[xm]))/(?P<part>[^*?]+)", re.IGNORECASE)
_PASSWORD_FLAG = 1
_NAMES_SHOWN = 10


def locate(path: Path) -> tuple[Path, str | None]:
    """The file on disk that holds `path`, and the member or sheet that `path` names in it, if any."""
    for parent in path.parents:
        if parent.suffix.lower() in (".zip", *WORKBOOKS) and parent.is_file():
            return parent, path.relative_to(parent).as_posix()
    return path, None


def on_disk(path: Path) -> Path:
    """The file itself, or the zip file or workbook that it is part of."""
    return locate(path)[0]


def split_pattern(pattern: str) -> tuple[str, str]:
    """A pattern such as `raw/*.xlsx/June` as the pattern of its files, and the part that it names in each."""
    match = _WITH_PART.fullmatch(pattern)
    if match is None:
        return pattern, ""
    return match["files"], match["part"]


def members(path: Path) -> list[Path]:
    """Each file in a zip file that has several. Any other file, and a damaged zip file, stands for itself."""
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return [path]
    try:
        with zipfile.ZipFile(path) as archive:
            names = member_names(archive)
    except zipfile.BadZipFile:
        return [path]  # Whoever reads it says what is wrong.
    if len(names) <= 1:
        return [path]
    return [path / name for name in sorted(names)]


def inner_name(path: Path) -> str:
    """The name of what a file holds: that of a zip file's only member, or else its own without .gz."""
    if path.suffix.lower() == ".zip":
        with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
            names = list(member_names(archive))
            if len(names) == 1:
                return PurePosixPath(names[0]).name
    return path.stem if path.suffix.lower() == ".gz" else path.name


def member_names(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    """The files in a zip file, without its folders and the hidden files that macOS adds."""
    found = {}
    for member in archive.infolist():
        name = PurePosixPath(member.filename.replace("\\", "/").lstrip("/"))
        is_hidden = name.name.startswith(".") or "__MACOSX" in name.parts
        if not member.is_dir() and not is_hidden:
            found[str(name)] = member
    return found


def chosen_member(archive: zipfile.ZipFile, name: str | None, path: Path) -> zipfile.ZipInfo:
    """The member of that name, or the only one. `path` is the zip file's."""
    by_name = member_names(archive)
    member = by_name[choose(list(by_name), name, path, "file")]
    if member.flag_bits & _PASSWORD_FLAG:
        raise UserError(f"{path} has a password. Unpack it.")
    return member


def choose(names: list[str], wanted: str | None, path: Path, kind: str) -> str:
    """The one of `names` that is wanted, in any letter case, or the only one. `kind` is "file" or "sheet"."""
    if not names:
        raise UserError(f"{path} is empty.")
    if wanted is None:
        if len(names) == 1:
            return names[0]
        listed = ", ".join(names[:_NAMES_SHOWN])
        raise UserError(f'{path} holds {len(names)} {kind}s: {listed}. Name one, as in "{path / names[0]}".')
    if wanted in names:
        return wanted
    for name in names:
        if name.casefold() == wanted.casefold():
            return name
    raise UserError(f'{path} has no {kind} "{wanted}". {suggestion(wanted, names[: _NAMES_SHOWN * 10])}')
