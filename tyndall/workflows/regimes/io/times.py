"""Times from a column of dates and a column of times of day."""

from pathlib import Path

import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import DateOrder, parse_times


def combined_times(
    dates: pd.Series,
    clocks: pd.Series,
    path: Path,
    order: DateOrder | None = None,
) -> pd.Series:
    """Times in UTC, from two columns of text whose index is the line in the file.

    The dates are read first and alone, since a spreadsheet saves one as a number or with a midnight.
    """
    days = parse_times(dates, path, order)
    clocks = clocks.fillna("").str.strip()
    is_clock = clocks.str.match(r"\d\d?:\d\d")
    if not is_clock.all():
        line = is_clock.idxmin()
        problem = f'"{clocks[line][:60]}" is not a time of day'
        raise UserError(f"{path}, line {line}: {problem}. Write it as hh:mm:ss.")
    return parse_times(days.dt.strftime("%Y-%m-%d") + " " + clocks, path).dt.tz_localize(None)
