"""The baseline for photon Monte Carlo: the textbook algorithm as a scalar float64 numba loop.

One photon at a time, with weights, roulette and library functions, as Wang, Jacques and Zheng (1995) describe
it. It tracks only depth and direction cosine and scores only totals, so it does no more work than our kernel.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(cache=True)
def _fresnel(n_from: float, n_to: float, cosine: float) -> tuple[float, float]:
    if n_from == n_to:
        return 0.0, cosine
    sine_squared = (n_from / n_to) ** 2 * (1.0 - cosine * cosine)
    if sine_squared >= 1.0:
        return 1.0, 0.0
    refracted = math.sqrt(1.0 - sine_squared)
    s = (n_from * cosine - n_to * refracted) / (n_from * cosine + n_to * refracted)
    p = (n_from * refracted - n_to * cosine) / (n_from * refracted + n_to * cosine)
    return 0.5 * (s * s + p * p), refracted


@njit(cache=True)
def textbook(n: NDArray, tau: NDArray, albedo: NDArray, g: NDArray, photons: int, seed: int) -> tuple[float, float]:
    """Reflectance and transmittance of one stack in air."""
    np.random.seed(seed)  # noqa: NPY002
    draw = np.random.random
    specular = ((n[0] - 1.0) / (n[0] + 1.0)) ** 2
    reflected = transmitted = 0.0
    for _ in range(photons):
        layer, z, mu, weight = 0, 0.0, 1.0, 1.0 - specular
        while weight > 0.0:
            z -= mu * math.log(1.0 - draw())
            if z < 0.0 or z > tau[layer]:
                beyond = layer + (1 if mu > 0.0 else -1)
                inside = 0 <= beyond < len(n)
                reflectance, refracted = _fresnel(n[layer], n[beyond] if inside else 1.0, abs(mu))
                if draw() < reflectance:
                    z, mu = (tau[layer] if mu > 0.0 else 0.0), -mu
                elif inside:
                    layer, z, mu = beyond, (0.0 if mu > 0.0 else tau[beyond]), math.copysign(refracted, mu)
                elif mu > 0.0:
                    transmitted, weight = transmitted + weight, 0.0
                else:
                    reflected, weight = reflected + weight, 0.0
                continue
            weight *= albedo[layer]
            if weight < 1e-4:
                weight = weight * 10.0 if draw() < 0.1 else 0.0
            h = g[layer]
            if h == 0.0:
                cosine = 2.0 * draw() - 1.0
            else:
                cosine = (1.0 + h * h - ((1.0 - h * h) / (1.0 - h + 2.0 * h * draw())) ** 2) / (2.0 * h)
            sines = math.sqrt(max((1.0 - mu * mu) * (1.0 - cosine * cosine), 0.0))
            mu = mu * cosine + sines * math.cos(math.pi * draw())
    return specular + reflected / photons, transmitted / photons
