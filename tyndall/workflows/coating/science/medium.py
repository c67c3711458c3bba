"""A layer of particles in a host as a uniform scattering medium: the model of Carne, Peoples, Feng and Ruan."""

from dataclasses import dataclass

import numpy as np

from tyndall.core.errors import UserError
from tyndall.kernels.arrays import Array
from tyndall.kernels.transport import Stack
from tyndall.kernels.transport.phase import MAX_MOMENTS
from tyndall.workflows.coating.box import stack_of
from tyndall.workflows.coating.io.inputs import Inputs
from tyndall.workflows.coating.science.recipe import Layer, Particles, Recipe
from tyndall.workflows.coating.science.sizes import core_ratios, size_classes
from tyndall.workflows.coating.science.spheres import Spheres, crowded_moments, lone_moments

PROPERTIES = {"n": "1", "mu_a_per_um": "um-1", "mu_s_per_um": "um-1", "g": "1"}
_ROUNDING_PER_UM = 1e-24  # Spheres of the host's own index scatter less than this, with a g that is noise.
_NEGLIGIBLE_MOMENT = 1e-9
_CLEAR_ENOUGH_K = 1e-2


@dataclass(frozen=True)
class Medium:
    """By wavelength. `moments` are the phase function's, from order 0."""

    n: Array
    mu_a_per_um: Array
    mu_s_per_um: Array
    moments: Array

    @property
    def g(self) -> Array:
        return np.clip(self.moments[:, 1], -1.0, 1.0)


def packing_factor(volume_fraction: float) -> float:
    """The paper's correction for dependent scattering. It jumps by 11.5% at a fraction of 0.08.

    It raises the scattering of crowded pigment, which Maxwell's equations lower.
    """
    return 1.0 + 1.5 * volume_fraction - 0.75 * volume_fraction**2 if volume_fraction > 0.08 else 1.0


def _spheres(particles: Particles, host: np.ndarray, inputs: Inputs, wavelength_um: Array) -> Spheres:
    assert particles.material
    diameters, fractions = size_classes(particles, inputs.sizes(particles.sizes) if particles.sizes else None)
    m = inputs.index(particles.material, wavelength_um) / host
    m_core = inputs.index(particles.core, wavelength_um) / host if particles.core else None
    x = np.pi * diameters * (host / wavelength_um)[:, None]
    return Spheres(diameters, fractions, x, m, m_core, core_ratios(particles, diameters))


def _stacked(arrays: list[Array]) -> Array:
    """Moments to different orders, padded with zeros and stacked on a new second axis."""
    orders = max(array.shape[1] for array in arrays)
    return np.stack([np.pad(array, ((0, 0), (0, orders - array.shape[1]))) for array in arrays], axis=1)


def effective_medium(layer: Layer, recipe: Recipe, inputs: Inputs, wavelength_um: Array) -> Medium:
    """The sum over the particles. The layer's index is the host's alone, with no mixing rule.

    mu_a is (1 - f) alpha for the host, with alpha = 4 pi k / wavelength, plus what flows into the spheres.
    """
    host = inputs.index(layer.host, wavelength_um)
    kinds = [_spheres(each, host, inputs, wavelength_um) for each in layer.particles if each.material]
    alpha = 4.0 * np.pi * host.imag / wavelength_um
    absorption = np.zeros(len(host))
    scattering = np.zeros((len(host), 2))  # mu_s times each moment
    for kind in kinds:
        optics = kind.optics(recipe.device)
        absorption += optics.q_abs @ kind.area_per_um
        scattering += (np.array([optics.q_sca, optics.q_sca * optics.g]) @ kind.area_per_um).T

    all_orders = recipe.phase_function == "mie"
    if kinds and all_orders:
        scattering = lone_moments(kinds, recipe.device)
    if kinds and recipe.packing == "percus-yevick":
        scattering = crowded_moments(kinds, scattering)
    if recipe.packing == "paper":
        factor = packing_factor(layer.sphere_fraction)
        excess = np.maximum(absorption - layer.sphere_fraction * alpha, 0.0)  # Over that of the binder displaced.
        absorption += (factor - 1.0) * excess
        scattering *= factor

    for name in filter(None, (each.properties for each in layer.particles)):
        mu_a, mu_s, g = inputs.properties(name, wavelength_um)
        own = mu_s[:, None] * g[:, None] ** np.arange(MAX_MOMENTS if all_orders else 2)
        absorption, scattering = absorption + mu_a, _stacked([scattering, own]).sum(axis=1)

    by_host = (1.0 - layer.volume_fraction) * alpha
    total = np.where(scattering[:, :1] > _ROUNDING_PER_UM, scattering[:, :1], 0.0)
    moments = np.divide(scattering, total, out=np.zeros_like(scattering), where=total > 0)
    orders = np.flatnonzero(abs(moments).max(axis=0) > _NEGLIGIBLE_MOMENT).max(initial=1) + 1
    return Medium(host.real, absorption + by_host, total[:, 0], moments[:, :orders])


def stack_and_properties(recipe: Recipe, inputs: Inputs, wavelength_um: Array) -> tuple[Stack, dict[str, Array]]:
    """The stack, with a case for each wavelength, and the `PROPERTIES` that it was made from."""
    media = []
    try:
        for key, material in recipe.materials():  # noqa: B007 (the message below names the key)
            inputs.index(material, wavelength_um)
        key = "above"
        above, below = (inputs.index(material, wavelength_um) for material in (recipe.above, recipe.below))
        if above.imag.max() > _CLEAR_ENOUGH_K:
            raise UserError(f"light cannot arrive through a medium with k above {_CLEAR_ENOUGH_K:g}. Make it a layer.")
        for number, layer in enumerate(recipe.layers):
            key = f"layers[{number}]"
            media.append(effective_medium(layer, recipe, inputs, wavelength_um))
        key = "layers"
        layers = {name: np.column_stack([getattr(medium, name) for medium in media]) for name in PROPERTIES}
        thickness = np.array([layer.thickness_um for layer in recipe.layers])
        depths = {
            "scattering_depth": thickness * layers["mu_s_per_um"],
            "absorption_depth": thickness * layers["mu_a_per_um"],
        }
        higher = _stacked([medium.moments for medium in media])[..., 2:] if recipe.phase_function == "mie" else None
        incidence = "diffuse" if recipe.light == "diffuse" else recipe.incidence_deg
        return stack_of(layers | depths, above.real, below, incidence_deg=incidence, higher_moments=higher), layers
    except UserError as error:
        raise UserError(f"{key}: {error}") from None
