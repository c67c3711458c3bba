"""The scattering matrix in random orientation, from the T-matrix between the fields of `Waves`.

Between circular polarisations, a product of two amplitudes is a function of two directions with a spin at each. Its
mean over rotations is a series in Wigner's d functions, whose coefficients a finite grid gives exactly.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.devices import moved
from tyndall.kernels.tmatrix.modes import full_grid
from tyndall.kernels.tmatrix.system import System
from tyndall.kernels.tmatrix.waves import full_band, responses

_CIRCULAR = np.array([[1, 1j], [1, -1j]]) / np.sqrt(2)
_SPINS = (0, -2, 2, 0)
_STOKES = np.array([[1, 0, 0, 1], [1, 0, 0, -1], [0, -1, -1, 0], [0, -1j, 1j, 0]])  # From E E*, as in Mishchenko et al.


def _wigner(top: int, m: NDArray, spin: int, polar: Array) -> Array:
    """d^s_(m, spin) as (m, s, angles), for s up to `top`."""
    m, s = m[:, None, None], np.arange(top + 1)[:, None]
    mu, nu = abs(m - spin), abs(m + spin)
    k = np.maximum(s - (mu + nu) // 2, 0)
    logs = (
        special.gammaln(k + 1)
        + special.gammaln(k + mu + nu + 1)
        - special.gammaln(k + mu + 1)
        - special.gammaln(k + nu + 1)
    )
    envelope = np.exp(0.5 * logs + special.xlogy(mu, np.sin(polar / 2)) + special.xlogy(nu, abs(np.cos(polar / 2))))
    sign = np.where(spin >= m, 1.0, (-1.0) ** mu) * (2 * s >= mu + nu)
    return sign * envelope * special.eval_jacobi(k, mu, nu, np.cos(polar))


def scattering_matrix(system: System, t_matrix: NDArray, angles_deg: Array) -> Array:
    """(angles, 4, 4), scaled so that the first element has a mean of 1 over all directions."""
    waves, xp, dtype = system.waves, system.xp, t_matrix.dtype
    top = full_band(system.centres, waves.modes.order, system.accuracy.waves)
    polar, weights, azimuth = full_grid(2 * top)
    count, strengths = len(azimuth), system.strengths
    drive = (waves.drive.reshape(-1, len(waves.weights)) / xp.asarray(waves.weights)).astype(dtype)

    def ring(angle: float) -> NDArray:
        """Each field's two circular components at these azimuths: (azimuths * 2, fields)."""
        given = responses(
            waves.modes, system.centres, strengths, np.full(count, angle), azimuth, np.ones(count), dtype, xp
        )
        linear = (given.T @ drive).conj().reshape(count, 2, -1)
        return (xp.asarray(_CIRCULAR.astype(dtype)) @ linear).reshape(2 * count, -1)

    fields = np.stack([ring(angle) for angle in polar])
    incident = (fields.conj().reshape(-1, fields.shape[2]) @ t_matrix.T).T
    degrees, places = np.arange(-top, top + 1), np.arange(count)
    wigner = {spin: _wigner(top, degrees, spin, polar) * weights for spin in set(_SPINS)}
    later, skewed = xp.asarray(places[:, None]), xp.asarray((places[:, None] - places) % count)
    series = np.zeros((4, 4, top + 1), np.complex128)
    for row, outgoing in enumerate(fields):
        # By the difference of the azimuths, the incident ring, the outgoing azimuth, and the two polarisations.
        amplitudes = (outgoing @ incident).reshape(count, 2, len(polar), count, 2)[later, :, :, skewed]
        amplitudes = amplitudes.transpose(1, 3, 0, 2, 4).reshape(count, len(polar), count, 4)
        products = moved(amplitudes.swapaxes(2, 3) @ amplitudes.conj(), np).reshape(count, len(polar), 2, 2, 2, 2)
        by_degree = np.fft.fft(products.swapaxes(3, 4).reshape(count, len(polar), 4, 4), axis=0)[degrees]
        for a, b in np.ndindex(4, 4):
            inner = wigner[_SPINS[b]] @ by_degree[:, :, a, b, None].view(by_degree.real.dtype).reshape(count, -1, 2)
            series[a, b] += (wigner[_SPINS[a]][:, :, row] * (inner[..., 0] + 1j * inner[..., 1])).sum(axis=0)

    angles, circular = np.radians(angles_deg), np.empty((len(angles_deg), 4, 4), np.complex128)
    for a, b in np.ndindex(4, 4):
        circular[:, a, b] = ((2 * np.arange(top + 1) + 1) * series[a, b]) @ _wigner(
            top, np.array([_SPINS[b]]), _SPINS[a], angles
        )[0]
    to_stokes = _STOKES @ np.linalg.inv(np.kron(_CIRCULAR, _CIRCULAR.conj()))
    return 2.0 * (to_stokes @ circular @ np.linalg.inv(to_stokes)).real / series[np.ix_([0, 3], [0, 3], [0])].sum().real
