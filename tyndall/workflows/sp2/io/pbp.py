"""The particle-by-particle (PbP) tables of an SP2-XR, whose firmware has measured each pulse.

The instrument sends a packet of particles every second, and each row repeats its packet's figures.
`Time (sec)` is when the computer got the packet, on a clock that the housekeeping shares. The two
time stamps are on the instrument's own clock, so only their difference is used.
"""

import logging
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.io import containers
from tyndall.io.find import Files, find_files
from tyndall.io.table import NoHeaderError, find_header, read_slices
from tyndall.workflows.sp2.io import sp2b
from tyndall.workflows.sp2.io.hk import clock_start_s
from tyndall.workflows.sp2.io.names import stamp

log = logging.getLogger(__name__)

NAMES = r"(?<![a-z])pbp(?![a-z]).*\.(csv|txt|xlsx|zip)(\.gz)?$"

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *containers.WORKBOOKS)
_LONGEST_PACKET_S = 10.0
_LONGEST_SESSION_S = 4e9

# By the letters of each heading.
_HEADINGS = {
    "timesec": "computer_s",
    "times": "computer_s",
    "packettimestamp": "packet_s",
    "particletimestamp": "particle_s",
    "droppedrecords": "dropped",
    "recordcount": "in_packet",
    "scatterrelpeak": "scattering_height",
    "scattersizenm": "diameter_nm",
    "incandrelpeak": "incandescence_height",
    "incandtransittime": "after_heights",
    "incanddelay": "lag_samples",
    "incandmassfg": "mass_fg",
}
_COLUMNS = list(dict.fromkeys(_HEADINGS.values()))
_NEEDED = ["computer_s", "scattering_height", "incandescence_height"]


def is_table(path: Path) -> bool:
    """Whether a particle file is a table, and not a file of signals."""
    names = (containers.inner_name(path), containers.on_disk(path).name)
    if re.search(NAMES, path.name, re.IGNORECASE):
        return True
    return any(PurePath(name).suffix.lower() in _TABLE_SUFFIXES for name in names)


def find_particle_files(files: Files) -> list[Path]:
    """Files of signals, and tables. An XR's signals are of particles that its tables hold too, and give way."""
    paths = find_files(files, f"{sp2b.NAMES}|{NAMES}")
    tables = {path for path in paths if is_table(path)}
    sessions = {stamp(path) for path in tables} - {None}
    repeats = {path for path in paths if path not in tables and "_sp2b_" in path.name and stamp(path) in sessions}
    if repeats:
        names = ", ".join(sorted(path.name for path in repeats))
        log.info("These were passed over, since the PbP tables hold their particles too: %s.", names)
    return [path for path in paths if path not in repeats]


class ParticleTable:
    """Iterate over it for the good rows, a slice at a time.

    They have `time` (UTC, or missing without housekeeping), `scattering_height` and
    `incandescence_height` in counts, `lag_samples`, the firmware's `diameter_nm` and `mass_fg` if the
    file has them, and `weight`, which makes up for the records that the instrument dropped.

    Attributes:
        path: the file.
        has_times: whether housekeeping was found to tell the time by.
        kept: the good rows so far.
        damaged: the rows that lack a time or a height.
        dropped: the records that the instrument says it could not send.
        absent: the rows that packets announce and the file lacks. The first and the last packet
            may go on in other files, and do not count.
    """

    def __init__(self, path: Path, hk: list[Path] | None = None) -> None:
        self.path = path
        self.has_times = False
        self.kept = 0
        self.damaged = 0
        self.dropped = 0.0
        self.absent = 0
        self._hk = hk

    def __iter__(self) -> Iterator[pd.DataFrame]:
        start_s = np.nan
        packets = []
        for rows in self._slices():
            packets.append(_packet_sizes(rows))
            rows = self._good_rows(rows)
            if rows.empty:
                continue
            if not self.kept:
                start_s = clock_start_s(self.path, rows["computer_s"].iloc[0], self._hk)
                self.has_times = not np.isnan(start_s)
            figures = rows.reindex(columns=_COLUMNS)
            dropped_per_row = (figures["dropped"] / figures["in_packet"]).clip(lower=0)
            dropped_per_row = dropped_per_row.where(np.isfinite(dropped_per_row), 0.0)
            self.kept += len(rows)
            self.dropped += dropped_per_row.sum()
            yield rows.assign(time=_times(figures, start_s), weight=1 + dropped_per_row)
        if not self.kept:
            raise UserError(f"{self.path} has no row with a time and both heights.")
        self.absent = _absent_rows(pd.concat(packets))

    def notes(self, one_of_every: int) -> list[str]:
        """What users are told of the particles that the file lacks, once it has been read."""
        notes = []
        if self.damaged:
            notes.append(f"{self.path} is cut off or damaged: {self.kept:,} rows are good, and {self.damaged:,} not.")
        if self.absent and one_of_every == 1:
            notes.append(f"{self.path} has {self.absent:,} rows fewer than its column Record Count says.")
        if self.dropped:
            notes.append(
                f"{self.path}: the instrument dropped {self.dropped:,.0f} records, and kept {self.kept:,}. "
                "In concentrations, the others of their packets stand in for them."
            )
        return notes

    def _slices(self) -> Iterator[pd.DataFrame]:
        refusal = UserError(
            f'{self.path} lacks "Time (sec)", "Scatter relPeak" or "Incand relPeak". '
            "Is it an SP2-XR's particle-by-particle table?"
        )
        try:
            header = find_header(self.path, _column_name)
        except NoHeaderError:
            raise refusal from None
        for rows in read_slices(
            self.path, _column_name, words=lambda _: None, gaps="any", header=header, unit_fits=_unit_fits
        ):
            if not set(_NEEDED) <= set(rows):
                raise refusal
            yield rows

    def _good_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A row that is cut off within its last height shows by the empty cell that follows."""
        checked = rows.filter([*_NEEDED, "after_heights"])
        is_good = checked.notna().all(axis=1) & rows["computer_s"].between(0, _LONGEST_SESSION_S)
        self.damaged += int((~is_good).sum())
        return rows[is_good]


def _column_name(heading: str) -> str | None:
    return _HEADINGS.get(re.sub("[^a-z]", "", heading.lower()))


def _unit_fits(name: str, unit: str) -> bool:
    if name.endswith("_s"):
        return unit.lower() in ("s", "sec")
    return unit.lower() in ("count", "counts", "samples")


def _times(rows: pd.DataFrame, start_s: float) -> pd.Series:
    """`start_s` is when the computer's clock read zero, since 1970."""
    within_packet_s = rows["particle_s"] - rows["packet_s"]
    within_packet_s = within_packet_s.where(within_packet_s.abs() <= _LONGEST_PACKET_S, 0.0)
    microseconds = (1e6 * (start_s + rows["computer_s"] + within_packet_s)).round()
    return pd.to_datetime(microseconds, unit="us").dt.as_unit("ns")


def _packet_sizes(rows: pd.DataFrame) -> pd.DataFrame:
    """By packet, the rows that are `found` and those that are `stated`."""
    figures = rows.reindex(columns=["computer_s", "packet_s", "in_packet"]).fillna(0)
    return figures.groupby(["computer_s", "packet_s"], sort=False)["in_packet"].agg(found="size", stated="max")


def _absent_rows(packets: pd.DataFrame) -> int:
    whole = packets.groupby(level=[0, 1], sort=False).agg({"found": "sum", "stated": "max"}).iloc[1:-1]
    return int((whole["stated"] - whole["found"]).clip(0, 2**32).sum())
