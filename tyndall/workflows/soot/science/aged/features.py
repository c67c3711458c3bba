"""What the learners see of an aged particle.

Each feature levels off in a limit: far below the wavelength, and for very many monomers. So the
correction to the baseline does too, and few solutions are needed there.
"""

from typing import NamedTuple

import numpy as np

from tyndall.kernels.aggregates import LAST_CLUSTER_CLUSTER_DF
from tyndall.kernels.arrays import Array
from tyndall.workflows.soot.science.aged.baseline import Baseline
from tyndall.workflows.soot.science.polarisability import polarisability

FEATURE_SET = "aged-2"
"""Stored with each model. Other features, or another baseline, need another name."""

_USUAL_COATING_DIPOLE = 0.29  # That of an index of 1.5.
_CHANGE_DF = 0.03  # The generator changes its method at one dimension. Real soot has no step there, so it is a ramp.
_FADED_AT = 8.0  # The phase or the size beyond which a droplet's interference fades.


class Features(NamedTuple):
    """Each is (particles, features). They share most, and each has the phase of its own interference."""

    absorption: Array
    scattering: Array


def features(baseline: Baseline) -> Features:
    """For particles of two monomers or more."""
    by_droplet, in_the_open = baseline.absorption
    droplet_share = by_droplet / (by_droplet + in_the_open)
    shared = _shared(baseline, droplet_share)
    size = baseline.droplet_size
    n = baseline.coating_index.real

    # Light that crosses the droplet and comes back beats with the light that enters it, and so heats the soot.
    coating_share = _absorbed_by_coating(baseline)
    echo = _onset(size, 1.0) * droplet_share * (1.0 - coating_share) / (1.0 + (size / _FADED_AT) ** 2)
    echo_phase = 2.0 * size * n
    absorption = [*shared, coating_share, echo * np.cos(echo_phase), echo * np.sin(echo_phase)]

    # Light that passes through it beats with the light that passes by.
    lag = 2.0 * size * (n - 1.0)
    beat = _onset(size, 2.0) * droplet_share / (1.0 + abs(lag) / _FADED_AT)
    scattering = [*shared, beat * np.cos(lag), beat * np.sin(lag)]
    return Features(np.column_stack(absorption), np.column_stack(scattering))


def _shared(baseline: Baseline, droplet_share: Array) -> list[Array]:
    particles = baseline.particles
    in_the_open = 1.0 - particles.embedded
    past_the_change = particles.fractal_dimension - LAST_CLUSTER_CLUSTER_DF
    grown_by_particles = np.interp(past_the_change, [-_CHANGE_DF, _CHANGE_DF], [0.0, 1.0])
    phase_shift = abs(baseline.phase_shift)

    # The coating's index counts only as far as there is any.
    coated = particles.volume_ratio / (particles.volume_ratio + 1.0)
    coating_dipole = polarisability(baseline.coating_index, baseline.coating_index, 1.0)
    coating = coated * (coating_dipole - _USUAL_COATING_DIPOLE)
    named = {
        "inverse_radius": 1.0 / np.cbrt(baseline.monomers),
        "fractal_dimension": particles.fractal_dimension,
        "generator": grown_by_particles * (1.0 - 2.0 / baseline.monomers) * in_the_open,  # All dimers are alike.
        "embedded": particles.embedded,
        "core_ratio": 1.0 / np.cbrt(1.0 + particles.volume_ratio),
        "monomer_size": baseline.size**2,
        "k_rg": _levelled(baseline.k_rg, 3.0) * in_the_open,
        "core_size": _levelled(particles.core_size, 3.0) * droplet_share,
        "droplet_size": _levelled(baseline.droplet_size, 5.0),
        "phase_shift": phase_shift / (1.0 + phase_shift) * in_the_open,
        "absorbed_by_droplet": droplet_share,
        "dipole_real": baseline.dipole.real,
        "log_dipole_imaginary": np.log(baseline.dipole.imag),
        "coating_real": coating.real,
        "coating_imaginary": coating.imag,
    }
    return list(named.values())


def _absorbed_by_coating(baseline: Baseline) -> Array:
    """The coating's share of what a small droplet absorbs."""
    coating = baseline.coating_index**2
    soot = baseline.particles.soot_index**2
    field_in_soot = 3.0 * coating / (soot + 2.0 * coating)
    by_soot = baseline.inside * soot.imag * abs(field_in_soot) ** 2
    by_coating = baseline.monomers * baseline.particles.volume_ratio * coating.imag
    return by_coating / (by_coating + by_soot)


def _onset(size: Array, half_at: float) -> Array:
    """From 0 to 1. It starts as the square of the size, as all that Rayleigh's limit misses does."""
    return size**2 / (size**2 + half_at**2)


def _levelled(size: Array, half_at: float) -> Array:
    """The same, but it nears 1 slowly, so that large sizes can still be told apart."""
    return _onset(size, 0.7) * size / (size + half_at)
