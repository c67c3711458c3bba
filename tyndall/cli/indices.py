"""Options that take a refractive index, or a file with a table of them."""

from pathlib import Path

from tyndall.cli import values
from tyndall.core.errors import UserError
from tyndall.io.containers import on_disk


def index_or_table(text: str | None) -> complex | Path | None:
    """An index such as 1.95+0.79i, or else the path of a file that exists."""
    try:
        return values.index(text)
    except UserError as error:
        if text and on_disk(Path(text)).is_file():
            return Path(text)
        raise UserError(f"{error} Or name a file with a table of them.") from None
