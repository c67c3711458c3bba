"""The heat balance of a coated soot particle in the laser, after Moteki and Kondo (2007), with our own constants.

Core and shell are concentric spheres at one temperature. The shell boils off first, then the core. Radiation is
neglected. Units are SI.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.backend.jit import inline, kernel
from tyndall.kernels.sp2.optics import SMALLEST_NM, Tables, look_up

_GAS, _AIR_K, _AIR_PA = 8.314462, 293.0, 101325.0
_AIR_SPEED = np.sqrt(8 * _GAS * _AIR_K / (np.pi * 0.029))
_CORE_DENSITY, _SHELL_DENSITY = 1800.0, 1000.0
_CORE_HEAT, _SHELL_HEAT = 1900.0, 2000.0
_SECOND_RADIATION = 0.014388
_STEP_S = 2e-8
# Latent heat (J/mol), molar mass (kg/mol) and the vapour's diffusivity (m2/s).
_SHELL, _CORE = (8e4, 0.2, 6e-6), (7.9e5, 0.036, 1.5e-5)
_CORE_BOILS_K = 4137.0


class History(NamedTuple):
    """(particle, sample) arrays. All are zero once the particle is gone."""

    detected_nm2: NDArray[np.float64]
    core_fg: NDArray[np.float64]
    temperature_k: NDArray[np.float64]

    def glow(self, wavelength_nm: float) -> NDArray[np.float64]:
        """Incandescence, in femtograms of soot at its boiling point."""
        colder = 1 / np.maximum(self.temperature_k, _AIR_K) - 1 / _CORE_BOILS_K
        return self.core_fg * np.exp(-_SECOND_RADIATION / (wavelength_nm * 1e-9) * colder)


def cross_beam(
    tables: Tables,
    core_nm: NDArray,
    diameter_nm: NDArray,
    shell_boils_k: NDArray,
    intensity_w_per_m2: NDArray,
    interval_s: float,
) -> History:
    """Follow particles through (particle, sample) intensities, which are `interval_s` apart."""
    steps = max(round(interval_s / _STEP_S), 1)
    sizes = (np.asarray(each, float) for each in (core_nm, diameter_nm, shell_boils_k))
    return History(*_follow(tables.coated, *sizes, intensity_w_per_m2, interval_s / steps, steps))


@inline
def _diameter(volume: float) -> float:
    return np.cbrt(6 / np.pi * volume)


@inline
def _in_series(free_molecular: float, continuum: float) -> float:
    return free_molecular * continuum / (free_molecular + continuum)


@inline
def conductance(diameter: float, warmth: float) -> float:
    """Heat loss to the air, in W/K. `warmth` is the boundary layer's temperature over the air's, to the power 3/4."""
    free = 0.3 * np.pi * diameter**2 * _AIR_PA * _AIR_SPEED * 6 / (8 * _AIR_K)
    return _in_series(free, 2 * np.pi * diameter * 0.026 * warmth)


@inline
def evaporation(diameter: float, temperature: float, warmth: float, material: tuple, boils: float) -> float:
    """Mass loss, in kg/s."""
    latent, molar, diffusivity = material
    pressure = _AIR_PA * np.exp(-latent / _GAS * (1 / temperature - 1 / boils))
    free = np.pi * diameter**2 * np.sqrt(molar / (2 * np.pi * _GAS * temperature))
    film = warmth * (temperature + _AIR_K) / (2 * _AIR_K)
    return pressure * _in_series(free, 2 * np.pi * diameter * diffusivity * film * molar / (_GAS * temperature))


@kernel
def _follow(
    coated: NDArray, core_nm: NDArray, diameter_nm: NDArray, boils: NDArray, intensity: NDArray, dt: float, steps: int
) -> NDArray:
    particles, samples = intensity.shape
    out = np.zeros((3, particles, samples))
    for i in range(particles):
        core = _CORE_DENSITY * np.pi / 6 * (1e-9 * core_nm[i]) ** 3
        shell = _SHELL_DENSITY * np.pi / 6 * 1e-27 * (diameter_nm[i] ** 3 - core_nm[i] ** 3)
        temperature = _AIR_K
        for step in range((samples - 1) * steps + 1):
            j, within = divmod(step, steps)
            inner = _diameter(core / _CORE_DENSITY)
            outer = _diameter(core / _CORE_DENSITY + shell / _SHELL_DENSITY) if shell > 0 else inner
            if 1e9 * inner < SMALLEST_NM:
                break
            light = intensity[i, j]
            if within:
                light += (intensity[i, j + 1] - light) * within / steps
            else:
                out[0, i, j], out[1, i, j] = look_up(coated[0], 1e9 * inner, 1e9 * outer), 1e18 * core
                out[2, i, j] = temperature
            material, boiling = (_SHELL, boils[i]) if shell > 0 else (_CORE, _CORE_BOILS_K)
            root = np.sqrt((temperature + _AIR_K) / (2 * _AIR_K))
            warmth, heat_per_kg = root * np.sqrt(root), material[0] / material[1]
            cooling, loss = conductance(outer, warmth), evaporation(outer, temperature, warmth, material, boiling)
            # The balance is stiff, so both losses are linearised in temperature and stepped implicitly.
            slope = loss * material[0] / (_GAS * temperature**2)
            gain = 1e-18 * look_up(coated[2], 1e9 * inner, 1e9 * outer) * light - cooling * (temperature - _AIR_K)
            inertia = (_CORE_HEAT * core + _SHELL_HEAT * shell) / dt + cooling
            rise = (gain - loss * heat_per_kg) / (inertia + slope * heat_per_kg)
            lost = max(loss + slope * rise, 0.0) * dt
            if shell <= 0:
                core -= lost
            elif lost < shell:
                shell -= lost
            else:
                rise, shell = (gain - shell * heat_per_kg / dt) / inertia, 0.0
            temperature += rise
    return out
