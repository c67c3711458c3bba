"""A sheet of an Excel workbook as CSV text, so that it is read by the same rules as any other table."""

import csv
import datetime
import io
import warnings
import zipfile
from pathlib import Path
from typing import IO, Any

import openpyxl

from tyndall.core.errors import UserError, passing_fault
from tyndall.io.containers import choose

MAX_MEGABYTES = 500
"""Of a workbook once it is unpacked, which is some ten million cells."""

_ROWS_SEARCHED = 1000


def sheet_as_csv(file: IO[bytes], sheet: str | None, path: Path) -> bytes:
    """The sheet of that name, or the only one that has cells. Each row keeps its number, as a line."""
    unpacked_bytes = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
    if unpacked_bytes > MAX_MEGABYTES * 10**6:
        raise UserError(f"{path} unpacks to over {MAX_MEGABYTES} MB. Save the sheet as CSV.")
    try:
        with warnings.catch_warnings(action="ignore"):  # Of styles and charts that openpyxl does not keep.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            filled = [each.title for each in book.worksheets if _has_cells(each)]
            return _as_csv(book[choose(filled, sheet, path, "sheet")], path)
    except UserError:
        raise
    except Exception as error:  # openpyxl passes on whatever its XML parser and its own classes raise.
        if passing_fault(error):
            raise
        raise UserError(f"{path} is not a whole Excel workbook ({type(error).__name__}). Save it again.") from None


def _has_cells(sheet: Any) -> bool:
    sheet.reset_dimensions()  # The size that a file states is often wrong.
    rows = sheet.iter_rows(max_row=_ROWS_SEARCHED, values_only=True)
    return any(value is not None for row in rows for value in row)


def _as_csv(sheet: Any, path: Path) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in sheet.iter_rows():
        cells = [_as_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        writer.writerow(cells)
        if text.tell() > MAX_MEGABYTES * 10**6:
            raise UserError(f"{path} holds over {MAX_MEGABYTES} MB of text. Save the sheet as CSV.")
    return text.getvalue().encode()


def _as_text(cell: Any) -> str:
    """What the cell shows, with all its digits."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ")
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if is_number and cell.number_format.endswith("%") and not cell.number_format.endswith("\\%"):
        return f"{100 * value:.15g}%"
    return " ".join(str(value).splitlines())
