"""How a beam, or diffuse light, passes the top face. `ratio` is the top layer's index over that above it."""

import numpy as np

from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.devices import namespace
from tyndall.kernels.backend.dtypes import Float32Array
from tyndall.kernels.transport.phase import PROBABILITIES

_RINGS = 1024


def enter_as_beam(ratio: Array, angle_deg: Array) -> tuple[Array, Array]:
    """The fraction that enters, and its cosine inside. That is 1 where none enters."""
    transmittance, cosine = _refract(np.cos(np.radians(angle_deg)), ratio)
    return np.minimum(transmittance, 1.0), np.where(cosine > 0, cosine, 1.0)


def enter_diffusely(ratio: Array) -> tuple[Array, Float32Array]:
    """The fraction that enters, and the quantiles of its cosine inside, at `PROBABILITIES`."""
    xp = namespace(ratio)
    # Rings of sky on the side of lower index, where the transmittance has no kink, and dense near grazing.
    # Diffuse flux is uniform in the cosine's square.
    cosines = np.linspace(0.0, 1.0, _RINGS + 1) ** 2
    squares = xp.asarray(cosines**2)
    middles = xp.asarray(np.sqrt((cosines[1:] ** 2 + cosines[:-1] ** 2) / 2.0))
    probabilities = xp.asarray(PROBABILITIES)

    entering = xp.empty(len(ratio))
    quantiles = xp.empty((len(ratio), len(PROBABILITIES)), np.float32)
    for case, index in enumerate(ratio):  # Indices here are relative to the medium above.
        lower_index = np.minimum(index, 1.0)
        contrast = np.maximum(index, 1.0 / index)
        transmittance, _ = _refract(middles, contrast)
        cumulative = xp.zeros(_RINGS + 1)
        cumulative[1:] = np.cumsum(transmittance * np.diff(squares))
        entering[case] = cumulative[-1] * lower_index**2
        sine_squared = 1.0 - np.interp(probabilities, cumulative / cumulative[-1], squares)
        quantiles[case] = np.sqrt(1.0 - sine_squared * (lower_index / index) ** 2)  # Snell's law.
    return entering, quantiles


def _refract(cosine: Array, ratio: Array) -> tuple[Array, Array]:
    """As `fresnel.dielectric_face`, for NumPy and CuPy alike: the transmittance and the refracted cosine."""
    refracted = np.sqrt(np.maximum(cosine**2 + (ratio**2 - 1.0), 0.0))
    s_squared = (cosine + refracted) ** 2
    p_squared = (ratio**2 * cosine + refracted) ** 2
    transmittance = 2.0 * cosine * refracted * (1.0 / s_squared + ratio**2 / p_squared)
    return transmittance, refracted / ratio
