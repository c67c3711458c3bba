"""Undoing "1 of Every", the setting with which the instrument saves only one particle in n.

Some instruments thin out all particles, and others spare the incandescent ones. The .ini does not
say reliably which. The housekeeping counts every particle, so it can tell.
"""

import numpy as np
import pandas as pd

from tyndall.core.errors import UserError
from tyndall.workflows.sp2.science import coatings
from tyndall.workflows.sp2.science.tallies import Tally

SKIPPED_CHOICES = ("all", "scatterers")

_SOOT_SUMS = ["soot", "internal", "external", "mass_fg", "unweighed"]
_OTHER_SUMS = ["others", "scatterers"]
_AIR_SUMS = ["seconds", "cm3", "particles"]

_COUNT_TOLERANCE = 0.1
_CLEARLY_BETTER = 3  # The choice that is taken must miscount this many times less than the other.
_ENOUGH_TO_COMPARE = 100


def saved_sums(tally: Tally, windows: list[coatings.Window]) -> pd.DataFrame:
    """A file's bins, with their `one_of_every`, and the time that a record holds `before_trigger_s`."""
    names = ["saved", *_SOOT_SUMS, *_OTHER_SUMS, *_AIR_SUMS, *coatings.columns(windows)]
    bins = tally.bins.reindex(columns=names, fill_value=0.0).astype(float)
    setup = tally.setup
    before_trigger_s = setup.pre_trigger / (setup.sample_rate_hz or np.inf)
    return bins.assign(before_trigger_s=before_trigger_s, one_of_every=setup.one_of_every)


def undo_thinning(bins: pd.DataFrame, skipped: str | None, notes: list[str]) -> pd.DataFrame:
    """Weight the particles of `saved_sums` by n. `notes` is told if the housekeeping disagrees.

    The result has `pre_trigger_s`, the time that all particles spent before their triggers, which
    sets the dead-time bias of Schwarz (2022).
    """
    if skipped is None:
        skipped = _skipped_by_the_count(bins)
    miscount = _miscount(bins, skipped)
    if miscount > _COUNT_TOLERANCE and bins["saved"].sum() > _ENOUGH_TO_COMPARE:
        notes.append(
            f"The housekeeping counts {miscount:.0%} more or fewer particles than the records. "
            'Check "1 of Every", or "Save Every Nth Particle" on an SP2-XR.'
        )
    return _weighted(bins, skipped)


def _weighted(bins: pd.DataFrame, skipped: str) -> pd.DataFrame:
    weighted = bins.drop(columns=["one_of_every", "before_trigger_s"])
    weighted[_OTHER_SUMS] = bins[_OTHER_SUMS].mul(bins["one_of_every"], axis=0)
    if skipped == "all":
        weighted[_SOOT_SUMS] = bins[_SOOT_SUMS].mul(bins["one_of_every"], axis=0)
    triggers = weighted["soot"] + weighted["others"]
    weighted["pre_trigger_s"] = triggers * bins["before_trigger_s"]
    return weighted


def _miscount(bins: pd.DataFrame, skipped: str) -> float:
    """How far the housekeeping's count is from the weighted records, relatively. NaN without both."""
    soot_weight = bins["one_of_every"] if skipped == "all" else 1
    expected = (bins["soot"] * soot_weight + bins["others"] * bins["one_of_every"]).sum()
    counted = bins["particles"].sum()
    if not counted or not expected:
        return np.nan
    return abs(counted / expected - 1)


def _skipped_by_the_count(bins: pd.DataFrame) -> str:
    thinned = bins[bins["one_of_every"] > 1]
    if not thinned["soot"].any():
        return "all"  # Both choices give the same.
    best, other = sorted(SKIPPED_CHOICES, key=lambda choice: _miscount(thinned, choice))
    tolerance = min(_COUNT_TOLERANCE, _miscount(thinned, other) / _CLEARLY_BETTER)
    if _miscount(thinned, best) < tolerance:
        return best
    raise UserError(
        f"One particle in {thinned['one_of_every'].max():.0f} was saved, and the housekeeping does not show whether "
        "that spared the incandescent ones. Give --skipped all or --skipped scatterers."
    )
