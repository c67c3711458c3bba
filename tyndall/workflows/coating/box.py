"""The range of slabs that a database covers, and so the range in which its model may be used."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tyndall.io.config import RANGE, Settings
from tyndall.kernels.arrays import Array
from tyndall.kernels.sobol import sobol
from tyndall.kernels.transport import Stack

SCATTERING_FLOOR, ABSORPTION_FLOOR = 1e-4, 1e-7
"""Depths below which a slab's response is linear. Light trapped in a white slab makes absorption count sooner."""
_ON_EACH_FACE = 0.02
_ROUNDING = 1e-9
_CM_PER_UM = 1e-4
_PAPER = {"thickness_um": [5.0, 500.0], "mu_s_per_cm": [10.0, 150_000.0], "mu_a_per_cm": [10.0, 300_000.0]}


_Positive = Annotated[list[Annotated[float, Field(gt=0, le=1e7)]], RANGE]
_Depths = Annotated[list[Annotated[float, Field(ge=0, le=1e9)]], RANGE]


class Box(Settings):
    """`[database.box]`: either a thickness and two coefficients, as in the paper, or the two depths that they make."""

    n: Annotated[list[Annotated[float, Field(ge=1, le=20)]], RANGE] = [1.0, 10.0]
    g: Annotated[list[Annotated[float, Field(ge=-1, le=1)]], RANGE] = [0.0, 1.0]
    thickness_um: _Positive | None = None
    mu_s_per_cm: _Positive | None = None
    mu_a_per_cm: _Positive | None = None
    scattering_depth: _Depths | None = None
    absorption_depth: _Depths | None = None

    @model_validator(mode="before")
    @classmethod
    def _paper_by_default(cls, given: Any) -> Any:
        if isinstance(given, dict) and not (given.get("scattering_depth") or given.get("absorption_depth")):
            return _PAPER | given
        return given

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        depths = [self.scattering_depth, self.absorption_depth]
        if any(depths) and (not all(depths) or any(getattr(self, key) for key in _PAPER)):
            raise ValueError(f"give both `scattering_depth` and `absorption_depth`, or else {', '.join(_PAPER)}")
        return self

    def draw(self, rows: range, seed: int) -> dict[str, Array]:
        """n, g, scattering depth and absorption depth of those rows of the Sobol design."""
        if self.scattering_depth and self.absorption_depth:
            # A network is worst at the edge of its data, and users do ask for n = 1 or no absorption at all.
            u = np.clip((sobol(rows, 4, seed).T - _ON_EACH_FACE) / (1 - 2 * _ON_EACH_FACE), 0.0, 1.0)
            roots = np.sqrt(1.0 - np.array(self.g))  # Slabs change fastest as g nears 1.
            return {
                "n": _logarithmic(u[0], self.n),
                "g": np.clip(1.0 - np.interp(u[1], [0, 1], roots) ** 2, self.g[0], self.g[1]),
                "scattering_depth": _logarithmic(u[2], self.scattering_depth, SCATTERING_FLOOR),
                "absorption_depth": _logarithmic(u[3], self.absorption_depth, ABSORPTION_FLOOR),
            }
        assert self.thickness_um and self.mu_s_per_cm and self.mu_a_per_cm
        u = sobol(rows, 5, seed).T
        thickness_cm = _CM_PER_UM * np.interp(u[4], [0, 1], self.thickness_um)
        return {
            "n": np.interp(u[0], [0, 1], self.n),
            "g": np.interp(u[1], [0, 1], self.g),
            "scattering_depth": thickness_cm * _logarithmic(u[2], self.mu_s_per_cm),
            "absorption_depth": thickness_cm * _logarithmic(u[3], self.mu_a_per_cm),
        }

    def contains(self, n: Array, g: Array, scattering: Array, absorption: Array) -> NDArray[np.bool_]:
        inside = _within(n, self.n) & _within(g, self.g)
        if self.scattering_depth and self.absorption_depth:
            return inside & _within(scattering, self.scattering_depth) & _within(absorption, self.absorption_depth)
        assert self.thickness_um and self.mu_s_per_cm and self.mu_a_per_cm
        # One thickness must put both coefficients in range. The corners of the depths' own ranges are never drawn.
        thinnest, thickest = (_CM_PER_UM * np.full_like(n, bound) for bound in self.thickness_um)
        for depth, (low, high) in ((scattering, self.mu_s_per_cm), (absorption, self.mu_a_per_cm)):
            thinnest, thickest = np.maximum(thinnest, depth / high), np.minimum(thickest, depth / low)
        return inside & (thinnest <= thickest * (1 + _ROUNDING))

    def __str__(self) -> str:
        return ", ".join(f"{key} {bounds[0]:g} to {bounds[1]:g}" for key, bounds in self if bounds)


def _logarithmic(u: Array, bounds: list[float], floor: float = 0.0) -> Array:
    """Even in log(value + floor), and exactly on the bounds at u = 0 and 1."""
    low, high = bounds
    return np.where(
        u < 1, np.minimum(low + (low + floor) * np.expm1(u * np.log((high + floor) / (low + floor))), high), high
    )


def _within(values: Array, bounds: list[float]) -> NDArray[np.bool_]:
    low, high = bounds
    return (values >= low - _ROUNDING * abs(low)) & (values <= high + _ROUNDING * abs(high))


def stack_of(slabs: Mapping[Any, Any], n_above: Any = 1.0, n_below: Any = 1.0, **options: Any) -> Stack:
    """The stack that has these values of `n`, `g`, `scattering_depth` and `absorption_depth`."""
    scattering = np.asarray(slabs["scattering_depth"])
    tau = scattering + np.asarray(slabs["absorption_depth"])
    albedo = np.divide(scattering, tau, out=np.zeros_like(tau), where=tau > 0)
    return Stack(slabs["n"], tau, albedo, slabs["g"], n_above, n_below, **options)
