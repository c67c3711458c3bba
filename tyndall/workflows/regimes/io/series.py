"""Fields at one site, as CSV: a plain table, or Giovanni's area or point series."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import parse_times
from tyndall.io.table import find_header, read_whole
from tyndall.workflows.regimes.science.variables import ANGSTROM, AOD, MASSES, SCATTERING

_TIME = re.compile(r"(date[ _]?)?time(stamp)?( ?\(utc\)|_utc)?|date", re.IGNORECASE)


def _variable(names: Sequence[str], lone: str, heading: str) -> str | None:
    heading = (lone if heading.lower() == "data" else heading).upper()
    return next((name for name in names if re.search(rf"(^|_){re.escape(name)}$", heading)), None)


def _word(heading: str) -> str | None:
    return "time" if _TIME.fullmatch(heading) else "site" if heading.lower() == "site" else None


def read_series(path: str | Path, names: Sequence[str] = (*MASSES, AOD, SCATTERING, ANGSTROM)) -> pd.DataFrame:
    """The columns `time` (UTC), `site` if the file has it, and those of `names` that it holds.

    `attrs` has the `lat` and `lon` of a Giovanni point.
    """
    path, names = Path(path), [name.upper() for name in names]
    header = find_header(path, _word)
    keys = {key.lower(): value for key, value in re.findall(r"^(\w+)[,;\t] *([^,;\t\n]+)", header.above, re.MULTILINE)}
    naming = partial(_variable, names, keys.get("param_short_name", ""))
    if "time" not in map(_word, header.cells) or not any(map(naming, header.cells)):
        raise UserError(f"{path} needs a column time, and one of {', '.join(names)}.")
    table = read_whole(path, naming, words=_word, gaps="marked", header=header)
    numbers = table.select_dtypes("number")
    table[numbers.columns] = numbers.where((numbers > -999) & (numbers < 1e14))
    table["time"] = parse_times(table["time"], path).dt.tz_localize(None)
    table.attrs = {name: pd.to_numeric(keys[name], "coerce") for name in ("lat", "lon") if name in keys}
    return table.reset_index(drop=True)
