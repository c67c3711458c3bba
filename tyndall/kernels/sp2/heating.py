"""The heat balance of a coated soot particle in the laser, after Moteki and Kondo (2007).

Core and shell are concentric spheres at one temperature T, which follows

    (c_core m_core + c_shell m_shell) dT/dt = C_abs I - G (T - T_air) - J L / M

where I is the laser's intensity, G the conductance to the air, J the rate of evaporation, L the
molar latent heat and M the molar mass. The shell boils off first, and then the core. Radiation is
neglected. The constants are our own choice, and not that paper's. Units are SI.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.jit import inline, kernel
from tyndall.kernels.sp2.optics import ABSORPTION, DETECTED, SMALLEST_NM, Tables, look_up

_GAS_CONSTANT = 8.314462  # J/(mol K)
_SECOND_RADIATION_CONSTANT = 0.014388  # m K

_AIR_K = 293.0
_AIR_PA = 101325.0
_AIR_MOLAR_MASS = 0.029  # kg/mol
_AIR_CONDUCTIVITY = 0.026  # W/(m K)
_AIR_MEAN_SPEED = np.sqrt(8 * _GAS_CONSTANT * _AIR_K / (np.pi * _AIR_MOLAR_MASS))
_THERMAL_ACCOMMODATION = 0.3
_HEAT_CAPACITY_FACTOR = 6  # (gamma + 1) / (gamma - 1) for air, whose gamma is 1.4.

_CORE_BOILS_K = 4137.0
_STEP_S = 2e-8


class Material(NamedTuple):
    """What the core or the shell is made of."""

    density: float  # kg/m3
    specific_heat: float  # J/(kg K)
    latent_heat: float  # J/mol
    molar_mass: float  # kg/mol, of the vapour
    diffusivity: float  # m2/s, of the vapour


_CORE = Material(density=1800.0, specific_heat=1900.0, latent_heat=7.9e5, molar_mass=0.036, diffusivity=1.5e-5)
_SHELL = Material(density=1000.0, specific_heat=2000.0, latent_heat=8e4, molar_mass=0.2, diffusivity=6e-6)


class History(NamedTuple):
    """(particle, sample) arrays. All are zero once the particle is gone."""

    detected_nm2: Array
    core_fg: Array
    temperature_k: Array

    def glow(self, wavelength_nm: float) -> Array:
        """Incandescence, in femtograms of soot at its boiling point.

        By Wien's law it is in proportion to m_core exp(-c2 / (wavelength T)).
        """
        inverse_k = 1 / np.maximum(self.temperature_k, _AIR_K) - 1 / _CORE_BOILS_K
        wavelength_m = wavelength_nm * 1e-9
        return self.core_fg * np.exp(-_SECOND_RADIATION_CONSTANT / wavelength_m * inverse_k)


def cross_beam(
    tables: Tables,
    core_nm: ArrayLike,
    diameter_nm: ArrayLike,
    shell_boils_k: ArrayLike,
    intensity_w_per_m2: Array,
    interval_s: float,
) -> History:
    """Follow particles through the beam.

    Args:
        tables: the cross-sections of their materials.
        core_nm: the diameter of each particle's core.
        diameter_nm: its outer diameter.
        shell_boils_k: the boiling point of its shell.
        intensity_w_per_m2: the light that it meets, as (particle, sample).
        interval_s: the time between samples.
    """
    steps_per_sample = max(round(interval_s / _STEP_S), 1)
    history = _integrate(
        tables.coated,
        np.asarray(core_nm, float),
        np.asarray(diameter_nm, float),
        np.asarray(shell_boils_k, float),
        intensity_w_per_m2,
        interval_s / steps_per_sample,
        steps_per_sample,
    )
    return History(*history)


@inline
def _sphere_diameter(volume: float) -> float:
    return np.cbrt(6 / np.pi * volume)


@inline
def _transition_regime(free_molecular: float, continuum: float) -> float:
    """The two limits of a transport rate, joined in series: 1 / rate = 1 / free + 1 / continuum."""
    return free_molecular * continuum / (free_molecular + continuum)


@inline
def _conductivity_ratio(temperature: float) -> float:
    """How much better the warm boundary layer conducts than the air: (T_film / T_air)^(3/4)."""
    root = np.sqrt((temperature + _AIR_K) / (2 * _AIR_K))
    return root * np.sqrt(root)


@inline
def _conductance(diameter: float, conductivity_ratio: float) -> float:
    """G, the heat that is lost to the air, in W/K."""
    accommodating_area = _THERMAL_ACCOMMODATION * np.pi * diameter**2
    free_molecular = accommodating_area * _AIR_PA * _AIR_MEAN_SPEED * _HEAT_CAPACITY_FACTOR / (8 * _AIR_K)
    continuum = 2 * np.pi * diameter * _AIR_CONDUCTIVITY * conductivity_ratio
    return _transition_regime(free_molecular, continuum)


@inline
def _vapour_pressure(material: Material, boils_k: float, temperature: float) -> float:
    """The Clausius-Clapeyron equation, from the boiling point at the air's pressure."""
    return _AIR_PA * np.exp(-material.latent_heat / _GAS_CONSTANT * (1 / temperature - 1 / boils_k))


