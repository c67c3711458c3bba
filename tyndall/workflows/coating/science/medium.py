"""A layer of particles in a host as a uniform scattering medium, after Carne et al. (2023).

`scattering` here is mu_s times the Legendre moments of the phase function, as
(wavelengths, orders). In that form, the contributions of several kinds of particle add up.
"""

from dataclasses import dataclass

import numpy as np

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array, ComplexArray
from tyndall.kernels.transport import Stack
from tyndall.kernels.transport.phase import MAX_MOMENTS
from tyndall.workflows.coating.box import stack_of
from tyndall.workflows.coating.science.data import RecipeData
from tyndall.workflows.coating.science.packing import paper_factor, percus_yevick_moments
from tyndall.workflows.coating.science.recipe import Layer, Particles, Recipe, errors_at
from tyndall.workflows.coating.science.sizes import core_ratios, size_classes
from tyndall.workflows.coating.science.spheres import Spheres, independent_moments

PROPERTY_UNITS = {"n": "1", "mu_a_per_um": "um-1", "mu_s_per_um": "um-1", "g": "1"}
"""What a result reports of each layer's `Medium`."""

_NO_SCATTERING_PER_UM = 1e-24  # Spheres of the host's own index give less, with a g that is noise.
_NEGLIGIBLE_MOMENT = 1e-9
_MAX_K_ABOVE = 1e-2


@dataclass(frozen=True)
class Medium:
    """A layer's optical properties by wavelength. `moments` are the phase function's, from 0."""

    n: Array
    mu_a_per_um: Array
    mu_s_per_um: Array
    moments: Array

    @property
    def g(self) -> Array:
        """The asymmetry: the mean cosine of the scattering angle."""
        return np.clip(self.moments[:, 1], -1.0, 1.0)


def build_stack(recipe: Recipe, data: RecipeData, wavelength_um: Array) -> Stack:
    """The recipe as the transport solvers take it, with a case for each wavelength."""
    stack, _ = stack_and_properties(recipe, data, wavelength_um)
    return stack


def stack_and_properties(
    recipe: Recipe,
    data: RecipeData,
    wavelength_um: Array,
) -> tuple[Stack, dict[str, Array]]:
    """The stack, and the properties that it was made from, each as (wavelengths, layers)."""
    _check_materials(recipe, data, wavelength_um)
    media = []
    for number, layer in enumerate(recipe.layers):
        with errors_at(f"layers[{number}]"):
            media.append(effective_medium(layer, recipe, data, wavelength_um))
    properties = {}
    for name in PROPERTY_UNITS:
        properties[name] = np.column_stack([getattr(medium, name) for medium in media])

    slabs = {
        "n": properties["n"],
        "g": properties["g"],
        "scattering_depth": recipe.thickness_um * properties["mu_s_per_um"],
        "absorption_depth": recipe.thickness_um * properties["mu_a_per_um"],
    }
    higher_moments = None
    if recipe.phase_function == "mie":
        higher_moments = _pad_and_stack([medium.moments for medium in media])[..., 2:]
    with errors_at("layers"):
        stack = stack_of(
            slabs,
            n_above=data.index(recipe.above, wavelength_um).real,
            n_below=data.index(recipe.below, wavelength_um),
            incidence_deg="diffuse" if recipe.light == "diffuse" else recipe.incidence_deg,
            higher_moments=higher_moments,
        )
    return stack, properties


def _check_materials(recipe: Recipe, data: RecipeData, wavelength_um: Array) -> None:
    """Look up each index once, so that a mistake is reported under its own key."""
    for key, material in recipe.materials():
        with errors_at(key):
            data.index(material, wavelength_um)
    if data.index(recipe.above, wavelength_um).imag.max() > _MAX_K_ABOVE:
        raise UserError(f"above: light cannot arrive through a medium with k above {_MAX_K_ABOVE:g}. Make it a layer.")


def effective_medium(layer: Layer, recipe: Recipe, data: RecipeData, wavelength_um: Array) -> Medium:
    """The sum over a layer's particles. Its index is the host's alone, with no mixing rule.

    mu_a is (1 - f) alpha for the host, plus what flows into the particles, which fill a fraction f.
    """
    host = data.index(layer.host, wavelength_um)
    host_alpha = 4.0 * np.pi * host.imag / wavelength_um
    kinds = [_spheres(each, host, data, wavelength_um) for each in layer.particles if each.material]
    mu_a, scattering = _independent_spheres(kinds, recipe, len(wavelength_um))

    if kinds and recipe.packing == "percus-yevick":
        scattering = percus_yevick_moments(kinds, scattering)
    if recipe.packing == "paper":
        factor = paper_factor(layer.sphere_fraction)
        beyond_displaced_host = np.maximum(mu_a - layer.sphere_fraction * host_alpha, 0.0)
        mu_a = mu_a + (factor - 1.0) * beyond_displaced_host
        scattering = scattering * factor

    orders = np.arange(MAX_MOMENTS if recipe.phase_function == "mie" else 2)
    for name in layer.property_files:
        given_mu_a, given_mu_s, given_g = data.properties(name, wavelength_um)
        henyey_greenstein = given_mu_s[:, None] * given_g[:, None] ** orders
        mu_a = mu_a + given_mu_a
        scattering = _pad_and_stack([scattering, henyey_greenstein]).sum(axis=1)

    mu_a = mu_a + (1.0 - layer.volume_fraction) * host_alpha
    mu_s, moments = _normalise(scattering)
    return Medium(n=host.real, mu_a_per_um=mu_a, mu_s_per_um=mu_s, moments=moments)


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
    )


def _independent_spheres(kinds: list[Spheres], recipe: Recipe, wavelengths: int) -> tuple[Array, Array]:
    """mu_a and `scattering` of spheres that do not affect each other."""
    mu_a = np.zeros(wavelengths)
    scattering = np.zeros((wavelengths, 2))
    for kind in kinds:
        optics = kind.optics(recipe.device)
        first_two_moments = np.array([optics.q_sca, optics.q_sca * optics.g])
        mu_a += optics.q_abs @ kind.area_per_um
        scattering += (first_two_moments @ kind.area_per_um).T
    if kinds and recipe.phase_function == "mie":
        scattering = independent_moments(kinds, recipe.device)
    return mu_a, scattering


def _normalise(scattering: Array) -> tuple[Array, Array]:
    """mu_s, and the phase function's moments up to the last that matters."""
    mu_s = np.where(scattering[:, :1] > _NO_SCATTERING_PER_UM, scattering[:, :1], 0.0)
    moments = np.divide(scattering, mu_s, out=np.zeros_like(scattering), where=mu_s > 0)
    significant = np.flatnonzero(abs(moments).max(axis=0) > _NEGLIGIBLE_MOMENT)
    last_order = significant.max(initial=1)
    return mu_s[:, 0], moments[:, : last_order + 1]


def _pad_and_stack(series: list[Array]) -> Array:
    """Moments to different orders, padded with zeros, as (wavelengths, series, orders)."""
    orders = max(moments.shape[1] for moments in series)
    stacked = np.zeros((len(series[0]), len(series), orders))
    for i, moments in enumerate(series):
        stacked[:, i, : moments.shape[1]] = moments
    return stacked
