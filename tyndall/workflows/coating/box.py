"""The range of slabs that a database covers, and so the range in which its model may be used."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from tyndall.io.config import RANGE, Settings
from tyndall.kernels.arrays import Array, Mask
from tyndall.kernels.sobol import sobol
from tyndall.kernels.transport import Stack
from tyndall.workflows.jobs.design import onto_faces

SCATTERING_FLOOR = 1e-4
"""The scattering depth below which a slab's response is linear."""
ABSORPTION_FLOOR = 1e-7
"""The same for absorption, which counts sooner because a white slab traps light."""

_ROUNDING = 1e-9
_CM_PER_UM = 1e-4
_PAPER_RANGES = {
    "thickness_um": [5.0, 500.0],
    "mu_s_per_cm": [10.0, 150_000.0],
    "mu_a_per_cm": [10.0, 300_000.0],
}

_IndexRange = Annotated[list[Annotated[float, Field(ge=1, le=20)]], RANGE]
_AsymmetryRange = Annotated[list[Annotated[float, Field(ge=-1, le=1)]], RANGE]
_PositiveRange = Annotated[list[Annotated[float, Field(gt=0, le=1e7)]], RANGE]
_DepthRange = Annotated[list[Annotated[float, Field(ge=0, le=1e9)]], RANGE]


class Box(Settings):
    """`[database.box]`: the ranges of n, g, and the slab's optical depths.

    Give either a thickness and two coefficients, as Carne et al. (2023) do, or the two depths.
    A depth is a coefficient times the thickness.
    """

    n: _IndexRange = [1.0, 10.0]
    g: _AsymmetryRange = [0.0, 1.0]
    thickness_um: _PositiveRange | None = None
    mu_s_per_cm: _PositiveRange | None = None
    mu_a_per_cm: _PositiveRange | None = None
    scattering_depth: _DepthRange | None = None
    absorption_depth: _DepthRange | None = None

    @model_validator(mode="before")
    @classmethod
    def _paper_by_default(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        if given.get("scattering_depth") or given.get("absorption_depth"):
            return given
        return _PAPER_RANGES | given

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        depths = [self.scattering_depth, self.absorption_depth]
        has_coefficients = any(getattr(self, key) for key in _PAPER_RANGES)
        if any(depths) and (has_coefficients or not all(depths)):
            others = ", ".join(_PAPER_RANGES)
            raise ValueError(f"give both `scattering_depth` and `absorption_depth`, or else {others}")
        return self

    @property
    def dimensions(self) -> int:
        """How many numbers decide a slab: n, g, and either two depths, or two coefficients and a thickness."""
        if self.scattering_depth:
            return 4
        return 5

    def draw(self, rows: range, seed: int) -> dict[str, Array]:
        """n, g, scattering depth and absorption depth of those rows of the Sobol design."""
        return self.slabs_at(sobol(rows, self.dimensions, seed))

    def slabs_at(self, points: Array) -> dict[str, Array]:
        """The same for any points of the unit cube, given as (rows, dimensions)."""
        if self.scattering_depth:
            return self._from_depths(points)
        return self._from_coefficients(points)

    def _from_depths(self, points: Array) -> dict[str, Array]:
        assert self.scattering_depth and self.absorption_depth
        uniform = onto_faces(points.T)
        # Slabs change fastest as g nears 1, so draw evenly in sqrt(1 - g).
        root = _linear(uniform[1], np.sqrt(1.0 - np.array(self.g)))
        return {
            "n": _logarithmic(uniform[0], self.n),
            "g": np.clip(1.0 - root**2, self.g[0], self.g[1]),
            "scattering_depth": _logarithmic(uniform[2], self.scattering_depth, SCATTERING_FLOOR),
            "absorption_depth": _logarithmic(uniform[3], self.absorption_depth, ABSORPTION_FLOOR),
        }

    def _from_coefficients(self, points: Array) -> dict[str, Array]:
        assert self.thickness_um and self.mu_s_per_cm and self.mu_a_per_cm
        uniform = points.T
        thickness_cm = _CM_PER_UM * _linear(uniform[4], self.thickness_um)
        return {
            "n": _linear(uniform[0], self.n),
            "g": _linear(uniform[1], self.g),
            "scattering_depth": thickness_cm * _logarithmic(uniform[2], self.mu_s_per_cm),
            "absorption_depth": thickness_cm * _logarithmic(uniform[3], self.mu_a_per_cm),
        }

    def contains(self, n: Array, g: Array, scattering: Array, absorption: Array) -> Mask:
        """Which slabs could have been drawn. The last two arguments are depths."""
        inside = _within(n, self.n) & _within(g, self.g)
        if self.scattering_depth and self.absorption_depth:
            inside &= _within(scattering, self.scattering_depth)
            return inside & _within(absorption, self.absorption_depth)
        return inside & self._some_thickness_gives(scattering, absorption)

    def _some_thickness_gives(self, scattering: Array, absorption: Array) -> Mask:
        """Where one thickness in range puts both coefficients in range."""
        assert self.thickness_um and self.mu_s_per_cm and self.mu_a_per_cm
        thinnest_cm = np.maximum(scattering / self.mu_s_per_cm[1], absorption / self.mu_a_per_cm[1])
        thinnest_cm = np.maximum(thinnest_cm, _CM_PER_UM * self.thickness_um[0])
        thickest_cm = np.minimum(scattering / self.mu_s_per_cm[0], absorption / self.mu_a_per_cm[0])
        thickest_cm = np.minimum(thickest_cm, _CM_PER_UM * self.thickness_um[1])
        return thinnest_cm <= thickest_cm * (1 + _ROUNDING)

    def __str__(self) -> str:
        ranges = [f"{key} {bounds[0]:g} to {bounds[1]:g}" for key, bounds in self if bounds]
        return ", ".join(ranges)


def _linear(uniform: Array, bounds: list[float] | Array) -> Array:
    return np.interp(uniform, [0, 1], bounds)


def _logarithmic(uniform: Array, bounds: list[float], floor: float = 0.0) -> Array:
    """Even in log(value + floor), and exactly on the bounds where `uniform` is 0 or 1."""
    low, high = bounds
    log_span = np.log((high + floor) / (low + floor))
    values = low + (low + floor) * np.expm1(uniform * log_span)
    return np.where(uniform < 1, np.minimum(values, high), high)


def _within(values: Array, bounds: list[float]) -> Mask:
    low, high = bounds
    return (values >= low - _ROUNDING * abs(low)) & (values <= high + _ROUNDING * abs(high))


def stack_of(
    slabs: Mapping[str, ArrayLike],
    n_above: ArrayLike = 1.0,
    n_below: ArrayLike = 1.0,
    *,
    reflectance_below: ArrayLike | None = None,
    incidence_deg: ArrayLike | Literal["diffuse"] = 0.0,
    higher_moments: ArrayLike | None = None,
) -> Stack:
    """The stack that has these `n`, `g`, `scattering_depth` and `absorption_depth`.

    The other arguments are those of `Stack`.
    """
    scattering = np.asarray(slabs["scattering_depth"])
    tau = scattering + np.asarray(slabs["absorption_depth"])
    albedo = np.divide(scattering, tau, out=np.zeros_like(tau), where=tau > 0)
    return Stack(
        n=slabs["n"],
        tau=tau,
        albedo=albedo,
        g=slabs["g"],
        n_above=n_above,
        n_below=n_below,
        reflectance_below=reflectance_below,
        incidence_deg=incidence_deg,
        higher_moments=higher_moments,
    )
