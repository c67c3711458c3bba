"""The baseline for photon Monte Carlo: the textbook algorithm as a scalar float64 numba loop.

One photon at a time, with weights, roulette and library functions, as Wang, Jacques and Zheng
(1995) describe it. It tracks only optical depth `z` and direction cosine `mu`, and scores only
totals, so it does no more work than our kernel.
"""

import math

import numpy as np
from numba import njit

from tyndall.kernels.arrays import Array

_ROULETTE_WEIGHT = 1e-4
_SURVIVAL_PROBABILITY = 0.1
_draw = np.random.random


@njit(cache=True)
def _fresnel(n_from: float, n_to: float, cosine: float) -> tuple[float, float]:
    """The reflectance of a face, and the refracted cosine."""
    if n_from == n_to:
        return 0.0, cosine
    sine_squared = (n_from / n_to) ** 2 * (1.0 - cosine * cosine)
    if sine_squared >= 1.0:
        return 1.0, 0.0
    refracted = math.sqrt(1.0 - sine_squared)
    s = (n_from * cosine - n_to * refracted) / (n_from * cosine + n_to * refracted)
    p = (n_from * refracted - n_to * cosine) / (n_from * refracted + n_to * cosine)
    return 0.5 * (s * s + p * p), refracted


@njit(inline="always")
def _scattered(mu: float, g: float) -> float:
    """The direction cosine after a Henyey-Greenstein collision."""
    if g == 0.0:
        cosine = 2.0 * _draw() - 1.0
    else:
        fraction = (1.0 - g * g) / (1.0 - g + 2.0 * g * _draw())
        cosine = (1.0 + g * g - fraction**2) / (2.0 * g)
    sines = math.sqrt(max((1.0 - mu * mu) * (1.0 - cosine * cosine), 0.0))
    return mu * cosine + sines * math.cos(math.pi * _draw())


@njit(inline="always")
def _roulette(weight: float) -> float:
    if weight >= _ROULETTE_WEIGHT:
        return weight
    if _draw() < _SURVIVAL_PROBABILITY:
        return weight * (1.0 / _SURVIVAL_PROBABILITY)
    return 0.0


@njit(cache=True)
def textbook(n: Array, tau: Array, albedo: Array, g: Array, photons: int, seed: int) -> tuple[float, float]:
    """Reflectance and transmittance of one stack in air."""
    np.random.seed(seed)  # noqa: NPY002
    specular = ((n[0] - 1.0) / (n[0] + 1.0)) ** 2
    reflected = transmitted = 0.0
    for _ in range(photons):
        layer = 0
        z = 0.0
        mu = 1.0
        weight = 1.0 - specular
        while weight > 0.0:
            z -= mu * math.log(1.0 - _draw())
            if 0.0 <= z <= tau[layer]:
                weight = _roulette(weight * albedo[layer])
                mu = _scattered(mu, g[layer])
                continue

            downward = mu > 0.0
            beyond = layer + 1 if downward else layer - 1
            inside = 0 <= beyond < len(n)
            reflectance, refracted = _fresnel(n[layer], n[beyond] if inside else 1.0, abs(mu))
            if _draw() < reflectance:
                z = tau[layer] if downward else 0.0
                mu = -mu
            elif inside:
                layer = beyond
                z = 0.0 if downward else tau[layer]
                mu = math.copysign(refracted, mu)
            elif downward:
                transmitted += weight
                break
            else:
                reflected += weight
                break
    return specular + reflected / photons, transmitted / photons
