"""The recipe file: what a coating is made of, and how to compute its spectrum. docs/coating.md explains each key."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tyndall.kernels.devices import Device
from tyndall.kernels.transport.stack import MAX_LAYERS
from tyndall.workflows.coating.box import Array
from tyndall.workflows.coating.materials import Material
from tyndall.workflows.config import Settings

Solver = Literal["adding-doubling", "monte-carlo", "surrogate"]
Length = Annotated[float, Field(gt=0, le=1e7)]

MAX_WAVELENGTHS = 20_000


class Wavelengths(Settings):
    start_um: Length = 0.28
    stop_um: Length = 2.5
    step_um: Length = 0.01

    @model_validator(mode="after")
    def _a_usable_grid(self) -> Self:
        if self.stop_um < self.start_um:
            raise ValueError(f"stop_um is {self.stop_um:g}, which is below start_um, {self.start_um:g}")
        if (self.stop_um - self.start_um) / self.step_um > MAX_WAVELENGTHS:
            raise ValueError(f"a spectrum has up to {MAX_WAVELENGTHS:,} wavelengths, so raise step_um")
        return self

    def grid(self) -> Array:
        """Equal steps from the start. The last point is the stop, even if that makes its step short."""
        steps = int(np.ceil((self.stop_um - self.start_um) / self.step_um - 1e-6))
        return np.append(np.round(self.start_um + self.step_um * np.arange(steps), 12), self.stop_um)


class Particles(Settings):
    """Spheres of one kind. With a core, `material` and `diameter_um` are the shell's."""

    material: Material
    diameter_um: float = Field(ge=2e-4, le=1e4)
    volume_fraction: float = Field(ge=0, le=1)
    diameter_std_um: float = Field(0.0, ge=0, le=1e4)
    core: Material | None = None
    core_diameter_um: Length | None = None

    @model_validator(mode="after")
    def _core_fits(self) -> Self:
        if (self.core is None) != (self.core_diameter_um is None):
            raise ValueError("`core` and `core_diameter_um` go together")
        if (self.core_diameter_um or 0) > self.diameter_um:
            raise ValueError("core_diameter_um is above diameter_um, which is the outer diameter")
        return self


class Layer(Settings):
    thickness_um: float = Field(ge=0, le=1e7)
    host: Material
    particles: list[Particles] = Field([], max_length=1000)

    @property
    def volume_fraction(self) -> float:
        return round(sum(particles.volume_fraction for particles in self.particles), 12)

    @model_validator(mode="after")
    def _room_for_the_particles(self) -> Self:
        if self.volume_fraction > 1:
            raise ValueError(f"the volume fractions sum to {self.volume_fraction:g}, and can fill at most 1")
        return self


class Recipe(Settings):
    layers: list[Layer] = Field(min_length=1, max_length=MAX_LAYERS)
    above: Material = Material(n=1.0)
    below: Material = Material(n=1.0)
    wavelengths: Wavelengths = Wavelengths()
    packing: Literal["paper", "none"] = "paper"
    sun: Literal["global", "direct"] = "global"
    solver: Solver = "adding-doubling"
    photons: int = Field(30_000, ge=2, le=10**9)
    seed: int = Field(0, ge=0, lt=2**63)
    device: Device = "cpu"

    def materials(self) -> Iterator[tuple[str, Material]]:
        """Each material, with its key in the file."""
        for i, layer in enumerate(self.layers):
            yield f"layers[{i}].host", layer.host
            for j, particles in enumerate(layer.particles):
                yield f"layers[{i}].particles[{j}].material", particles.material
                if particles.core:
                    yield f"layers[{i}].particles[{j}].core", particles.core
        yield from (("above", self.above), ("below", self.below))
