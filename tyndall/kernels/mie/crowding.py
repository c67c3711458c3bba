"""How Percus-Yevick interference changes the scattering of a mixture of spheres, of any size.

Only the change is integrated over angle. A sphere interferes with its neighbours while q r is under a few dozen, so a
large one needs few angles, all near the forward direction. The rest of its scattering stays that of a lone sphere.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.backend.complex_lanes import join, norm
from tyndall.kernels.backend.jit import in_threads, inline, kernel
from tyndall.kernels.backend.lanes import Lanes, full_like, load, maximum, minimum, store
from tyndall.kernels.hard_spheres import ROWS_PER_SIZE, baxter_factors, dressed_intensity, sine_and_cosine
from tyndall.kernels.mie import sphere_lanes
from tyndall.kernels.mie.series import angular_functions
from tyndall.kernels.mie.spheres import mean_irradiance
from tyndall.kernels.mie.sums import ROW, WIDTH, Core, put

DENSEST = 0.74
"""No arrangement of equal spheres fills more. Above this fraction the structure factor is held."""

_REACH = 60.0  # The q r at which a sphere's interference has faded out. It starts to fade at half of that.
_MOST_ORDERS = 256  # About this many merged orders stand for a larger sphere's own.
_ORDERS_AT_ONCE = 2**19
_PHASE_PER_PANEL = 28.0  # Radians of an oscillation that Gauss's rule of 16 nodes integrates to 1e-7.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(WIDTH)


def peak_width(fraction: float) -> float:
    """Roughly the half width, in q r, of the structure factor's first peak for equal spheres."""
    return 2.2 * (1.0 - min(fraction, DENSEST)) ** 3


@inline
def _panel_width(start: float, smallest: float, largest: float, panel_per_q: float, orders: int) -> float:
    """The radians from `start` that one Gauss rule can take, for size parameters from `smallest` to `largest`."""
    chord = max(2.0 * math.sin(start / 2.0), 1e-30)
    frequency = orders + 6.0 + 5.0 * min(largest, _REACH / chord)
    # The structure factor has its first peak near q r = 4 and none below 2.5. Each further peak is broader.
    across_peaks = panel_per_q * max(chord, 4.0 / largest) * max(smallest * chord / 4.0, 1.0)
    return min(_PHASE_PER_PANEL / frequency, max(across_peaks, 2.5 / largest - start))


@inline
def _fading(qr: Lanes) -> Lanes:
    """A smooth step from 1 to 0."""
    t = maximum(minimum(2.0 - qr * (2.0 / _REACH), 1.0), 0.0)
    return t * t * t * (10.0 + t * (6.0 * t - 15.0))


@inline
def _helicity_amplitudes(terms: NDArray, cosine: Lanes) -> tuple[Lanes, Lanes]:
    """S1 + S2 and S1 - S2, from rows of (2j + 1) a and (2j + 1) b."""
    pi = full_like(cosine, 1.0)
    pi_below = full_like(cosine, 0.0)
    kept = flipped = join(pi_below, pi_below)
    for row in range(len(terms)):
        order = row + 1.0
        tau, pi_above = angular_functions(order, cosine, pi, pi_below)
        weight = 1.0 / (order * (order + 1.0))
        plus = (terms[row, 0] + terms[row, 1]) * weight
        minus = (terms[row, 0] - terms[row, 1]) * weight
        kept = kept + join(plus.real * (pi + tau), plus.imag * (pi + tau))
        flipped = flipped + join(minus.real * (pi - tau), minus.imag * (pi - tau))
        pi, pi_below = pi_above, pi
    return kept, flipped


@inline
def _add_moments(totals: NDArray, weighted: Lanes, cosine: Lanes) -> None:
    """Add `weighted` times each Legendre polynomial to its row."""
    below = full_like(cosine, 0.0)
    for order in range(len(totals)):
        store(totals, order * WIDTH, load(totals, order * WIDTH, WIDTH) + weighted)
        above = ((2.0 * order + 1.0) * cosine * weighted - float(order) * below) * (1.0 / (order + 1.0))
        weighted, below = above, weighted


