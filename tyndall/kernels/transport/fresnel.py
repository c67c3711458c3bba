"""Reflection of unpolarised light at a flat face: the mean of Fresnel's s and p waves.

Born and Wolf, Principles of Optics, section 1.5. `ratio` is the index beyond the face over the
index before it, and `cosine` is that of the angle of incidence.
"""

from tyndall.kernels.backend.jit import inline
from tyndall.kernels.backend.lanes import Lanes, maximum, sqrt, where


@inline
def dielectric_face(cosine: Lanes, ratio: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The transmittance as a numerator and a denominator, and `ratio` times the refracted cosine.

    A photon needs only to compare the fraction with a draw, which spares it the division.
    """
    permittivity = ratio * ratio
    refracted = sqrt(maximum(cosine * cosine + (permittivity - 1.0), 0.0))  # Snell's law.
    s_sum = cosine + refracted
    p_sum = permittivity * cosine + refracted
    s_squared = s_sum * s_sum
    p_squared = p_sum * p_sum
    numerator = (cosine + cosine) * refracted * (p_squared + permittivity * s_squared)
    return numerator, s_squared * p_squared, refracted


@inline
def absorbing_face(cosine: Lanes, permittivity_real: Lanes, permittivity_imag: Lanes) -> Lanes:
    """The reflectance of a medium with permittivity `ratio**2`. It has no critical angle, whatever its n."""
    # The root of permittivity - sine**2. Its smaller part comes from a division, where a root would cancel.
    radicand = cosine * cosine + (permittivity_real - 1.0)
    modulus = sqrt(radicand * radicand + permittivity_imag * permittivity_imag)
    larger = maximum(sqrt(0.5 * (modulus + abs(radicand))), 1e-15)
    smaller = 0.5 * permittivity_imag / larger
    root_real = where(radicand > 0.0, larger, smaller)
    root_imag = where(radicand > 0.0, smaller, larger)

    s_reflectance = _reflectance(cosine, 0.0, root_real, root_imag)
    p_reflectance = _reflectance(permittivity_real * cosine, permittivity_imag * cosine, root_real, root_imag)
    return 0.5 * (s_reflectance + p_reflectance)


@inline
def _reflectance(a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> Lanes:
    """|(a + ib) - (c + id)|**2 over |(a + ib) + (c + id)|**2."""
    return ((a - c) * (a - c) + (b - d) * (b - d)) / ((a + c) * (a + c) + (b + d) * (b + d))
