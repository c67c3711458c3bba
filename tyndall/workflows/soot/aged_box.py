"""The range of aged soot that a database covers, and in which its model may be used."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from tyndall.io.config import RANGE, Settings
from tyndall.kernels.aggregates import MAX_MONOMERS
from tyndall.kernels.arrays import Array, ComplexArray, Mask
from tyndall.workflows.soot.science.aged.particles import AgedSoot
from tyndall.workflows.soot.science.aged.rule import dimension_at
from tyndall.workflows.soot.science.particle import size_parameter

EARLIEST_COLLAPSE = 0.3
"""The least `compact_at` of a rule, over its `engulfed_at`."""

_ROUNDING = 1e-4  # A value that was printed and read back may pass its limit by this fraction.


class AgedBox(Settings):
    """`[database.box]` of an ageing job. A pair is a quantity's lowest and highest value.

    Attributes:
        max_monomers: 8,000 of 15 nm make a core of 600 nm.
        max_core_size: pi times the core's diameter over the wavelength: 600 nm at 250 nm.
        max_whole_size: the same with the coating.
        max_volume_ratio: of coating to soot.
        engulfed_at_volume_ratio: the rules that are covered. `engulfed_at` is a mass ratio, so this
            is that times the soot's density over the coating's.
    """

    max_monomers: int = Field(8000, ge=2, le=MAX_MONOMERS)
    max_core_size: float = Field(7.6, gt=0, le=30)
    max_whole_size: float = Field(32.0, gt=0, le=40)
    max_volume_ratio: float = Field(300.0, ge=20, le=1e4)
    engulfed_at_volume_ratio: Annotated[list[Annotated[float, Field(ge=1.5, le=20)]], RANGE] = [2.4, 14.0]
    wavelength_nm: Annotated[list[Annotated[float, Field(ge=100, le=1e5)]], RANGE] = [250.0, 40_000.0]
    monomer_radius_nm: Annotated[list[Annotated[float, Field(ge=2, le=200)]], RANGE] = [10.0, 25.0]
    soot_n: Annotated[list[Annotated[float, Field(gt=1, le=4)]], RANGE] = [1.5, 2.8]
    soot_k: Annotated[list[Annotated[float, Field(gt=0, le=3)]], RANGE] = [0.4, 1.4]
    coating_n: Annotated[list[Annotated[float, Field(gt=1, le=2)]], RANGE] = [1.1, 2.0]
    coating_k: Annotated[list[Annotated[float, Field(ge=0, le=1)]], RANGE] = [0.0, 0.7]

    @property
    def monomer_size(self) -> tuple[float, float]:
        """The range of 2 pi times the monomers' radius over the wavelength."""
        smallest, largest = size_parameter(self.monomer_radius_nm, self.wavelength_nm[::-1])
        return smallest, largest

    def outside(self, particles: AgedSoot) -> dict[str, Mask]:
        """Which particles break each limit. NaN breaks its limit."""
        edge = self.nearest(particles)
        broken = {
            "monomers": _differs(particles.monomers, np.minimum(particles.monomers, self.max_monomers)),
            "monomer_size": _differs(particles.monomer_size, edge.monomer_size),
            "core_size": _differs(particles.core_size, np.minimum(particles.core_size, self.max_core_size)),
            "whole_size": _differs(particles.whole_size, np.minimum(particles.whole_size, self.max_whole_size)),
            "volume_ratio": _differs(particles.volume_ratio, np.clip(particles.volume_ratio, 0, self.max_volume_ratio)),
            "ageing": _differs(particles.embedded, self._embedded(particles.embedded, particles.volume_ratio)),
            "soot_n": _differs(particles.soot_index.real, edge.soot_index.real),
            "soot_k": _differs(particles.soot_index.imag, edge.soot_index.imag),
            "coating_n": _differs(particles.coating_index.real, edge.coating_index.real),
            "coating_k": _differs(particles.coating_index.imag, edge.coating_index.imag),
        }
        broken["ageing"] |= _differs(
            particles.fractal_dimension, _dimension(particles.fractal_dimension, particles.embedded)
        )
        # A coating that is not there may have any index.
        coated = particles.volume_ratio > 0
        broken["coating_n"] &= coated
        broken["coating_k"] &= coated
        return broken

    def nearest(self, particles: AgedSoot) -> AgedSoot:
        """The particles, each moved to the edge of the box if it lies beyond."""
        size = np.clip(particles.monomer_size, *self.monomer_size)
        most_monomers = np.minimum(self.max_monomers, (self.max_core_size / size) ** 3)
        monomers = np.minimum(particles.monomers, most_monomers)
        most_coating = np.minimum(self.max_volume_ratio, (self.max_whole_size / size) ** 3 / monomers - 1.0)
        volume_ratio = np.clip(particles.volume_ratio, 0.0, np.maximum(most_coating, 0.0))
        embedded = self._embedded(particles.embedded, volume_ratio)
        return replace(
            particles,
            monomers=monomers,
            monomer_size=size,
            volume_ratio=volume_ratio,
            embedded=embedded,
            fractal_dimension=_dimension(particles.fractal_dimension, embedded),
            soot_index=_clipped(particles.soot_index, self.soot_n, self.soot_k),
            coating_index=_clipped(particles.coating_index, self.coating_n, self.coating_k),
        )

    def _embedded(self, embedded: Array, volume_ratio: Array) -> Array:
        """The nearest share that one of the covered rules gives."""
        earliest, latest = self.engulfed_at_volume_ratio
        return np.clip(embedded, np.minimum(volume_ratio / latest, 1.0), np.minimum(volume_ratio / earliest, 1.0))

    def __str__(self) -> str:
        spans = []
        for key, value in self:
            if isinstance(value, list):
                low, high = value
                spans.append(f"{key} {low:g} to {high:g}")
            else:
                spans.append(f"{key.removeprefix('max_')} up to {value:g}")
        return f"{', '.join(spans)}, and a compact_at from {EARLIEST_COLLAPSE:g} of engulfed_at"


def _dimension(dimension: Array, embedded: Array) -> Array:
    """The nearest fractal dimension that one of the covered rules gives."""
    return np.clip(dimension, dimension_at(embedded), dimension_at(embedded / EARLIEST_COLLAPSE))


def _clipped(index: ComplexArray, n: list[float], k: list[float]) -> ComplexArray:
    return np.clip(index.real, min(n), max(n)) + 1j * np.clip(index.imag, min(k), max(k))


def _differs(values: Array, nearest: Array) -> Mask:
    return ~(abs(values - nearest) <= _ROUNDING * abs(nearest))