@kernel
def _integrate(
    size: NDArray,
    scale: NDArray,
    merged: sphere_lanes.Merged,
    wavenumber: float,
    factors: NDArray,
    panel_per_q: float,
    out: NDArray,
) -> None:
    """The change in each moment at one wavelength. `scale` turns a sphere's amplitudes into those of its size class."""
    strides, starts, terms = merged
    rows = np.empty((ROWS_PER_SIZE * len(size), ROW))
    totals = np.zeros((len(out), WIDTH))
    smallest, largest = size.min(), size.max()
    start = 0.0
    while start < np.pi and 2.0 * smallest * math.sin(start / 2.0) < _REACH:
        stop = min(start + _panel_width(start, smallest, largest, panel_per_q, len(out)), np.pi)
        angle = 0.5 * (start + stop) + 0.5 * (stop - start) * load(_NODES, 0, WIDTH)
        sine, cosine = sine_and_cosine(angle)
        chord = 2.0 * sine_and_cosine(0.5 * angle)[0]
        least_chord = 2.0 * math.sin(start / 2.0)
        independent = full_like(angle, 0.0)
        for i in range(len(size)):
            own = terms[starts[i] : starts[i + 1] if size[i] * least_chord < _REACH else starts[i]]
            # Near the forward direction, order j enters only through (j + 1/2) times the angle.
            stretched = cosine if strides[i] == 1 else sine_and_cosine(angle * float(strides[i]))[1]
            for wave, amplitude in enumerate(_helicity_amplitudes(own, stretched)):
                faded = amplitude * (scale[i] * _fading(size[i] * chord))
                put(rows, ROWS_PER_SIZE * i + wave, faded)
                independent += norm(faded)
        change = dressed_intensity(rows, wavenumber * chord, factors) - independent
        _add_moments(totals, change * sine * load(_WEIGHTS, 0, WIDTH) * (0.5 * (stop - start)), cosine)
        start = stop
    for order in range(len(out)):
        out[order] = totals[order].sum()


def moment_changes(m: NDArray, x: NDArray, core: Core, diameters: NDArray, fractions: NDArray, orders: int) -> NDArray:
    """What interference adds to mu_s times each Legendre moment of the phase function, as (wavelengths, orders).

    Args:
        m, x, core: as for `mie.sphere` or `mie.coated_sphere`, which must accept them. Each is (wavelengths, sizes).
        diameters: of each size. The result is in the inverse of their unit.
        fractions: the share of the volume that each size fills.
        orders: how many moments, from order 0.
    """
    factors = baxter_factors(diameters, fractions * DENSEST / max(fractions.sum(), DENSEST))
    panel_per_q = 1.25 * peak_width(fractions.sum())  # At the first peak, where q r is 4, that is five half widths.
    size = abs(x)
    wavenumber = 2.0 * x[:, 0].real / diameters[0]
    scale = np.sqrt(0.75 * fractions / diameters / mean_irradiance(2.0 * x.imag)) / size
    strides = np.ceil(size / _MOST_ORDERS).astype(np.int64)
    changes = np.empty((len(x), orders))

    def solve(first: int, stop: int) -> None:
        at = slice(first, stop)
        cores = None if core is None else (core[0][at].flatten(), core[1][at].flatten())
        _, starts, terms = sphere_lanes.merged_terms(m[at].flatten(), x[at].flatten(), cores, strides[at].flatten())
        for row in range(first, stop):
            merged = strides[row], starts[(row - first) * len(diameters) :], terms
            _integrate(size[row], scale[row], merged, wavenumber[row], factors, panel_per_q, changes[row])

    orders_per_wavelength = np.minimum(size + 10.0, _MOST_ORDERS).sum(axis=1).max()
    in_threads(solve, len(x), max(int(_ORDERS_AT_ONCE / orders_per_wavelength), 1))
    return changes