@inline
def _evaporation(
    material: Material, boils_k: float, diameter: float, temperature: float, conductivity_ratio: float
) -> float:
    """J, the mass that is lost, in kg/s: the Hertz-Knudsen flux in series with diffusion."""
    molar_mass = material.molar_mass
    free_molecular = np.pi * diameter**2 * np.sqrt(molar_mass / (2 * np.pi * _GAS_CONSTANT * temperature))
    diffusivity_ratio = conductivity_ratio * (temperature + _AIR_K) / (2 * _AIR_K)  # (T_film / T_air)^(7/4)
    diffusion = 2 * np.pi * diameter * material.diffusivity * diffusivity_ratio
    continuum = diffusion * molar_mass / (_GAS_CONSTANT * temperature)
    return _vapour_pressure(material, boils_k, temperature) * _transition_regime(free_molecular, continuum)


@inline
def _step(
    core_kg: float,
    shell_kg: float,
    temperature: float,
    diameter: float,
    absorbed_w: float,
    shell_boils_k: float,
    dt: float,
) -> tuple[float, float, float]:
    """The core's mass, the shell's mass and the temperature, `dt` later.

    The balance is stiff, so both losses are linearised in temperature and stepped implicitly.
    """
    if shell_kg > 0:
        material = _SHELL
        boils_k = shell_boils_k
    else:
        material = _CORE
        boils_k = _CORE_BOILS_K
    latent_j_per_kg = material.latent_heat / material.molar_mass
    conductivity_ratio = _conductivity_ratio(temperature)
    conductance = _conductance(diameter, conductivity_ratio)
    evaporation = _evaporation(material, boils_k, diameter, temperature, conductivity_ratio)
    evaporation_per_k = evaporation * material.latent_heat / (_GAS_CONSTANT * temperature**2)

    heating_w = absorbed_w - conductance * (temperature - _AIR_K)
    heat_capacity = _CORE.specific_heat * core_kg + _SHELL.specific_heat * shell_kg
    inertia_w_per_k = heat_capacity / dt + conductance
    net_w = heating_w - evaporation * latent_j_per_kg
    rise_k = net_w / (inertia_w_per_k + evaporation_per_k * latent_j_per_kg)
    lost_kg = max(evaporation + evaporation_per_k * rise_k, 0.0) * dt

    if shell_kg <= 0:
        return core_kg - lost_kg, shell_kg, temperature + rise_k
    if lost_kg < shell_kg:
        return core_kg, shell_kg - lost_kg, temperature + rise_k
    # The last of the shell goes in this step, and takes only its own latent heat.
    rise_k = (heating_w - shell_kg * latent_j_per_kg / dt) / inertia_w_per_k
    return core_kg, 0.0, temperature + rise_k


@kernel
def _integrate(
    coated: Array,
    core_nm: Array,
    diameter_nm: Array,
    shell_boils_k: Array,
    intensity: Array,
    dt: float,
    steps_per_sample: int,
) -> tuple[Array, Array, Array]:
    particles, samples = intensity.shape
    detected_nm2 = np.zeros((particles, samples))
    core_fg = np.zeros((particles, samples))
    temperature_k = np.zeros((particles, samples))
    for i in range(particles):
        core_kg = _CORE.density * np.pi / 6 * (1e-9 * core_nm[i]) ** 3
        shell_kg = _SHELL.density * np.pi / 6 * 1e-27 * (diameter_nm[i] ** 3 - core_nm[i] ** 3)
        temperature = _AIR_K
        for step in range((samples - 1) * steps_per_sample + 1):
            inner = _sphere_diameter(core_kg / _CORE.density)
            if 1e9 * inner < SMALLEST_NM:
                break
            outer = inner
            if shell_kg > 0:
                outer = _sphere_diameter(core_kg / _CORE.density + shell_kg / _SHELL.density)

            sample, substep = divmod(step, steps_per_sample)
            light = intensity[i, sample]
            if substep:
                light += (intensity[i, sample + 1] - light) * substep / steps_per_sample
            else:
                detected_nm2[i, sample] = look_up(coated[DETECTED], 1e9 * inner, 1e9 * outer)
                core_fg[i, sample] = 1e18 * core_kg
                temperature_k[i, sample] = temperature

            absorbed_w = 1e-18 * look_up(coated[ABSORPTION], 1e9 * inner, 1e9 * outer) * light
            core_kg, shell_kg, temperature = _step(
                core_kg, shell_kg, temperature, outer, absorbed_w, shell_boils_k[i], dt
            )
    return detected_nm2, core_fg, temperature_k
