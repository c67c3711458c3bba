"""A layer of particles in a host as a uniform scattering medium, after Carne et al. (2023).

`scattering` here is mu_s times the Legendre moments of the phase function, as
(wavelengths, orders). In that form, the contributions of several kinds of particle add up.
"""

from dataclasses import dataclass

import numpy as np

from tyndall.kernels.arrays import Array, ComplexArray
from tyndall.kernels.transport.phase import MAX_MOMENTS
from tyndall.kernels.transport.stack import INDEX_RANGE
from tyndall.workflows.coating.science.crowd import FORWARD_DEG, Crowd, describe_crowd
from tyndall.workflows.coating.science.data import RecipeData
from tyndall.workflows.coating.science.packing import paper_factor, percus_yevick_moments, quick_percus_yevick_moments
from tyndall.workflows.coating.science.recipe import Layer, Particles, Recipe
from tyndall.workflows.coating.science.sizes import core_ratios, size_classes, thinning
from tyndall.workflows.coating.science.spheres import Spheres, independent_moments, independent_spheres

_NO_SCATTERING_PER_UM = 1e-24  # Spheres of the host's own index give less, with a g that is noise.
_NEGLIGIBLE_MOMENT = 1e-9


@dataclass(frozen=True)
class Correction:
    """The spheres as the packing model saw them, its factor, and their mu_s with that factor."""

    crowd: Crowd
    factor: Array
    mu_s_per_um: Array


@dataclass(frozen=True)
class Medium:
    """A layer's optical properties by wavelength.

    Attributes:
        n: the index at which light bends and reflects.
        mu_a_per_um: the absorption coefficient.
        mu_s_per_um: the scattering coefficient.
        moments: those of the phase function, from order 0.
        correction: what the full-wave packing did to the layer's spheres, if it has any.
    """

    n: Array
    mu_a_per_um: Array
    mu_s_per_um: Array
    moments: Array
    correction: Correction | None

    @property
    def g(self) -> Array:
        """The asymmetry: the mean cosine of the scattering angle."""
        return np.clip(self.moments[:, 1], -1.0, 1.0)

    @property
    def corrected_share(self) -> Array:
        """The share of mu_s that the `correction` bears on. Particles given by their properties have the rest."""
        assert self.correction
        return self.correction.mu_s_per_um / np.maximum(self.mu_s_per_um, _NO_SCATTERING_PER_UM)


def effective_medium(layer: Layer, recipe: Recipe, data: RecipeData, wavelength_um: Array) -> Medium:
    """The sum over a layer's particles. Only the full-wave packing gives it another index than the host's.

    mu_a is (1 - f) alpha for the host, plus what flows into the particles, which fill a fraction f.
    """
    host = data.index(layer.host, wavelength_um)
    host_alpha = 4.0 * np.pi * host.imag / wavelength_um
    kinds = [_spheres(each, host, data, wavelength_um) for each in layer.particles if each.material]
    is_full_wave = recipe.packing == "full-wave" and layer.sphere_fraction > 0
    angles_deg = FORWARD_DEG if is_full_wave else None
    alone = [kind.optics(recipe.device, angles_deg=angles_deg) for kind in kinds]
    mu_a, scattering = independent_spheres(kinds, alone, len(wavelength_um))
    if kinds and recipe.phase_function == "mie":
        scattering = independent_moments(kinds, recipe.device)

    n = host.real
    correction = None
    if is_full_wave:
        scattering = quick_percus_yevick_moments(kinds, alone, scattering)
        crowd = describe_crowd(kinds, alone, scattering)
        factor = data.packing_model(recipe.packing_model).factor(crowd)
        scattering = factor[:, None] * scattering
        correction = Correction(crowd, factor, scattering[:, 0])
        n = np.clip((host * crowd.index_ratio).real, *INDEX_RANGE)
    if kinds and recipe.packing == "percus-yevick":
        scattering = percus_yevick_moments(kinds, scattering)
    if recipe.packing == "paper":
        gain = paper_factor(layer.sphere_fraction)
        beyond_displaced_host = np.maximum(mu_a - layer.sphere_fraction * host_alpha, 0.0)
        mu_a = mu_a + (gain - 1.0) * beyond_displaced_host
        scattering = scattering * gain

    orders = np.arange(MAX_MOMENTS if recipe.phase_function == "mie" else 2)
    for name in layer.property_files:
        given_mu_a, given_mu_s, given_g = data.properties(name, wavelength_um)
        henyey_greenstein = given_mu_s[:, None] * given_g[:, None] ** orders
        mu_a = mu_a + given_mu_a
        scattering = pad_and_stack([scattering, henyey_greenstein]).sum(axis=1)

    mu_a = mu_a + (1.0 - layer.volume_fraction) * host_alpha
    mu_s, moments = _normalise(scattering)
    return Medium(n=n, mu_a_per_um=mu_a, mu_s_per_um=mu_s, moments=moments, correction=correction)


def _spheres(particles: Particles, host: ComplexArray, data: RecipeData, wavelength_um: Array) -> Spheres:
    assert particles.material
    measured = None
    if particles.sizes:
        measured = data.sizes(particles.sizes, particles.weighting, particles.sizes_record)
    diameters, fractions = size_classes(particles, measured)
    m_core = None
    if particles.core:
        m_core = data.index(particles.core, wavelength_um) / host
    return Spheres(
        diameters=diameters,
        fractions=fractions,
        x=np.pi * diameters * (host / wavelength_um)[:, None],
        m=data.index(particles.material, wavelength_um) / host,
        m_core=m_core,
        core_ratios=core_ratios(particles, diameters),
        thinning=thinning(particles),
    )


def _normalise(scattering: Array) -> tuple[Array, Array]:
    """mu_s, and the phase function's moments up to the last that matters."""
    mu_s = np.where(scattering[:, :1] > _NO_SCATTERING_PER_UM, scattering[:, :1], 0.0)
    moments = np.divide(scattering, mu_s, out=np.zeros_like(scattering), where=mu_s > 0)
    significant = np.flatnonzero(abs(moments).max(axis=0) > _NEGLIGIBLE_MOMENT)
    last_order = significant.max(initial=1)
    return mu_s[:, 0], moments[:, : last_order + 1]


def pad_and_stack(series: list[Array]) -> Array:
    """Moments to different orders, padded with zeros, as (wavelengths, series, orders)."""
    orders = max(moments.shape[1] for moments in series)
    stacked = np.zeros((len(series[0]), len(series), orders))
    for i, moments in enumerate(series):
        stacked[:, i, : moments.shape[1]] = moments
    return stacked
