"""What the transport solvers take and give."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tyndall.core.errors import UserError
from tyndall.kernels.checks import broadcast, finite, require
from tyndall.kernels.devices import namespace

MAX_LAYERS = 100
MAX_TAU = 1e12
INDEX_RANGE = (0.01, 100.0)


class Stack:
    """Cases of flat, scattering layers between two clear half-spaces, lit from above at normal incidence.

    Args:
        n: real refractive index of each layer, top first.
        tau: optical thickness, (mu_a + mu_s) * thickness.
        albedo: mu_s / (mu_a + mu_s).
        g: asymmetry of the Henyey-Greenstein phase function.
        n_above: real index of the medium that the light comes from, one value or one a case.
        n_below: index n + ik of the substrate, one value or one a case. What enters it counts as transmitted.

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
    ) -> None:
        xp = namespace(n, tau, albedo, g, n_above, n_below)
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
        media = {"n_above": n_above, "n_below": n_below}
        if max(array.ndim for array in layers.values()) > 2 or max(n_above.ndim, n_below.ndim) > 1:
            raise UserError("n, tau, albedo and g must be (cases, layers) or (cases,); n_above and n_below (cases,).")
        flat = [name for name, array in layers.items() if array.ndim == 1 and array.size > 1]
        if flat and any(array.ndim == 2 and array.shape[1] > 1 for array in layers.values()):
            raise UserError(f"{flat[0]} could run by case or by layer. With several layers, make it (cases, layers).")
        given = layers | media
        arrays = broadcast(**{name: a if a.ndim == 2 else a.reshape(-1, 1) for name, a in given.items()})
        if not 1 <= arrays[0].shape[1] <= MAX_LAYERS:
            raise UserError(f"A stack has 1 to {MAX_LAYERS} layers, not {arrays[0].shape[1]}. Use (cases, layers).")
        self.n, self.tau, self.albedo, self.g = (array.copy() for array in arrays[:4])
        self.n_above, self.n_below = (array[:, 0].copy() for array in arrays[4:])
        self.shape: tuple[int, ...] = (len(self.n),) if any(array.ndim for array in given.values()) else ()
        """The shape of each result: (cases,), or () if every argument was a number."""

    @property
    def cases(self) -> int:
        return self.n.shape[0]

    @property
    def layers(self) -> int:
        return self.n.shape[1]

    @property
    def specular_reflectance(self) -> NDArray[np.float64]:
        """The share of the beam that the top face turns away, by case."""
        return ((self.n[:, 0] - self.n_above) / (self.n[:, 0] + self.n_above)) ** 2

    def shaped(self, values: NDArray) -> NDArray:
        """One value a case, in the shape that the caller's arguments had."""
        return values.reshape(self.shape)[()]


@dataclass(frozen=True)
class Response:
    """Where the incident light goes, by case. Reflectance includes the specular part."""

    reflectance: NDArray[np.float64]
    absorptance: NDArray[np.float64]
    transmittance: NDArray[np.float64]
