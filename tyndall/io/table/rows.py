"""Splitting rows into cells, with pandas."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.table.body import Lines


def split_rows(lines: Lines, separator: str, path: Path, **options: Any) -> pd.DataFrame:
    """Cells by pandas' parser, to which `options` go. The index is the line."""
    try:
        frame = pd.read_csv(
            io.BytesIO("\n".join(lines.texts).encode()),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            keep_default_na=False,
            low_memory=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            **options,
        )
    except ValueError as error:
        raise _explained(error, lines, path) from None
    if len(frame) != len(lines):
        raise _open_quote(lines, path)
    if not isinstance(frame.index, pd.RangeIndex):  # pandas took the first row's surplus for an index.
        raise too_many_values(path, lines.numbers[0])
    return frame.set_axis(np.fromiter(lines.numbers, int))


def too_many_values(path: Path, line: int) -> UserError:
    """The refusal of a row that is longer than its header."""
    return UserError(f"{path}, line {line}: there are more values than the header has names.")


def _explained(error: ValueError, lines: Lines, path: Path) -> Exception:
    message = str(error).strip()
    if "out of memory" in message:
        return MemoryError(message)
    surplus = re.search(r"Expected \d+ fields in line (\d+)", message)
    if surplus and int(surplus[1]) <= len(lines):
        return too_many_values(path, lines.numbers[int(surplus[1]) - 1])
    if "EOF inside string" in message:
        return _open_quote(lines, path)
    return UserError(f"{path}, from line {lines.numbers[0]}: this is not a whole table ({message[:200]}).")


def _open_quote(lines: Lines, path: Path) -> UserError:
    odd = [number for number, line in zip(lines.numbers, lines.texts, strict=True) if line.count('"') % 2]
    line = odd[0] if odd else lines.numbers[0]
    return UserError(f"{path}, line {line}: a quote is opened, and not closed.")
