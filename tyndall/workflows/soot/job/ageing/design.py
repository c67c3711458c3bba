"""Which aged particles of a box a database holds.

The solver is spent where no limit holds. One monomer is Mie's sphere, and is never drawn. Far
below the wavelength nothing depends on size, so few rows go there. Large aggregates cost most and
differ least from each other, so they are thinned. The very largest, in the ultraviolet, are left to
the fractal's scaling: fewer and larger monomers give the same size and phase shift.

Nine rows in ten take about a second. The others take most of the time, and `emphasis` says what they are.
"""

from typing import Literal

import numpy as np

from tyndall.kernels.arrays import Array, ComplexArray
from tyndall.kernels.sobol import sobol
from tyndall.workflows.jobs.design import onto_faces
from tyndall.workflows.soot.aged_box import EARLIEST_COLLAPSE, AgedBox
from tyndall.workflows.soot.science.aged.particles import AgedSoot
from tyndall.workflows.soot.science.aged.rule import dimension_at

Emphasis = Literal["many-monomers", "large-cores"]
"""The costly rows are aggregates of thousands of monomers, or cores of about a wavelength and more."""

_DRAWS = (
    "monomers",
    "stage",
    "monomer_size",
    "soot_n",
    "soot_k",
    "coating_n",
    "coating_k",
    "engulfed_at",
    "compact_at",
    "coating_kind",
)
DIMENSIONS = len(_DRAWS)
"""How many numbers decide a particle."""

# The cumulative shares of rows: bare, partly embedded, engulfed, and swollen past `_SWOLLEN`.
_BARE = 0.09
_PARTLY_EMBEDDED = 0.55
_ENGULFED = 0.92
_SWOLLEN = 50.0  # A volume ratio that only humid air gives.

# The density of draws in ln(monomer size). Sunlight on 15 nm lies from 0.04 to 0.38.
_SIZE_EDGES = (0.02, 0.07, 0.4)
_SIZE_DENSITIES = (0.1, 0.35, 1.0, 1.2)

# The time goes nearly as the square of a particle's work: its monomers, times a weight for their multipoles.
_SIZE_OF_UNIT_WORK = 0.16
_WORK_POWER = 1.4
_MOST_WORK = 9000.0  # A few minutes.

# The density of draws in ln(work) rises by one power up to the commonest, and then falls by another.
_COMMONEST_WORK = 200.0
_RISING_POWER = 0.3
_FALLING_POWER = 0.8
_FEWEST_MONOMERS = 1.6  # It rounds to 2.

# With large cores. The density of their ln(size) falls by a power, from a share of the box's largest.
_LARGE_SHARE = 0.1
_LEAST_LARGE_CORE = 0.25
_LARGE_CORE_POWER = 2.0
_LEAST_LARGE_MONOMER = 0.3  # Of the box's largest. Fewer and larger monomers are far quicker.
_MOST_LARGE_WORK = 7000.0
_MOST_ORDINARY_WORK = 1000.0

# Half of the rows have a rule near the default one. The others reach to the box's edges.
_USUAL_ENGULFED_AT = (6.0, 11.0)  # Volume ratios, for coatings of 1.8 to 1.0 g/cm3.
_USUAL_COLLAPSE = (0.35, 0.5)  # compact_at over engulfed_at.
_BELOW_USUAL_ENGULFED_AT = 0.35
_BELOW_USUAL_COLLAPSE = 0.1
_USUAL_RULE_SHARE = 0.5

# Most coatings are clear or brown in sunlight. In the infrared any index occurs.
_USUAL_COATING_N = (1.3, 1.65)
_USUAL_COATING_K = 0.15
_CLEAR_SHARE = 0.5
_INFRARED_SIZE = 0.04
_USUAL_SHARE_IN_SUNLIGHT = 0.85
_USUAL_SHARE_IN_INFRARED = 0.35


def draw(box: AgedBox, points: range, seed: int, emphasis: Emphasis) -> AgedSoot:
    """These points of the box's Sobol design."""
    return particles_at(box, sobol(points, DIMENSIONS, seed), emphasis)


def particles_at(box: AgedBox, points: Array, emphasis: Emphasis) -> AgedSoot:
    """The particles at any points of the unit cube, given as (rows, `DIMENSIONS`)."""
    uniform = dict(zip(_DRAWS, points.T, strict=True))
    if emphasis == "large-cores":
        size, monomers = _with_large_cores(box, uniform["monomer_size"], uniform["monomers"])
    else:
        size = _monomer_sizes(box, uniform["monomer_size"])
        monomers = _monomers(box, size, uniform["monomers"], _MOST_WORK)
    engulfed_at = _mostly_usual(
        box.engulfed_at_volume_ratio, _USUAL_ENGULFED_AT, _BELOW_USUAL_ENGULFED_AT, uniform["engulfed_at"]
    )
    collapse = _mostly_usual([EARLIEST_COLLAPSE, 1.0], _USUAL_COLLAPSE, _BELOW_USUAL_COLLAPSE, uniform["compact_at"])
    compact_at = collapse * engulfed_at

    most_coating = np.minimum(box.max_volume_ratio, (box.max_whole_size / size) ** 3 / monomers - 1.0)
    volume_ratio = _volume_ratios(uniform["stage"], engulfed_at, np.maximum(most_coating, 0.0))
    return AgedSoot(
        monomers=monomers,
        monomer_size=size,
        volume_ratio=volume_ratio,
        fractal_dimension=dimension_at(volume_ratio / compact_at),
        embedded=np.minimum(volume_ratio / engulfed_at, 1.0),
        soot_index=_between(box.soot_n, uniform["soot_n"]) + 1j * _between(box.soot_k, uniform["soot_k"]),
        coating_index=_coating_indices(box, size, uniform),
    )


