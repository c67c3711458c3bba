"""Reflection of unpolarised light at a flat face. `ratio` is the index beyond the face over the index before it."""

from tyndall.kernels.backend.jit import inline
from tyndall.kernels.backend.lanes import Lanes, maximum, sqrt, where


@inline
def dielectric_face(cosine: Lanes, ratio: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The transmittance as a numerator and a denominator, and `ratio` times the refracted cosine.

    A photon needs only to compare the fraction with a draw, which spares it the division.
    """
    permittivity = ratio * ratio
    inner = sqrt(maximum(cosine * cosine + (permittivity - 1.0), 0.0))
    s, p = cosine + inner, permittivity * cosine + inner
    s, p = s * s, p * p
    return (cosine + cosine) * inner * (p + permittivity * s), s * p, inner


@inline
def absorbing_face(cosine: Lanes, permittivity_real: Lanes, permittivity_imag: Lanes) -> Lanes:
    """The reflectance of a medium with permittivity `ratio**2`. It has no critical angle, whatever its n."""
    # p + iq = sqrt(permittivity - sine**2). The smaller part comes from a division, where a root would cancel.
    radicand = cosine * cosine + (permittivity_real - 1.0)
    modulus = sqrt(radicand * radicand + permittivity_imag * permittivity_imag)
    larger = maximum(sqrt(0.5 * (modulus + abs(radicand))), 1e-15)
    smaller = 0.5 * permittivity_imag / larger
    p, q = where(radicand > 0.0, larger, smaller), where(radicand > 0.0, smaller, larger)
    return 0.5 * (
        _quotient(cosine, 0.0, p, q) + _quotient(permittivity_real * cosine, permittivity_imag * cosine, p, q)
    )


@inline
def _quotient(a: Lanes, b: Lanes, p: Lanes, q: Lanes) -> Lanes:
    """|(a + ib) - (p + iq)|**2 over |(a + ib) + (p + iq)|**2."""
    return ((a - p) * (a - p) + (b - q) * (b - q)) / ((a + p) * (a + p) + (b + q) * (b + q))
