"""`npf classify` on two and on twenty years of ten-minute scans, in daily .sum files.

Every file holds the same real day, under another date.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.timing import DATA, command_cost

REAL_DAY = DATA / "npf" / "raw" / "helsinki_sum" / "dm180410.sum"


def write_days(folder: Path, years: int) -> None:
    """Write a file for each day of that many years from 2000."""
    header, *scans = REAL_DAY.read_text().strip().splitlines()
    without_time = [scan.split(maxsplit=1)[1] for scan in scans]
    for date in pd.date_range("2000-01-01", periods=round(365.25 * years)):
        lines = [header]
        for index, values in enumerate(without_time):
            day_of_year = date.day_of_year + index / len(scans)
            lines.append(f"{day_of_year:.7e} {values}")
        (folder / f"dm{date:%y%m%d}.sum").write_text("\n".join(lines))


def main() -> None:
    """Print the time, the peak memory and the size of the review page."""
    with TemporaryDirectory() as folder:
        # Hidden files are not taken for input.
        table = Path(folder, ".days.csv")
        page = Path(folder, ".review.html")
        for years in (2, 20):
            write_days(Path(folder), years)
            arguments = ["npf", "classify", folder, "-o", str(table), "--report", str(page)]
            seconds, memory_mb = command_cost(*arguments)
            cost = f"{seconds:.0f} s, {memory_mb:.0f} MB"
            print(f"{years} years: {cost}, and a page of {page.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