def _between(limits: list[float] | Array, uniform: Array) -> Array:
    return np.interp(onto_faces(uniform), [0.0, 1.0], limits)


def _mostly_usual(limits: list[float], usual: tuple[float, float], share_below: float, uniform: Array) -> Array:
    """Values within the limits, crowded into the usual part of them."""
    low, high = limits
    shares = [0.0, share_below, share_below + _USUAL_RULE_SHARE, 1.0]
    values = [low, *np.clip(usual, low, high), high]
    return np.exp(np.interp(onto_faces(uniform), shares, np.log(values)))


def _monomer_sizes(box: AgedBox, uniform: Array) -> Array:
    grid = np.geomspace(*box.monomer_size, 1000)
    cumulative = np.cumsum(np.take(_SIZE_DENSITIES, np.searchsorted(_SIZE_EDGES, grid)))
    return np.interp(_between(cumulative[[0, -1]], uniform), cumulative, grid)


def _work_by_monomer(size: Array) -> Array:
    return np.maximum(size / _SIZE_OF_UNIT_WORK, 1.0) ** _WORK_POWER


def _most_monomers(box: AgedBox, size: Array, most_work: float) -> Array:
    """As many as the box holds, and the solver can afford."""
    most_in_box = np.minimum((box.max_core_size / size) ** 3, box.max_monomers)
    return np.floor(np.maximum(np.minimum(most_in_box, most_work / _work_by_monomer(size)), 2))


def _monomers(box: AgedBox, size: Array, uniform: Array, most_work: float) -> Array:
    """Whole numbers by inverse transform sampling."""
    work_by_monomer = _work_by_monomer(size)
    most = _most_monomers(box, size, most_work)

    grid = np.geomspace(1.0, 2 * _MOST_WORK, 2000)
    ratios = grid / _COMMONEST_WORK
    cumulative = np.cumsum(np.minimum(ratios**_RISING_POWER, ratios**-_FALLING_POWER))
    low = np.interp(_FEWEST_MONOMERS * work_by_monomer, grid, cumulative)
    high = np.interp((most + 0.5) * work_by_monomer, grid, cumulative)
    work = np.interp(low + (high - low) * uniform, cumulative, grid)
    return np.clip((work / work_by_monomer).round(), 2, most)


def _with_large_cores(box: AgedBox, for_size: Array, for_monomers: Array) -> tuple[Array, Array]:
    """The monomers' size and their number. The highest draws of the number make large cores."""
    ordinary_share = 1.0 - _LARGE_SHARE
    size = _monomer_sizes(box, for_size)
    monomers = _monomers(box, size, for_monomers / ordinary_share, _MOST_ORDINARY_WORK)
    large = for_monomers > ordinary_share
    for_core = (for_monomers[large] - ordinary_share) / _LARGE_SHARE
    size[large], monomers[large] = _large_cores(box, for_size[large], for_core)
    return size, monomers


def _large_cores(box: AgedBox, for_size: Array, for_core: Array) -> tuple[Array, Array]:
    """The same for the large cores alone. The larger the core, the larger are its smallest monomers."""
    share_left = 1.0 - for_core * (1.0 - _LEAST_LARGE_CORE**_LARGE_CORE_POWER)
    core_size = box.max_core_size * _LEAST_LARGE_CORE / share_left ** (1.0 / _LARGE_CORE_POWER)

    smallest, largest = box.monomer_size
    least_share = _LEAST_LARGE_MONOMER * core_size / (_LEAST_LARGE_CORE * box.max_core_size)
    size = np.maximum(largest * np.minimum(least_share, 1.0) ** (1.0 - for_size), smallest)
    monomers = np.floor((core_size / size) ** 3)
    return size, np.clip(monomers, 2, _most_monomers(box, size, _MOST_LARGE_WORK))


def _volume_ratios(stage: Array, engulfed_at: Array, most: Array) -> Array:
    """Even in the share embedded until the soot is engulfed, and then in the logarithm."""
    partly = engulfed_at * np.interp(stage, [_BARE, _PARTLY_EMBEDDED], [0.0, 1.0])
    swollen_from = np.minimum(_SWOLLEN, most)
    engulfed = (swollen_from / engulfed_at) ** np.interp(stage, [_PARTLY_EMBEDDED, _ENGULFED], [0.0, 1.0])
    swollen = (most / np.maximum(swollen_from, 1e-9)) ** np.interp(stage, [_ENGULFED, 1.0], [0.0, 1.0])
    return np.minimum(partly * engulfed * swollen, most)


def _coating_indices(box: AgedBox, size: Array, uniform: dict[str, Array]) -> ComplexArray:
    usual_n = _between(np.clip(_USUAL_COATING_N, min(box.coating_n), max(box.coating_n)), uniform["coating_n"])
    brownness = onto_faces(uniform["coating_k"], _CLEAR_SHARE) ** 2
    usual_k = np.clip(_USUAL_COATING_K * brownness, min(box.coating_k), max(box.coating_k))
    any_n = _between(box.coating_n, uniform["coating_n"])
    any_k = _between(box.coating_k, uniform["coating_k"] ** 2)
    usual_share = np.where(size < _INFRARED_SIZE, _USUAL_SHARE_IN_INFRARED, _USUAL_SHARE_IN_SUNLIGHT)
    return np.where(uniform["coating_kind"] < usual_share, usual_n + 1j * usual_k, any_n + 1j * any_k)
