"""ICARTT files in format 1001."""

import re
from collections.abc import Iterator
from pathlib import Path

from tyndall.core.errors import UserError
from tyndall.workflows.npf.science.scans import Scans
from tyndall.workflows.npf.science.settings import ReadSettings

_FIRST_LINE = re.compile(r"\s*\d{1,6}\s*,\s*1001\s*(,.*)?")


def is_icartt(head: str) -> bool:
    """Whether a file that starts with this text is ICARTT: NASA-Ames 1001 with commas."""
    return bool(_FIRST_LINE.fullmatch(head.partition("\n")[0]))


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    """The scans in UTC."""
    raise UserError(f"{path} is an ICARTT file.")
