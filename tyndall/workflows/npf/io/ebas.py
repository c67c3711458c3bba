"""EBAS files in NASA-Ames format 1001."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.table import MAX_COLUMNS, numbers_in
from tyndall.io.text import read_text
from tyndall.workflows.npf.io.faults import raise_if_passing
from tyndall.workflows.npf.science.scans import ReadSettings, Scans, scans_of

FIRST_LINE = re.compile(r"\s*(\d{1,6})[\s,]+1001\s*")
MAX_MEGABYTES = 200

# The flags that EBAS classes as invalid, hidden or missing. 100 overrides them.
_INVALID = {
    *(251, 256, 259, 260, 277, 278, 389, 391, 393, 395, 451, 452, 456, 459, 460, 471, 477, 478),
    *(530, 533, 534, 540, 541, 549, 565, 566, 567, 568, 578, 591, 593, 599),
    *(620, 635, 641, 646, 658, 659, 663, 664, 666, 669, 670, 677, 681, 682, 683, 684, 685, 699),
    *(701, 750, 783, 784, 799, *range(890, 1000)),
}
_SIZE = re.compile(r"particle_number_size_distribution\s*,\s*1/cm3\s*,.*\bD\s*=\s*(\d+\.?\d*)\s*nm", re.IGNORECASE)
_OTHER_STATISTIC = re.compile(r"Statistics\s*=(?!\s*arithmetic mean)", re.IGNORECASE)


def _is_invalid(flag: float) -> bool:
    codes = {int(code) for code in re.findall(r"\d{3}", f"{flag % 1:.15f}"[2:])}
    return bool(codes & _INVALID) and 100 not in codes


def read(path: Path, _: ReadSettings) -> Iterator[Scans]:
    lines = read_text(path, MAX_MEGABYTES).lstrip().splitlines()
    try:
        length, count = int(lines[0].replace(",", " ").split()[0]), int(lines[9])
        origin = datetime.strptime(" ".join(lines[6].split()[:3]), "%Y %m %d")
        scales, fills = (np.array(lines[i].split(), float) for i in (10, 11))
        if not (len(scales) == len(fills) == count <= MAX_COLUMNS and 12 + count < length < len(lines)):
            raise ValueError("its counts do not add up, or no rows follow it")
        table = pd.read_csv(
            io.StringIO("\n".join(lines[length:])),
            sep=r"\s+",
            header=None,
            skip_blank_lines=False,
            names=range(count + 2),
            low_memory=False,
        )
    except (ValueError, IndexError, OverflowError) as error:
        raise_if_passing(error)
        raise UserError(f"{path} is not a whole NASA-Ames file: {str(error).strip()[:100]}.") from None
    descriptions = lines[12 : 12 + count]
    sizes = {
        i: float(match[1])
        for i, text in enumerate(descriptions)
        if (match := _SIZE.match(text)) and not _OTHER_STATISTIC.search(text)
    }
    if not sizes:
        raise UserError(f"{path} holds no mean particle_number_size_distribution, but {descriptions[count > 1][:60]}.")
    table = table.set_axis(range(length + 1, length + 1 + len(table))).dropna(how="all")
    if (wrong := table[count].isna() | table[count + 1].notna()).any():
        raise UserError(f"{path}, line {wrong.idxmax()}: the row does not have the header's {count + 1} values.")
    numbers = numbers_in(table.drop(columns=count + 1).add_prefix("column "), path).to_numpy()
    middles, values = numbers[:, :2].mean(axis=1), numbers[:, 1:]
    if (wrong := ~(abs(middles) < 40_000)).any() or not 1900 < origin.year < 2150:
        raise UserError(f"{path}, line {table.index[wrong.argmax()]}: the time is not in days from the reference date.")
    found = np.where(values == fills, np.nan, values * scales)
    flags = [i for i, text in enumerate(descriptions) if text.lower().startswith("numflag")]
    for before, flag in zip([-1, *flags], flags, strict=False):  # A flag covers the variables since the one before.
        distinct, inverse = np.unique(np.nan_to_num(values[:, flag], nan=0.999), return_inverse=True)
        found[np.array([*map(_is_invalid, distinct)], bool)[inverse], before + 1 : flag] = np.nan
    scans = scans_of(
        path,
        np.datetime64(origin, "s") + np.round(middles * 86_400).astype("m8[s]"),
        list(sizes.values()),
        found[:, list(sizes)],
    )
    east = re.search(r"^Station longitude:\s*(-?\d+\.?\d*)", "\n".join(lines[:length]), re.MULTILINE)
    yield replace(scans, utc=True, longitude=float(east[1]) if east else np.nan)
