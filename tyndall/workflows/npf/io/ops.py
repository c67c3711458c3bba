"""The CSV that TSI's Optical Particle Sizer 3330 writes itself: raw counts between cut points."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io.dates import parse_times
from tyndall.io.table import Header, find_header, split_line
from tyndall.workflows.npf.io import clocks, columns, quantities
from tyndall.workflows.npf.science.scans import Scans, scans_of
from tyndall.workflows.npf.science.settings import DATE_REMEDY, ReadSettings

_SAMPLE_FLOW_CM3_PER_S = 1000 / 60
_BIN = re.compile(r"bin \d+", re.IGNORECASE)
_CUT_POINT = re.compile(r"bin \d+ cut point \(um\)")


def recognises(head: str) -> bool:
    """Whether a file that starts with this text is the instrument's own."""
    return "bin 1 cut point (um)" in head.lower()


def read(path: Path, settings: ReadSettings) -> Iterator[Scans]:
    """The samples, each at its start. The last bin has no upper edge, and is left out.

    A bin's concentration is N / (Q (t - k t_dead)): its count over the volume that was sampled in the live time.
    """
    header = find_header(path, lambda heading: heading if _BIN.fullmatch(heading) else None)
    facts = _facts(header)
    try:
        edges_nm = 1000 * np.array([_number(facts[key]) for key in facts if _CUT_POINT.fullmatch(key)])
        edges_nm = edges_nm[: int(facts["number channels enabled"]) + 1]
        hours, minutes, seconds = map(_number, facts["sample interval [h:m:s]"].split(":"))
        dead_time_factor = _number(facts["deadtime correction factor"])
        start_text = clocks.with_time_of_day(pd.Series(facts["test start date"]), pd.Series(facts["test start time"]))
        folded = [heading.lower() for heading in header.cells]
        names = columns.channel_names([folded.index(f"bin {number}") for number in range(1, len(edges_nm))])
        timing = {folded.index("elapsed time [s]"): "elapsed", folded.index("deadtime (s)"): "dead time"}
        texts = {folded.index("errors"): "errors"}
    except (KeyError, ValueError) as error:
        raise UserError(f"{path}: the header of this OPS file is damaged ({str(error)[:60]}).") from None
    if not (np.diff(edges_nm, prepend=0) > 0).all():
        raise UserError(f"{path}: its cut points do not rise.")
    interval_s = 3600 * hours + 60 * minutes + seconds
    start = parse_times(start_text, path, settings.date_order, DATE_REMEDY).to_numpy()[0]

    for table in columns.slices_by_place(path, header, names | timing, texts):
        live_s = interval_s - dead_time_factor * table["dead time"]
        volume_cm3 = _SAMPLE_FLOW_CM3_PER_S * live_s.where(live_s > 0)
        scans = scans_of(
            path,
            time=clocks.after(start, table["elapsed"] - interval_s, path),
            diameter_nm=np.sqrt(edges_nm[:-1] * edges_nm[1:]),
            values=table[list(names.values())].div(volume_cm3, axis=0),
            flagged=table["errors"].fillna("").str.strip() != "",
        )
        yield quantities.as_dndlogdp(replace(scans, edges=np.log10(edges_nm)), "per-channel")


def _facts(header: Header) -> dict[str, str]:
    """The keys and values above the table."""
    rows = [split_line(line, header.separator) for line in header.above.split("\n")]
    return {row[0].lower(): row[1] for row in rows if len(row) > 1}


def _number(text: str) -> float:
    return float(text.replace(",", "."))
