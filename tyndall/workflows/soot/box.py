"""The range of particles that a database covers, and so the range in which its model may be used.

Optics depend on the wavelength only through the size parameter, so a particle is the eight numbers of `INPUTS`.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from tyndall.io.config import RANGE, Settings
from tyndall.kernels.aggregates import MAX_MONOMERS, PREFACTOR
from tyndall.kernels.arrays import Array
from tyndall.kernels.sobol import sobol
from tyndall.workflows.soot.science.particle import law_radius, outer_radius_nm

INPUTS = {
    "monomers": "number of spheres",
    "core_size": "2 pi times the core's radius over the wavelength",
    "fractal_dimension": "fractal dimension",
    "coating_fraction": "the shell's share of the volume",
    "soot_n": "real index of the cores",
    "soot_k": "imaginary index of the cores",
    "shell_n": "real index of the shells",
    "shell_k": "imaginary index of the shells",
}
Particles = dict[str, Array]

_ON_EACH_FACE = 0.02
_BARE, _CLEAR = 0.1, 0.15  # Shares of the rows at the lowest coating and the lowest shell_k, where users often are.
_THINNED_FROM, _THINNING = 60.0, 0.7
_ROUNDING = 1e-4
_BLOCKS_BALANCED = 16


class Box(Settings):
    """`[database.box]`. `max_k_rg` is by default the most in the paper: 1,000 spheres of 29 nm, Df 1.5, 467 nm."""

    monomers: Annotated[list[Annotated[int, Field(ge=1, le=MAX_MONOMERS)]], RANGE] = [1, 1000]
    fractal_dimension: Annotated[list[Annotated[float, Field(ge=1, le=3)]], RANGE] = [1.5, 2.9]
    coating_percent: Annotated[list[Annotated[float, Field(ge=0, le=99)]], RANGE] = [0.0, 90.0]
    wavelength_nm: Annotated[list[Annotated[float, Field(ge=100, le=1e5)]], RANGE] = [400.0, 1064.0]
    core_radius_nm: Annotated[list[Annotated[float, Field(ge=2, le=200)]], RANGE] = [10.0, 25.0]
    soot_n: Annotated[list[Annotated[float, Field(gt=1, le=4)]], RANGE] = [1.7, 2.1]
    soot_k: Annotated[list[Annotated[float, Field(gt=0, le=3)]], RANGE] = [0.43, 1.0]
    shell_n: Annotated[list[Annotated[float, Field(ge=1, le=3)]], RANGE] = [1.33, 1.7]
    shell_k: Annotated[list[Annotated[float, Field(ge=0, le=1)]], RANGE] = [0.0, 0.12]
    prefactor: float = Field(PREFACTOR, ge=0.3, le=10)
    max_k_rg: float = Field(34.56, ge=1, le=200)

    @property
    def ranges(self) -> dict[str, Array]:
        derived = {
            "core_size": 2.0 * np.pi * np.array(self.core_radius_nm) / self.wavelength_nm[::-1],
            "coating_fraction": np.array(self.coating_percent) / 100.0,
        }
        return {name: np.array(derived[name] if name in derived else getattr(self, name), float) for name in INPUTS}

    def k_rg(self, particles: Particles) -> Array:
        size = outer_radius_nm(particles["core_size"], particles["coating_fraction"])
        return size * law_radius(particles["monomers"], particles["fractal_dimension"], self.prefactor)

    def outside(self, particles: Particles) -> dict[str, NDArray[np.bool_]]:
        """Which particles break each limit. A shell that is not there may have any index."""
        broken = {
            name: ~((particles[name] >= low * (1 - _ROUNDING)) & (particles[name] <= high * (1 + _ROUNDING)))
            for name, (low, high) in self.ranges.items()
        }
        for name in ("shell_n", "shell_k"):
            broken[name] &= particles["coating_fraction"] > 0
        return broken | {"k_rg": self.k_rg(particles) > self.max_k_rg * (1 + _ROUNDING)}

    def draw(self, rows: range, seed: int) -> Particles:
        """Those points of the Sobol design. Large aggregates cost the most by far, so they are thinned out."""
        u, ranges = dict(zip(INPUTS, sobol(rows, len(INPUTS), seed).T, strict=True)), self.ranges
        starts = {"coating_fraction": _BARE, "shell_k": _CLEAR}
        faced = {name: np.interp(u[name], [starts.get(name, _ON_EACH_FACE), 1 - _ON_EACH_FACE], [0, 1]) for name in u}
        found = {name: low + (high - low) * faced[name] for name, (low, high) in ranges.items()}
        found["core_size"] = np.exp(np.interp(faced["core_size"], [0, 1], np.log(ranges["core_size"])))

        size = outer_radius_nm(found["core_size"], found["coating_fraction"])
        most = np.clip(self.prefactor * (self.max_k_rg / size) ** found["fractal_dimension"], *ranges["monomers"]) // 1
        grid = np.geomspace(1.3, MAX_MONOMERS + 1, 2000)
        below = np.cumsum(np.maximum(grid / _THINNED_FROM, 1.0) ** -_THINNING)
        low, high = (np.interp(edge, grid, below) for edge in (self.monomers[0] - 0.5, most + 0.5))
        found["monomers"] = np.clip(
            np.interp(low + (high - low) * u["monomers"], below, grid).round(), self.monomers[0], most
        )
        return found

    def cost(self, particles: Particles) -> Array:
        """Roughly the seconds that each takes on one core: a dense product for each incident field."""
        count, size = particles["monomers"], outer_radius_nm(particles["core_size"], particles["coating_fraction"])
        modes = np.select([size < 0.19, size < 0.5], [6, 11], 16)
        fields = np.minimum(3 * count, 2.5 * (self.k_rg(particles) + 3.0) ** 2) + 48
        return 0.01 + 1e-3 * count + 3e-10 * (count * modes) ** 2 * fields

    def block(self, rows: range, block_size: int, seed: int) -> tuple[NDArray[np.int64], Particles]:
        """A block's points of the design, with their numbers.

        Each run of 16 blocks shares out its points, dearest first, to the block that has cost the least so far.
        That depends on no other run, so a database can grow.
        """
        group, own = divmod(rows.start // block_size, _BLOCKS_BALANCED)
        points = range(group * _BLOCKS_BALANCED * block_size, (group + 1) * _BLOCKS_BALANCED * block_size)
        particles = self.draw(points, seed)
        costs, loads, counts = self.cost(particles), np.zeros(_BLOCKS_BALANCED), np.zeros(_BLOCKS_BALANCED)
        blocks = np.empty(len(points), int)
        for point in np.argsort(-costs, kind="stable"):
            blocks[point] = block = np.argmin(np.where(counts < block_size, loads, np.inf))
            loads[block], counts[block] = loads[block] + costs[point], counts[block] + 1
        chosen = np.flatnonzero(blocks == own)[: len(rows)]
        return chosen + points.start, {name: values[chosen] for name, values in particles.items()}

    def __str__(self) -> str:
        spans = (f"{key} {value[0]:g} to {value[1]:g}" for key, value in self if isinstance(value, list))
        return f"{', '.join(spans)}, and k Rg up to {self.max_k_rg:g}"
