import numpy as np
from numpy.testing import assert_allclose
from scipy import fft, integrate

from tyndall.kernels.hard_spheres import coherent_intensity


def test_one_size_against_wertheims_direct_correlation():
    f = 0.55
    q = np.linspace(0.01, 30, 40)
    a = (1 + 2 * f) ** 2 / (1 - f) ** 4
    b = -6 * f * (1 + f / 2) ** 2 / (1 - f) ** 4

    def integrand(r):
        direct_correlation = -(a + b * r + f * a * r**3 / 2)
        return direct_correlation * r * np.sin(q * r) / q

    transform, _ = integrate.quad_vec(integrand, 0, 1)
    found = coherent_intensity(np.ones((40, 1)), q, np.array([1.0]), np.array([f]))
    assert_allclose(found, 1 / (1 - 24 * f * transform), rtol=1e-7)
    split = coherent_intensity(np.full((40, 2), np.sqrt(0.5)), q, np.ones(2), np.full(2, f / 2))
    assert_allclose(split, found)


def ornstein_zernike(diameters, fractions, points=8192, step=1 / 400):
    """q and the partial structure factors, by Picard's iteration with the Percus-Yevick closure."""
    midpoints = (np.arange(points) + 0.5)[:, None, None]
    r = midpoints * step
    q = midpoints * np.pi / points / step
    overlapping = r < (diameters[:, None] + diameters) / 2
    root_density = np.sqrt(6 * fractions / np.pi / diameters**3)
    density = np.outer(root_density, root_density)
    identity = np.eye(len(diameters))

    indirect = np.zeros(overlapping.shape)
    for _ in range(400):
        direct = -(1 + indirect) * overlapping
        direct_of_q = 2 * np.pi * step * fft.dst(direct * r, 4, axis=0) / q * density
        structure = np.linalg.inv(identity - direct_of_q)
        indirect_of_q = (structure - identity - direct_of_q) / density
        updated = fft.idst(indirect_of_q * q, 4, axis=0) / (2 * np.pi * step * r)
        indirect += 0.2 * (updated - indirect)
    return q.ravel(), structure


def test_two_sizes_against_the_ornstein_zernike_equation_solved_on_a_grid():
    diameters = np.array([1.0, 0.5])
    fractions = np.array([0.2, 0.1])
    amplitudes = np.array([1 + 0.5j, -0.3 + 2j])
    q, structure = ornstein_zernike(diameters, fractions)
    some = slice(0, 120, 6)
    expected = (amplitudes.conj() @ structure[some] @ amplitudes).real
    assert_allclose(coherent_intensity(amplitudes, q[some], diameters, fractions), expected, rtol=1e-3)
