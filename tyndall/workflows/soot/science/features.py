"""The physics in the surrogate: a closed-form baseline, and the quantities on which the rest depends smoothly.

The baseline is Mie's monomer times the structure factor of a fractal, with no multiple scattering. It is exact for
one sphere. A learner fits only what is left.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from tyndall.kernels import mie
from tyndall.kernels.aggregates import LAST_CLUSTER_CLUSTER_DF
from tyndall.kernels.arrays import Array
from tyndall.workflows.soot.box import Particles
from tyndall.workflows.soot.science.approximations import polarisability
from tyndall.workflows.soot.science.particle import law_radius

FEATURE_SET = "soot-1"
"""Stored with each model. Other features need another name, and the old ones stay for the models that use them."""

_NODES, _WEIGHTS = special.roots_sh_legendre(10)


def _structure(k_rg: Array, dimension: Array) -> tuple[Array, Array]:
    """The mean of Fisher and Burford's structure factor under a dipole's pattern, and the mean cosine under both."""
    steepness = (4.0 / 3.0 * k_rg**2 / dimension)[:, None]
    span = np.log1p(2.0 * steepness)
    logs = span * _NODES  # In log(1 + steepness (1 - cosine)), the forward peak is smooth.
    cosines = 1.0 - np.expm1(logs) / steepness
    terms = 0.375 * (1.0 + cosines**2) * np.exp(logs * (1.0 - dimension[:, None] / 2.0)) * (span / steepness)
    total = terms @ _WEIGHTS
    return total, (terms * cosines) @ _WEIGHTS / total


def to_logs(optics: Array) -> Array:
    """Rows of Qabs, Qsca and g on scales where any value is physical."""
    return np.column_stack([np.log(optics[:, :2]), special.logit(np.clip(optics[:, 2], 1e-12, 1 - 1e-12))])


def from_logs(logs: Array) -> Array:
    return np.column_stack([np.exp(logs[:, :2]), special.expit(logs[:, 2])])


@dataclass(frozen=True)
class Physics:
    """`baseline` is on the scale of `to_logs`. A learner's part counts by `weight`: 0 for one sphere, 1 from two."""

    features: Array
    baseline: Array
    weight: Array


def physics(particles: Particles, prefactor: float) -> Physics:
    count, dimension = np.maximum(particles["monomers"], 1.0), particles["fractal_dimension"]
    ratio = np.cbrt(1.0 - particles["coating_fraction"])
    soot, size = particles["soot_n"] + 1j * particles["soot_k"], particles["core_size"] / ratio
    shell = np.where(ratio < 1.0, particles["shell_n"] + 1j * particles["shell_k"], soot)
    monomer = mie.coated_sphere(soot, shell, particles["core_size"], size)

    several = np.maximum(count, 2.0)
    k_rg = size * np.sqrt(np.maximum(law_radius(several, dimension, prefactor) ** 2 - 0.6, 2.0 - 2.0 / several))
    coherent, forward = _structure(k_rg, dimension)
    pairs = (count - 1.0) * coherent
    g = (monomer.g + pairs * (forward + monomer.g) / (1.0 + forward * monomer.g)) / (1.0 + pairs)
    baseline = np.column_stack([monomer.q_abs * np.cbrt(count), monomer.q_sca * np.cbrt(count) * (1.0 + pairs), g])

    dipole, contact = (polarisability(soot, shell, ratio, order) for order in (1, 3))
    columns = (
        np.log(several),
        1.0 / np.sqrt(several),
        dimension,
        (dimension > LAST_CLUSTER_CLUSTER_DF) * (1.0 - 2.0 / several),  # The generator changes there.
        np.log(size),
        np.log1p(k_rg**2),
        np.log1p(several * size**3 * abs(dipole) / (1.0 + k_rg**2)),  # The phase shift across the aggregate.
        dipole.real,
        np.log(dipole.imag),
        contact.real,
        contact.imag / dipole.imag,
    )
    return Physics(np.column_stack(columns), to_logs(baseline), np.minimum(count - 1.0, 1.0)[:, None])
