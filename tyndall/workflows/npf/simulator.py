"""Simulated days: a background, nucleation and growth, changes of air mass, and an instrument with its faults.

The class follows from the outcome. Ranges are wide on purpose, from the Arctic to a city.
"""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, gaussian_filter1d
from scipy.signal import lfilter
from scipy.special import expit

from tyndall.kernels import aerosol
from tyndall.workflows.npf.io.labels import BAD, CLASS_1, CLASS_2, CLASS_3, NONEVENT, UNDEFINED
from tyndall.workflows.npf.science.days import HOURS, SLOT_H, SLOTS
from tyndall.workflows.npf.science.scans import Scans, scans_of

_PER_DECADE = 24
_EDGES = np.log10(2.0) + np.arange(66) / _PER_DECADE
_NM = 10 ** ((_EDGES[1:] + _EDGES[:-1]) / 2)
_STEPS = 12  # Of 50 s in each slot, so that the fastest growth stays within the narrowest section.


class Dice:
    def __init__(self, random: np.random.Generator) -> None:
        self.random, self.uniform = random, random.uniform

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def spread(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return low * (high / low) ** self.random.random()

    def wander(self, deviation: float, hours: float, slots: int = SLOTS) -> NDArray:
        """A factor whose logarithm is red noise that forgets in about that many hours."""
        memory, kicks = np.exp(-SLOT_H / hours), self.random.standard_normal(slots)
        kicks[1:] *= np.sqrt(1 - memory**2)
        return np.exp(deviation * lfilter([1], [1, -memory], kicks))


@dataclass(frozen=True)
class Instrument:
    diameter_nm: NDArray[np.float64]
    minutes: int

    @classmethod
    def draw(cls, dice: Dice) -> "Instrument":
        smallest = dice.uniform(
            *[(2.2, 4), (5.5, 8), (9, 12), (12, 16)][dice.random.choice(4, p=[0.38, 0.17, 0.38, 0.07])]
        )
        largest = dice.spread(40, 110) if dice.chance(0.35) else dice.uniform(300, 950)
        channels = np.arange(np.log10(smallest), np.log10(largest), 1 / dice.random.choice([12, 14, 20, 32, 64]))
        return cls(10**channels, int(dice.random.choice([10, 20, 30, 60], p=[0.5, 0.1, 0.1, 0.3])))


FateKind = Literal["grows", "stalls", "shrinks", "is replaced", "jumps"]


@dataclass(frozen=True)
class Fate:
    """What becomes of an event's mode once it has reached `at_nm`, or at 20:00 if it is slower than that.

    It shrinks at `shrinking` times the rate at which it grew. A mode that replaces it stays at `next_nm`, and has
    `next_share` of its number. A mode that "jumps" never grows: it stands at a smaller size until it is replaced.
    """

    kind: FateKind = "grows"
    at_nm: float = np.inf
    shrinking: float = 0.0
    next_nm: float = 50.0
    next_share: float = 0.0

    @classmethod
    def draw(cls, dice: Dice, kind: FateKind) -> "Fate":
        return cls(kind, dice.spread(15, 45), dice.uniform(0.3, 1), dice.spread(15, 60), dice.spread(0.3, 3))


GROWS = Fate()


@dataclass(frozen=True)
class Simulated:
    """`flux` is the true formation rate by (slot, edge), and `track_nm` the size of the particles born at its peak.

    The track stays at the largest size that they reach.
    """

    scans: Scans
    label: str
    flux: NDArray[np.float64]
    track_nm: NDArray[np.float64]
    lossy_inlet: bool

    @property
    def is_measurable(self) -> bool:
        """A clear event that began here, seen through a sound inlet."""
        return self.label in (CLASS_1, CLASS_2) and bool(self.flux.any()) and not self.lossy_inlet

    def formation_rate(self, start_h: float, end_h: float, diameter_nm: float) -> float:
        mean = self.flux[(start_h < HOURS) & (end_h > HOURS)].mean(axis=0)
        return float(np.interp(np.log10(diameter_nm), _EDGES, mean))

    def growth_rate(self, low_nm: float, high_nm: float) -> float:
        growing = slice(int(self.track_nm.argmax()) + 1)
        sizes = np.clip([low_nm, high_nm], 0, self.track_nm[-1])
        hours = np.interp(sizes, self.track_nm[growing], HOURS[growing])
        return float(np.diff(sizes)[0] / np.diff(hours)[0]) if hours[1] > hours[0] else np.nan


def _mode(number: NDArray | float, diameter_nm: NDArray | float, width: float) -> NDArray:
    """(slot, section) dN/dlogDp of a lognormal mode."""
    sigma, middle = np.log10(width), np.log10(np.reshape(diameter_nm, (-1, 1)))
    return np.reshape(number, (-1, 1)) / (2.5066 * sigma) * np.exp(-0.5 * ((np.log10(_NM) - middle) / sigma) ** 2)


def _air_mass(dice: Dice, scale: float) -> NDArray:
    modes = [
        (dice.spread(0.1, 2), dice.spread(28, 90), dice.uniform(1.35, 1.9)),
        (dice.spread(0.1, 1.5), dice.spread(110, 250), dice.uniform(1.4, 1.8)),
    ]
    modes += [(dice.spread(0.03, 1.5), dice.spread(15, 45), dice.uniform(1.25, 1.6))] * dice.chance(0.25)
    modes += [(dice.spread(0.01, 0.3), dice.spread(8, 25), dice.uniform(1.5, 2.2))] * dice.chance(0.5)
    modes += [(dice.spread(0.2, 3), dice.spread(15, 45), dice.uniform(2, 3.2))] * dice.chance(0.25)  # Nearly flat.
    total = np.zeros((SLOTS, len(_NM)))
    for number, size, width in modes:
        drift = dice.wander(0.08, 10) * np.exp(dice.uniform(-0.005, 0.02) * (HOURS - 12))
        total += _mode(scale * number * dice.wander(dice.uniform(0.1, 0.5), dice.spread(3, 15)), size * drift, width)
    return total


def _background(dice: Dice, scale: float) -> NDArray:
    total = _air_mass(dice, scale)
    for _ in range(dice.random.choice(3, p=[0.45, 0.4, 0.15])):
        blend = expit((HOURS - dice.uniform(0, 24)) / dice.spread(0.15, 2))[:, None]
        total += blend * (_air_mass(dice, scale * dice.spread(0.4, 2.5)) - total)
    # Sizes also vary apart from each other, the small ones most, so that a faint rise there is no proof of an event.
    field = gaussian_filter(dice.random.standard_normal(total.shape), (dice.spread(4, 20), dice.uniform(3, 7)))
    total *= np.exp(dice.uniform(0.1, 0.6) * (1 + 15 / (_NM + 10)) / 1.5 * field / field.std())
    if dice.chance(0.15):  # The inlet is in a cloud for a while.
        inside = np.exp(-(((HOURS - dice.uniform(0, 24)) / dice.spread(0.5, 5)) ** 4))
        total *= 1 - dice.uniform(0.5, 0.95) * inside[:, None] * expit(3 * np.log(_NM / dice.spread(10, 80)))
    return total * (1 - dice.uniform(0, 0.4) * np.exp(-0.5 * ((HOURS - 14) / 3) ** 2))[:, None]


@cache
def _coagulation() -> NDArray:
    return aerosol.coagulation_cm3_per_s(_NM, _NM, aerosol.Air())


@dataclass(frozen=True)
class _Event:
    """The new particles by slot, and the mode that comes in their place, if any does."""

    dndlogdp: NDArray
    flux: NDArray
    track_nm: NDArray
    unsteady: float
    successor: NDArray | float = 0.0


def _event(dice: Dice, scale: float, background: NDArray, hours: NDArray, start: float, fate: Fate = GROWS) -> _Event:
    """New particles over the last day of `hours`. The fate draws no number, so it leaves the rest of a day alone."""
    length, unsteady = dice.uniform(2, 8), dice.spread(0.08, 0.8)
    sink = np.resize(background, (len(hours), len(_NM))) / _PER_DECADE @ _coagulation()
    births = dice.spread(0.1, 12) * scale / 1500 * np.sin(np.pi * ((hours - start) / length).clip(0, 1)) ** 2
    births = np.where(abs(hours - start - length / 2) < length / 2, births * dice.wander(0.3, 2, len(hours)), 0.0)
    growth = dice.spread(0.7, 12) * np.where(hours > start + 9, 0.5, 1.0)
    loss = sink + dice.uniform(0, 0.15) / 3600
    if dice.chance(0.3):  # Another air mass comes, or rain.
        loss += (hours > start + dice.uniform(3, 12))[:, None] * 2 / 3600
    track = 2 + np.cumsum(growth * (hours > start + length / 2)) * SLOT_H
    turned = (track > fate.at_nm) | (hours > 20)
    if fate.kind != "grows":
        track = np.minimum(track, track[~turned][-1])
        births[turned] = 0.0
        growth[turned] *= -fate.shrinking if fate.kind == "shrinks" else 0.0
    number, flux = aerosol.grow(10**_EDGES, births, growth / 3600, loss, _coagulation(), 600 / _STEPS, _STEPS)
    patches = dice.wander(unsteady, dice.spread(0.3, 2))[:, None]  # The air that passes is not all alike.
    if dice.chance(0.2):  # The event is upwind or aloft, and its air reaches the inlet for a few hours.
        unsteady, middle = 1.0, start + dice.uniform(2, 7)
        patches *= np.exp(-(((hours[-SLOTS:] - middle) / dice.spread(0.7, 3)) ** 2))[:, None]
    # Real particles do not all grow at one rate, so their mode is wider than this model's.
    blur = _PER_DECADE * dice.spread(0.03, 0.25)
    number, flux = (gaussian_filter1d(each[-SLOTS:], blur, axis=1) * patches for each in (number, flux))
    event = _Event(number * _PER_DECADE, flux, track[-SLOTS:], unsteady)
    if fate.kind in ("is replaced", "jumps"):
        return _replaced(event, hours[turned][0], fate)
    return event


def _replaced(event: _Event, hour: float, fate: Fate) -> _Event:
    """Within about half an hour, another air mass takes the place of the event's."""
    gone = expit((HOURS - hour) / 0.15)
    number = event.dndlogdp.sum(axis=1) / _PER_DECADE
    successor = _mode(fate.next_share * np.interp(hour, HOURS, number) * gone, fate.next_nm, 1.4)
    if fate.kind == "jumps":
        standing = _mode(number * (1 - gone), min(fate.at_nm, fate.next_nm) / 1.8, 1.4)
        return _Event(standing, np.zeros_like(event.flux), np.zeros(SLOTS), event.unsteady, successor)
    return replace(event, dndlogdp=event.dndlogdp * (1 - gone[:, None]), successor=successor)


def _arrival(dice: Dice, scale: float) -> NDArray:
    """A mode that formed upwind, and so appears at a size of its own. It may grow, stay or shrink."""
    fresh = dice.chance(0.4)  # It formed near here, by day.
    start, length = dice.uniform(7, 15) if fresh else dice.uniform(-2, 20), dice.spread(1.5, 14)
    rate = dice.spread(0.4, 5) if dice.chance(0.55) else dice.uniform(-0.3, 0.3)
    size = np.maximum((dice.spread(4, 14) if fresh else dice.spread(12, 45)) + rate * np.maximum(HOURS - start, 0), 3)
    shown = expit((HOURS - start) / dice.spread(0.15, 1)) * expit((start + length - HOURS) / dice.spread(0.2, 2))
    return _mode(
        scale * dice.spread(0.1, 8) * shown * dice.wander(dice.spread(0.1, 0.7), 1), size, dice.uniform(1.25, 1.8)
    )


def _plumes(dice: Dice, scale: float) -> NDArray:
    total = np.zeros((SLOTS, len(_NM)))
    for _ in range(dice.random.choice(5, p=[0.62, 0.22, 0.08, 0.04, 0.04])):
        shown = np.exp(-0.5 * ((HOURS - dice.uniform(0, 24)) / dice.spread(0.07, 0.5)) ** 2)
        total += _mode(scale * dice.spread(0.2, 5) * shown, dice.spread(10, 80), dice.uniform(1.4, 2))
    return total


def _standing_out(new: NDArray, old: NDArray, noise: NDArray | float, smallest_nm: float) -> NDArray:
    """By slot, the new mode over the rest at its own size. It must not be negligible beside the whole picture."""
    seen = (smallest_nm <= _NM) & (_NM <= 60)
    return (new / (old + noise + 0.3 * old[:, seen].mean(axis=0).max()))[:, seen].max(axis=1)


def _label(new: NDArray, old: NDArray, noise: NDArray, instrument: Instrument, unsteady: float, dice: Dice) -> str:
    """The class as a noiseless instrument from 3 nm would show it, but no clearer than the real one does.

    People draw the lines in different places, so the thresholds vary from day to day.
    """
    threshold, contrast = dice.spread(0.8, 3.5), _standing_out(new, old, 0.0, 3.0)
    shown_h = (_standing_out(new, old, noise, instrument.diameter_nm[0]) > threshold).sum() * SLOT_H
    hours = len(visible := np.flatnonzero(contrast > threshold)) * SLOT_H
    if min(hours, shown_h) < 0.7:
        return NONEVENT
    if shown_h < dice.uniform(1, 3.5):
        return UNDEFINED
    size = np.exp(new[visible] @ np.log(_NM) / new[visible].sum(axis=1))
    born, reached, by_day = size[0], size.max(), 5 < HOURS[visible[0]] < 20
    if (
        contrast.max() > dice.spread(3, 20)
        and born < 25
        and hours > 2
        and visible[0]
        and dice.chance(0.8 if by_day else 0.5)
    ):
        born, reached, by_day = min(born, 8), max(reached, 10), True  # So strong a mode is put down to formation.
    if born > dice.uniform(15, 28):
        return UNDEFINED if by_day and born < 35 else NONEVENT
    if born > dice.uniform(8, 20 if by_day else 12) or hours < dice.uniform(1, 3):
        return UNDEFINED if by_day or dice.chance(0.6) else NONEVENT
    if reached < 1.15 * born:  # The paper's class 3 has days of formation whose growth is not clear.
        return CLASS_3 if by_day and dice.chance(0.5) else UNDEFINED
    if min(hours, shown_h) >= 5 and reached > max(18, 1.5 * born) and unsteady < 0.55:
        strong = np.median(contrast[visible]) > 6
        return CLASS_1 if hours >= 7 and reached > 24 and strong and unsteady < 0.3 else CLASS_2
    return CLASS_3


def _spoil(values: NDArray, diameter_nm: NDArray, dice: Dice) -> float:
    """Give the scans a fault, in place. Returns the share of the day that it ruins."""
    share, kind = dice.uniform(0.35, 1) if dice.chance(0.45) else dice.uniform(0.02, 0.15), dice.random.integers(7)
    count = max(round(share * len(values)), 1)
    part = values[(start := dice.random.integers(len(values) - count + 1)) : start + count]
    small = diameter_nm < max(dice.uniform(15, 35), 1.5 * diameter_nm[0])
    if kind < 2:
        part[:] = (np.nan, 0.0)[kind]
    elif kind == 2:
        part[:] = part[0]
    elif kind == 3:  # One of two DMAs is dead, which shows only where it had something to count.
        ruined = part[:, small][:, -1].mean() > 0.1 * part.mean(axis=0).max()
        part[:, small] = 0.0
        return share * ruined
    elif kind == 4:
        part[:, small if dice.chance(0.5) else ~small] *= dice.spread(15, 100) ** dice.random.choice([-1, 1])
    elif kind == 5:
        part *= dice.spread(50, 1000) ** dice.random.choice([-1, 1])
        return share * (share < 0.8)  # A whole day's gain cannot be seen.
    else:
        part, share = part[: len(values) // 2], min(share, 0.5)  # Spikes all day would look like sparse counts.
        part += values.mean() * dice.spread(50, 1000) * (dice.random.random(part.shape) < dice.spread(0.03, 0.4))
    return share


def simulate_day(
    random: np.random.Generator, date: np.datetime64, instrument: Instrument | None = None, fate: Fate = GROWS
) -> Simulated:
    """A day with or without an event. From one state of `random`, each `fate` gives the same air up to its turn."""
    dice = Dice(random)
    instrument, scale = instrument or Instrument.draw(dice), dice.spread(30, 6000)
    old = _background(dice, scale)
    if dice.chance(0.2):  # Yesterday's event is still growing.
        old += _event(dice, scale, old, np.concatenate([HOURS - 24, HOURS]), dice.uniform(-17, -9)).dndlogdp
    event = _Event(np.zeros_like(old), np.zeros((SLOTS, len(_EDGES))), np.zeros(SLOTS), 0.4)
    source = scale * (dice.spread(2, 30) if dice.chance(0.35) else 1.0)  # In clean air an event dwarfs all else.
    if dice.chance(0.45):
        start = dice.uniform(5, 14) if dice.chance(0.92) else dice.uniform(0, 20)
        event = _event(dice, source, old, HOURS, start, fate)
    elif dice.chance(0.8):
        event = replace(event, dndlogdp=_arrival(dice, source))
    new = event.dndlogdp
    old += event.successor
    # The dN/dlogDp of one count, which is larger for small particles. In clean air most channels count nothing.
    quantum = scale * (dice.spread(0.05, 3) if dice.chance(0.4) else dice.spread(0.001, 0.05))
    label = _label(new, old, quantum * (1 + (20 / _NM) ** 1.6) / 3, instrument, event.unsteady, dice)

    air = (old + new + _plumes(dice, scale)) * (mixing := dice.wander(dice.spread(0.03, 0.4), 0.7)[:, None])
    size, per_scan = instrument.diameter_nm, instrument.minutes // 10
    values = aerosol.regrid(air.reshape(-1, per_scan, len(_NM)).mean(axis=1), _EDGES, aerosol.log_edges(size))[0]
    count = quantum * (1 + (20 / size) ** dice.uniform(1, 2.4)) / per_scan / (14 * np.log10(size[1] / size[0]))
    if lossy := dice.chance(0.3) and size[0] > 5:  # Losses in the inlet that were not corrected for.
        values /= 1 + (size[0] * dice.uniform(0.6, 1.4) / size) ** dice.uniform(1.5, 4)
    false_counts = count * dice.spread(0.01, 0.5) * dice.chance(0.4)
    speckle = gaussian_filter1d(random.standard_normal(values.shape), dice.spread(0.5, 4), axis=1)
    speckle = np.exp(dice.spread(0.02, 0.5) * speckle / speckle.std())  # Real scans scatter more than counting would.
    values = count * random.poisson((np.nan_to_num(values) + false_counts) * speckle / count)
    # Among sparse counts a fault could not be told from chance.
    if quantum < 0.3 * scale and dice.chance(0.2) and _spoil(values, size, dice) > 0.3:
        label = BAD
    time = date + (np.arange(len(values)) * instrument.minutes + instrument.minutes // 2).astype("m8[m]")
    return Simulated(scans_of(Path("simulated"), time, size, values), label, event.flux * mixing, event.track_nm, lossy)
