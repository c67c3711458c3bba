"""Measured size distributions: a table with a row for each size, or Malvern's exports with a row for each record."""

from pathlib import Path

from tyndall.io.sizes.classes import MAX_CLASSES, Histogram, histogram
from tyndall.io.sizes.malvern import malvern_series
from tyndall.io.sizes.series import SeveralRecordsError, choose
from tyndall.io.sizes.tables import table_series

__all__ = ["MAX_CLASSES", "Histogram", "SeveralRecordsError", "read_sizes"]


def read_sizes(
    path: Path,
    usually_nm: bool = False,
    *,
    weighting: str | None = None,
    record: str | int | None = None,
) -> Histogram:
    """Diameters, and the amount in each class. The headings tell a radius, a density or a cumulative curve.

    Args:
        path: the file.
        usually_nm: sizes without a unit are in nm, and not in um.
        weighting: "number" or "volume", for a file that gives both. By default it is the number where sizes are
            usually in nm, as for aerosols, and otherwise the volume.
        record: the name, or the number from 1, of one of the file's several distributions.
    """
    if weighting is None:
        weighting = "number" if usually_nm else "volume"
    found = malvern_series(path) or table_series(path)
    return histogram(choose(found, weighting, record, path).read(), usually_nm, path)
