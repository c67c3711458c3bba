"""Size distributions in air: sinks, regridding, and the growth of new particles. Formulas after Kulmala et al. (2012).

Diameters are in nm, and concentrations in 1/cm3.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tyndall.kernels.backend.jit import kernel

_GAS, _BOLTZMANN = 8.314462, 1.380649e-23
_DENSITY = 1000.0


class Air(NamedTuple):
    temperature_k: float = 293.15
    pressure_pa: float = 101_325.0


def log_edges(diameter_nm: ArrayLike) -> NDArray[np.float64]:
    """log10 of the channels' edges: halfway between midpoints, and mirrored at the ends."""
    middles = np.log10(diameter_nm)
    inner = (middles[1:] + middles[:-1]) / 2
    return np.concatenate([[2 * middles[0] - inner[0]], inner, [2 * middles[-1] - inner[-1]]])


def regrid(dndlogdp: NDArray, edges: NDArray, new_edges: NDArray) -> tuple[NDArray, NDArray]:
    """The mean dN/dlogDp over the measured part of each new bin, and that part's width. Their product is conserved.

    A bin with no measured part is NaN.
    """
    overlap = np.minimum.outer(edges[1:], new_edges[1:]) - np.maximum.outer(edges[:-1], new_edges[:-1])
    overlap = np.where(overlap > 1e-9, overlap, 0.0)
    width = np.isfinite(dndlogdp) @ overlap
    return np.nan_to_num(dndlogdp) @ overlap / np.where(width > 0, width, np.nan), width


def condensation_cm3_per_s(diameter_nm: ArrayLike, air: Air) -> NDArray[np.float64]:
    """Each particle's share of the condensation sink for sulphuric acid, with Fuchs and Sutugin's correction."""
    diameter, (temperature, pressure) = 1e-9 * np.asarray(diameter_nm), air
    volumes = (51.96 ** (1 / 3) + 19.7 ** (1 / 3)) ** 2
    diffusivity = 1.013e-2 * temperature**1.75 * np.sqrt(1 / 98.08 + 1 / 28.965) / (pressure * volumes)
    knudsen = 6 * diffusivity / np.sqrt(8 * _GAS * temperature / (np.pi * 0.09808)) / diameter
    return 2e6 * np.pi * diffusivity * diameter * (1 + knudsen) / (1 + 1.677 * knudsen + 1.333 * knudsen**2)


def _motion(diameter: NDArray, air: Air) -> tuple[NDArray, NDArray, NDArray]:
    """A particle's diffusivity, its thermal speed and Fuchs's distance g, in SI units."""
    temperature, pressure = air
    viscosity = 18.203e-6 * 403.55 / (temperature + 110.4) * (temperature / 293.15) ** 1.5
    free_path = viscosity / pressure * np.sqrt(np.pi * _GAS * temperature / (2 * 0.02897))
    slip = 1 + 2 * free_path / diameter * (1.246 + 0.42 * np.exp(-0.87 * diameter / (2 * free_path)))
    diffusivity = _BOLTZMANN * temperature * slip / (3 * np.pi * viscosity * diameter)
    speed = np.sqrt(48 * _BOLTZMANN * temperature / (np.pi**2 * _DENSITY * diameter**3))
    path = 8 * diffusivity / (np.pi * speed)
    return (
        diffusivity,
        speed,
        ((diameter + path) ** 3 - (diameter**2 + path**2) ** 1.5) / (3 * diameter * path) - diameter,
    )


def coagulation_cm3_per_s(small_nm: ArrayLike, diameter_nm: ArrayLike, air: Air) -> NDArray[np.float64]:
    """Fuchs's coefficients by (diameter, small), or 0 where the partner is smaller. Number times this is the sink."""
    first, second = 1e-9 * np.atleast_1d(small_nm), 1e-9 * np.asarray(diameter_nm)[:, None]
    (d1, c1, g1), (d2, c2, g2), span = _motion(first, air), _motion(second, air), first + second
    resistance = span / (span + 2 * np.hypot(g1, g2)) + 8 * (d1 + d2) / (span * np.hypot(c1, c2))
    return np.where(second >= first * (1 - 1e-9), 2e6 * np.pi * (d1 + d2) * span / resistance, 0.0)


@kernel
def grow(
    edges_nm: NDArray, births: NDArray, growth: NDArray, loss: NDArray, coagulation: NDArray, step_s: float, steps: int
) -> tuple[NDArray, NDArray]:
    """Follow particles that are born into the first section, through intervals of `steps` steps each.

    `births` (per s) and `growth` (nm/s) are by interval, and `loss` (per s) by interval and section. The particles
    also remove each other by `coagulation`. A step must not outgrow a section. Returns the number in each section
    at each interval's middle, and the interval's mean flux through each edge. Where `growth` is negative the
    particles shrink, and those that leave the first section have evaporated.
    """
    intervals, sections = loss.shape
    width, middle = np.diff(edges_nm), 0.5 * (edges_nm[1:] + edges_nm[:-1])
    numbers, fluxes = np.zeros((intervals, sections)), np.zeros((intervals, sections + 1))
    number, flux, slope = np.zeros(sections), np.zeros(sections + 1), np.zeros(sections + 1)
    for interval in range(intervals):
        if births[interval] == 0 and number.max() == 0:
            continue
        sink = loss[interval].copy()
        for partner in range(sections):
            for i in range(sections):
                sink[i] += number[partner] * coagulation[partner, i]
        survival, advance = np.exp(-sink * step_s), growth[interval] * step_s
        for step in range(steps):
            if step == steps // 2:
                numbers[interval] = number
            for i in range(1, sections):
                slope[i] = (number[i] / width[i] - number[i - 1] / width[i - 1]) / (middle[i] - middle[i - 1])
            flux[0] = births[interval]
            flux[sections] = 0.0
            for i in range(sections):
                # Van Leer's limiter. Plain upwind fluxes would smear the mode.
                product = slope[i] * slope[i + 1]
                limited = 2 * product / (slope[i] + slope[i + 1]) if product > 0 else 0.0
                density = number[i] / width[i]
                if advance >= 0:
                    flux[i + 1] = growth[interval] * max(density + 0.5 * limited * (width[i] - advance), 0.0)
                else:
                    flux[i] = growth[interval] * max(density - 0.5 * limited * (width[i] + advance), 0.0)
            if advance < 0:
                flux[0] += births[interval]
            for i in range(sections):
                number[i] = max(number[i] + (flux[i] - flux[i + 1]) * step_s, 0.0) * survival[i]
                fluxes[interval, i] += flux[i] / steps
    return numbers, fluxes
