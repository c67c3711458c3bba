"""Scans cut into days of ten-minute slots, and the rule that calls a day bad before any network sees it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tyndall.workflows.npf.science.scans import DIAMETERS_NM, PER_DECADE, SINKS

SLOTS = 144
SLOT_H = 24 / SLOTS
HOURS = (np.arange(SLOTS) + 0.5) * 24 / SLOTS
LEAST_COVERAGE, MOST_MISSING_H, DAYTIME = 0.7, 4.0, (HOURS > 6) & (HOURS < 20)
_LONGEST_STEP_H = 1.0
_NEEDED_NM = (18.0, 25.0)
_MOST_RETURNS = 5


@dataclass(frozen=True)
class Day:
    """`dndlogdp` is (slot, size) on the common grid. `bad` says why the day cannot be judged, or is empty."""

    date: np.datetime64
    dndlogdp: NDArray[np.float32]
    coverage: float
    bad: str
    sinks: dict[str, float]
    largest_nm: float

    @property
    def sizes(self) -> NDArray[np.intp]:
        """The bins that most of the day's scans have."""
        measured = np.isfinite(self.dndlogdp)
        return np.flatnonzero(2 * measured.sum(axis=0) > measured.any(axis=1).sum())

    def sizes_within(self, low_nm: float, high_nm: float) -> NDArray[np.intp]:
        sizes = self.sizes
        return sizes[(DIAMETERS_NM[sizes] >= 0.99 * low_nm) & (DIAMETERS_NM[sizes] <= 1.01 * high_nm)]

    def number(self, sizes: NDArray) -> NDArray[np.float64]:
        """(slot, size) numbers per cm3 in those bins, with straight lines across gaps."""
        columns = self.dndlogdp[:, sizes].T / PER_DECADE
        return np.column_stack(
            [np.interp(HOURS, HOURS[np.isfinite(each)], each[np.isfinite(each)]) for each in columns]
        )


def run_above(series: NDArray, top: int, level: float) -> tuple[int, int]:
    """The first and last slot of the run about `top` that stays above `level`."""
    low = np.flatnonzero(series < level)
    return int(low[low < top].max(initial=-1)) + 1, int(low[low > top].min(initial=SLOTS)) - 1


def cut(rows: Mapping[str, NDArray], keep_flagged: bool = False) -> Iterator[Day]:
    """The days of `gridded` scans in local time, which may come in any order and from several of `file`."""
    order = np.argsort(rows["time"], kind="stable")
    dates, starts = np.unique(rows["time"][order].astype("M8[D]"), return_index=True)
    for date, members in zip(dates, np.split(order, starts[1:]), strict=False):
        yield _day(date, {name: values[members] for name, values in rows.items()}, keep_flagged)


def _day(date: np.datetime64, rows: Mapping[str, NDArray], keep_flagged: bool) -> Day:
    hours, values = (rows["time"] - date) / np.timedelta64(1, "h"), rows["dndlogdp"]
    present = np.isfinite(values).any(axis=1)
    again = np.append(False, np.diff(hours) == 0) & present & np.roll(present, 1)
    totals = np.nansum(values, axis=1)
    clashes = again & (abs(totals - np.roll(totals, 1)) > 0.05 * totals)
    faults = {
        "instrument faults (see --keep-flagged)": rows["flagged"] & (not keep_flagged),
        "frozen scans": rows["frozen"],
    }
    good = present & ~np.any(list(faults.values()), axis=0)
    good &= ~(again & np.roll(good, 1))
    steps = np.diff(np.unique(hours))
    slots = _slotted(
        hours[good], values[good], np.clip(np.median(steps) if len(steps) else 0, 24 / SLOTS, _LONGEST_STEP_H)
    )

    covered = np.isfinite(slots).any(axis=1)
    missing_h = (~covered & DAYTIME).sum() * 24 / SLOTS
    blame = "".join(f", with {name}" for name, hit in faults.items() if hit.mean() > 0.1)
    seen = DIAMETERS_NM[np.isfinite(slots).sum(axis=0) > covered.sum() / 2]
    if covered.mean() < LEAST_COVERAGE:
        bad = f"only {covered.mean():.0%} of the day has data{blame}"
    elif missing_h > MOST_MISSING_H:
        bad = f"{missing_h:.1f} h are missing between 06:00 and 20:00{blame}"
    elif clashes.mean() > 0.1 or (again.mean() < 0.1 and "file" in rows and _take_turns(rows["file"][good])):
        bad = "files give different scans for the same times"
    elif not len(seen) or seen[0] > _NEEDED_NM[0] or seen[-1] < _NEEDED_NM[1]:
        bad = f"the sizes do not span {_NEEDED_NM[0]:.0f} to {_NEEDED_NM[1]:.0f} nm"
    else:
        bad = ""
    medians = {name: float(np.median(rows[name][good])) if good.any() else np.nan for name in (*SINKS, "largest_nm")}
    largest = medians.pop("largest_nm")
    return Day(date, slots, float(covered.mean()), bad, medians, largest)


def _take_turns(file: NDArray) -> bool:
    """Whether scans in order of time keep coming back to an earlier file, as those of two instruments do."""
    return int(np.count_nonzero(np.diff(file))) - (len(np.unique(file)) - 1) > _MOST_RETURNS


def _slotted(hours: NDArray, values: NDArray, step_h: float) -> NDArray[np.float32]:
    """The mean of each slot's scans. A slot between two scans is interpolated, and one in a gap stays NaN."""
    slots = np.full((SLOTS, values.shape[1]), np.nan, np.float32)
    if not len(hours):
        return slots
    filled, starts, counts = np.unique(
        (hours * SLOTS / 24 + 1e-6).astype(int).clip(max=SLOTS - 1), return_index=True, return_counts=True
    )
    with np.errstate(invalid="ignore"):
        means = np.add.reduceat(np.nan_to_num(values), starts) / np.add.reduceat(
            np.isfinite(values).astype(np.float32), starts
        )
    times = np.add.reduceat(hours, starts) / counts
    after = np.searchsorted(times, HOURS).clip(max=len(times) - 1)
    before = np.where(times[after] < HOURS, after, np.maximum(after - 1, 0))
    span = times[after] - times[before]
    share = np.where(span > 0, (HOURS - times[before]) / np.maximum(span, 1e-9), 0)
    share = np.where(span > 2.05 * step_h, share.round(), share)  # One lost scan is bridged, and no more.
    distance = np.minimum(abs(HOURS - times[before]), abs(HOURS - times[after]))
    near = distance <= np.where(span > 2.05 * step_h, 0.5, 1.03) * step_h
    slots[near] = (means[before] + share[:, None] * (means[after] - means[before]))[near]
    slots[filled] = means
    return slots
