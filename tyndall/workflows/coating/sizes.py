"""Size distributions, as classes of diameter with their shares of the particles' volume."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tyndall.core.errors import UserError
from tyndall.workflows.coating.box import Array
from tyndall.workflows.coating.lengths import heading_of, unit_um
from tyndall.workflows.coating.recipe import Particles
from tyndall.workflows.tables import read_table

MAX_CLASSES = 2000
_SMALLEST_UM = 2e-4
_RAYLEIGH_UM = 5.0
_WEIGHTINGS = {"number": r"number|count|\bdn\b|\bq0\b", "volume": r"volume|mass|\bdv\b|\bq3\b"}


@dataclass(frozen=True)
class Histogram:
    """A measured distribution. `weighting` is what its header says that the amounts are, if it says."""

    diameter_um: Array
    amount: Array
    weighting: str | None


def read_sizes(path: Path) -> Histogram:
    """Diameters, and the amount in each class. The header tells a density or a cumulative curve from that."""
    table = read_table(path)
    if len(table.rows) > MAX_CLASSES:
        raise UserError(f"{path} has over {MAX_CLASSES:,} sizes. Bin them more coarsely.")
    columns = table.pick(
        diameter=r"^(?!.*/ ?d).*(diam|radi)|^(particle )?size",
        amount="|".join(["amount|share|cumul", *_WEIGHTINGS.values()]),
    )
    size, amount = table.numbers(columns).T
    sizes_are, amounts_are = (heading_of(table, column) for column in columns)
    table.require((size > 0) & (amount >= 0), "a diameter must be above 0, and an amount at least 0")
    if re.search(r"intensity", amounts_are):
        raise UserError(f"{path} is weighted by scattered intensity. Export the distribution by number or by volume.")
    if not (unit := unit_um(sizes_are)) and np.median(size) > 30:
        raise UserError(f'{path}: are the sizes in nm or um? Head the first column "diameter_nm" or "diameter_um".')
    order = np.argsort(size, kind="stable")
    diameter, amount = size[order] * (unit or 1.0) * (2.0 if "radi" in sizes_are else 1.0), amount[order]

    rising = len(amount) > 3 and (np.diff(amount) >= 0).all() and np.isclose(amount[-1], [1, 100], rtol=0.01).any()
    if re.search(r"cumul|undersize|oversize|passing", amounts_are):
        amount = amount[0] - amount if "oversize" in amounts_are else amount
        if (np.diff(amount) < 0).any():
            raise UserError(f"{path} is headed as cumulative, but its amounts turn back.")
        diameter, amount = np.r_[diameter[0], np.sqrt(diameter[1:] * diameter[:-1])], np.diff(amount, prepend=0.0)
    elif (density := re.search(r"/ ?d ?(log|ln)?", amounts_are)) and len(diameter) > 1:
        amount = amount * np.gradient(np.log(diameter)) * (1.0 if density[1] else diameter)
    elif rising and amount[0] < amount[-1] and "share" not in amounts_are:
        raise UserError(f'{path} looks cumulative. Head its second column "cumulative", or else "share".')
    if not amount.any():
        raise UserError(f"{path} has no amount above 0.")
    said = [name for name, pattern in _WEIGHTINGS.items() if re.search(pattern, amounts_are)]
    return Histogram(diameter[amount > 0], amount[amount > 0], said[0] if len(said) == 1 else None)


def size_classes(particles: Particles, measured: Histogram | None) -> tuple[Array, Array]:
    """Outer diameters, and the fraction of the layer's volume that each fills."""
    by_number = particles.weighting == "number"
    if measured:
        if measured.weighting not in (None, particles.weighting):
            raise UserError(f'weighting is "{particles.weighting}", but {particles.sizes} is by {measured.weighting}.')
        diameters, weights = measured.diameter_um, measured.amount
    else:
        assert particles.diameter_um
        if sigma := np.log(particles.geometric_std or 1.0):
            z = _log_normal_span(particles.diameter_um, sigma, by_number)
            diameters = particles.diameter_um * np.exp(sigma * z)
        else:
            z = np.linspace(-3.0, 3.0, 101) if particles.diameter_std_um else np.zeros(1)
            diameters = particles.diameter_um + particles.diameter_std_um * z
        weights = np.exp(-0.5 * z**2)
    kept = diameters >= _SMALLEST_UM
    if not kept.any():
        raise UserError(f"every diameter is under {_SMALLEST_UM} um. Check their unit.")
    volumes = weights[kept] * (diameters[kept] ** 3 if by_number else 1.0)
    return diameters[kept], particles.volume_fraction * volumes / volumes.sum()


def _log_normal_span(median_um: float, sigma: float, by_number: bool) -> Array:
    """Deviations from the median that hold the sizes which scatter.

    Large spheres count by area, whose median lies sigma below the volume's. Small ones count by volume squared,
    3 sigma above it.
    """
    volume = 3.0 * sigma * by_number
    still_small = np.log(_RAYLEIGH_UM / median_um) / sigma
    return np.linspace(volume - sigma - 4.0, volume + 4.0 + np.clip(still_small - volume - 4.0, 0.0, 3.0 * sigma), 301)


def core_ratios(particles: Particles, diameters: Array) -> Array:
    """The core's diameter over the outer one. Particles too small for their `shell_um` have no core."""
    if particles.shell_um is not None:
        return np.maximum(1.0 - 2.0 * particles.shell_um / diameters, 0.0)
    if particles.core_diameter_um and particles.diameter_um:
        return np.full_like(diameters, particles.core_diameter_um / particles.diameter_um)
    return np.full_like(diameters, particles.core_ratio or 0.0)
