"""The class of a simulated day, from how its new mode turned out.

People draw the lines between classes in different places, so most thresholds are drawn anew for
each day.
"""

from dataclasses import dataclass

import numpy as np

from tyndall.kernels.arrays import Array
from tyndall.workflows.npf.science.classes import CLASS_1, CLASS_2, CLASS_3, NONEVENT, UNDEFINED
from tyndall.workflows.npf.science.days import HOURS, SLOT_H
from tyndall.workflows.npf.simulator.nucleation import NewMode
from tyndall.workflows.npf.simulator.sampler import Sampler
from tyndall.workflows.npf.simulator.sections import SECTION_NM

_IDEAL_SMALLEST_NM = 3.0
_LARGEST_NEW_NM = 60
_SHORTEST_NOTICED_H = 0.7


@dataclass
class _Appearance:
    """The new mode as an ideal instrument shows it. `measured_h` is what the real one shows."""

    visible_h: float
    measured_h: float
    first_nm: float
    largest_nm: float
    starts_by_day: bool
    median_contrast: float
    patchiness: float


def label_day(draw: Sampler, new: NewMode, old: Array, noise: Array, smallest_nm: float) -> str:
    """The class as an ideal instrument would show it, but no clearer than the real one does.

    The ideal instrument is noiseless and starts at 3 nm. The real one has `noise`, as dN/dlogDp by
    section, and starts at `smallest_nm`.
    """
    threshold = draw.log_uniform(0.8, 3.5)
    contrast = _contrast(new.dndlogdp, old, 0.0, _IDEAL_SMALLEST_NM)
    visible = np.flatnonzero(contrast > threshold)
    visible_h = len(visible) * SLOT_H
    measured_h = (_contrast(new.dndlogdp, old, noise, smallest_nm) > threshold).sum() * SLOT_H
    if min(visible_h, measured_h) < _SHORTEST_NOTICED_H:
        return NONEVENT
    if measured_h < draw.uniform(1, 3.5):
        return UNDEFINED

    spectra = new.dndlogdp[visible]
    geometric_mean_nm = np.exp(spectra @ np.log(SECTION_NM) / spectra.sum(axis=1))
    mode = _Appearance(
        visible_h=visible_h,
        measured_h=measured_h,
        first_nm=geometric_mean_nm[0],
        largest_nm=geometric_mean_nm.max(),
        starts_by_day=5 < HOURS[visible[0]] < 20,
        median_contrast=float(np.median(contrast[visible])),
        patchiness=new.patchiness,
    )
    is_striking = contrast.max() > draw.log_uniform(3, 20)
    could_be_new = mode.first_nm < 25 and visible_h > 2 and visible[0] > 0
    if is_striking and could_be_new and draw.happens(0.8 if mode.starts_by_day else 0.5):
        # So strong a mode is put down to formation, though its birth was not seen.
        mode.first_nm = min(mode.first_nm, 8)
        mode.largest_nm = max(mode.largest_nm, 10)
        mode.starts_by_day = True
    return _class_of(draw, mode)


def _contrast(new: Array, old: Array, noise: Array | float, smallest_nm: float) -> Array:
    """By slot, the new mode over the rest at its own size.

    A floor keeps a mode from standing out that is negligible beside the whole picture.
    """
    seen = (smallest_nm <= SECTION_NM) & (SECTION_NM <= _LARGEST_NEW_NM)
    floor = 0.3 * old[:, seen].mean(axis=0).max()
    ratio = new / (old + noise + floor)
    return ratio[:, seen].max(axis=1)


def _class_of(draw: Sampler, mode: _Appearance) -> str:
    """The classes of Joutsensaari et al. (2018), for a mode that is seen for long enough."""
    appears_grown = mode.first_nm > draw.uniform(15, 28)
    if appears_grown:
        if mode.starts_by_day and mode.first_nm < 35:
            return UNDEFINED
        return NONEVENT

    largest_newborn_nm = draw.uniform(8, 20 if mode.starts_by_day else 12)
    if mode.first_nm > largest_newborn_nm or mode.visible_h < draw.uniform(1, 3):
        if mode.starts_by_day or draw.happens(0.6):
            return UNDEFINED
        return NONEVENT

    hardly_grows = mode.largest_nm < 1.15 * mode.first_nm
    if hardly_grows:
        # The paper's class 3 has days of formation whose growth is not clear.
        if mode.starts_by_day and draw.happens(0.5):
            return CLASS_3
        return UNDEFINED

    is_clear = (
        min(mode.visible_h, mode.measured_h) >= 5
        and mode.largest_nm > max(18, 1.5 * mode.first_nm)
        and mode.patchiness < 0.55
    )
    if not is_clear:
        return CLASS_3
    is_strong = (
        mode.visible_h >= 7  # The paper's class 1 grows for 7 to 10 hours.
        and mode.largest_nm > 24
        and mode.median_contrast > 6
        and mode.patchiness < 0.3
    )
    return CLASS_1 if is_strong else CLASS_2
