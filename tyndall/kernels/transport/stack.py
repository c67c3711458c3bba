"""What the transport solvers take and give."""

import copy
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tyndall.core.errors import UserError
from tyndall.kernels.backend.checks import broadcast, finite, require
from tyndall.kernels.backend.devices import namespace
from tyndall.kernels.transport.phase import MAX_MOMENTS, ring_chances

MAX_LAYERS = 100
MAX_TAU = 1e12
MAX_INCIDENCE_DEG = 89.0
INDEX_RANGE = (0.01, 100.0)


class Stack:
    """Cases of flat, scattering layers between two clear half-spaces, lit from above.

    Args:
        n: real refractive index of each layer, top first.
        tau: optical thickness, (mu_a + mu_s) * thickness.
        albedo: mu_s / (mu_a + mu_s).
        g: asymmetry of the phase function, which is Henyey and Greenstein's unless `higher_moments` are given.
        n_above: real index of the medium that the light comes from, one value or one a case.
        n_below: index n + ik of the substrate, one value or one a case. What enters it counts as transmitted.
        incidence_deg: the beam's angle from the normal, one value or one a case. Or "diffuse": equal radiance from
            the whole sky.
        higher_moments: the phase function's means of the Legendre polynomials of order 2, 3 and so on. The orders
            are on a last axis, after those of `g`.

    The first four broadcast to (cases, layers). A 1-D array is one layer a case. If any argument is a CuPy array,
    the stack lives on the GPU.
    """

    def __init__(
        self,
        n: ArrayLike,
        tau: ArrayLike,
        albedo: ArrayLike,
        g: ArrayLike,
        n_above: ArrayLike = 1.0,
        n_below: ArrayLike = 1.0,
        *,
        incidence_deg: ArrayLike | Literal["diffuse"] = 0.0,
        higher_moments: ArrayLike | None = None,
    ) -> None:
        xp = namespace(n, tau, albedo, g, n_above, n_below, incidence_deg, higher_moments)
        self.diffuse = isinstance(incidence_deg, str) and incidence_deg == "diffuse"
        angle = finite("incidence_deg", 0.0 if self.diffuse else incidence_deg, xp)
        rule = f'lie between 0 and {MAX_INCIDENCE_DEG:g}, or be "diffuse"'
        require("incidence_deg", angle, (angle >= 0) & (angle <= MAX_INCIDENCE_DEG), rule)
        n, tau, albedo, g = finite("n", n, xp), finite("tau", tau, xp), finite("albedo", albedo, xp), finite("g", g, xp)
        n_above, n_below = finite("n_above", n_above, xp), finite("n_below", n_below, xp, np.complex128)
        low, high = INDEX_RANGE
        for name, index in (("n", n), ("n_above", n_above)):
            require(name, index, (index >= low) & (index <= high), f"lie between {low:g} and {high:g}")
        require("tau", tau, (tau >= 0) & (tau <= MAX_TAU), f"lie between 0 and {MAX_TAU:g}")
        require("albedo", albedo, (albedo >= 0) & (albedo <= 1), "lie between 0 and 1")
        require("g", g, abs(g) <= 1, "lie between -1 and 1")
        require("n_below", n_below, n_below.imag >= 0, "have k >= 0: an index is n + ik")
        require("n_below", n_below, (n_below.real > 0) & (abs(n_below) <= 1e4), "have n > 0 and a modulus up to 10,000")

        layers = {"n": n, "tau": tau, "albedo": albedo, "g": g}
        media = {"n_above": n_above, "n_below": n_below, "incidence_deg": angle}
        if max(array.ndim for array in layers.values()) > 2 or max(array.ndim for array in media.values()) > 1:
            raise UserError("n, tau, albedo and g must be (cases, layers) or (cases,); the others (cases,).")
        flat = [name for name, array in layers.items() if array.ndim == 1 and array.size > 1]
        if flat and any(array.ndim == 2 and array.shape[1] > 1 for array in layers.values()):
            raise UserError(f"{flat[0]} could run by case or by layer. With several layers, make it (cases, layers).")
        given = layers | media
        arrays = broadcast(**{name: a if a.ndim == 2 else a.reshape(-1, 1) for name, a in given.items()})
        if not 1 <= arrays[0].shape[1] <= MAX_LAYERS:
            raise UserError(f"A stack has 1 to {MAX_LAYERS} layers, not {arrays[0].shape[1]}. Use (cases, layers).")
        self.n, self.tau, self.albedo, self.g = (array.copy() for array in arrays[:4])
        self.n_above, self.n_below, self.incidence_deg = (array[:, 0].copy() for array in arrays[4:])
        self.shape: tuple[int, ...] = (len(self.n),) if any(array.ndim for array in given.values()) else ()
        """The shape of each result: (cases,), or () if every argument was a number."""
        self.moments = (
            None if higher_moments is None else _moments(self.g, finite("higher_moments", higher_moments, xp))
        )
        """(cases, layers, orders from 0), or None for Henyey-Greenstein."""

    @property
    def cases(self) -> int:
        return self.n.shape[0]

    @property
    def layers(self) -> int:
        return self.n.shape[1]

    def only(self, cases: NDArray) -> "Stack":
        """Those cases, by a mask or by their numbers."""
        part = copy.copy(self)
        vars(part).update({name: values[cases] for name, values in vars(self).items() if hasattr(values, "ndim")})
        part.shape = (part.cases,)
        return part

    def shaped(self, values: NDArray) -> NDArray:
        """Values with the cases on their first axis, in the shape that the caller's arguments had."""
        return values.reshape(self.shape + values.shape[1:])[()]


def _moments(g: NDArray, higher: NDArray) -> NDArray[np.float64]:
    cases, layers = g.shape
    if higher.ndim == 2 and layers == 1:
        higher = higher[:, None]
    fits = higher.ndim == 1 or (higher.ndim == 3 and higher.shape[0] in (1, cases) and higher.shape[1] in (1, layers))
    if not fits or higher.shape[-1] + 2 > MAX_MOMENTS:
        raise UserError(
            f"higher_moments has the shape {higher.shape}, but it must be ({cases}, {layers}, orders) or (orders,), "
            f"with orders up to {MAX_MOMENTS - 1}."
        )
    moments = namespace(g).empty((cases, layers, higher.shape[-1] + 2))
    moments[..., 0], moments[..., 1], moments[..., 2:] = 1.0, g, higher
    negative = -np.minimum(ring_chances(moments)[1], 0.0).sum(axis=-1)
    rule = "stay under 0.001. Give more higher_moments, without the factor 2l + 1"
    require("The phase function's negative share", negative, negative < 1e-3, rule)
    return moments


@dataclass(frozen=True)
class Response:
    """Where the incident light goes, by case. Reflectance includes the specular part."""

    reflectance: NDArray[np.float64]
    absorptance: NDArray[np.float64]
    transmittance: NDArray[np.float64]
