import numpy as np
from numpy.testing import assert_allclose
from scipy import fft, integrate

from tyndall.kernels.hard_spheres import coherent_intensity


def test_one_size_against_wertheims_direct_correlation():
    f, q = 0.55, np.linspace(0.01, 30, 40)
    a, b = (1 + 2 * f) ** 2 / (1 - f) ** 4, -6 * f * (1 + f / 2) ** 2 / (1 - f) ** 4
    direct = integrate.quad_vec(lambda r: -(a + b * r + f * a * r**3 / 2) * r * np.sin(q * r) / q, 0, 1)[0]
    found = coherent_intensity(np.ones((40, 1)), q, np.array([1.0]), np.array([f]))
    assert_allclose(found, 1 / (1 - 24 * f * direct), rtol=1e-7)
    split = coherent_intensity(np.full((40, 2), np.sqrt(0.5)), q, np.ones(2), np.full(2, f / 2))
    assert_allclose(split, found)


def test_two_sizes_against_the_ornstein_zernike_equation_solved_on_a_grid():
    diameters, fractions, points, step = np.array([1.0, 0.5]), np.array([0.2, 0.1]), 8192, 1 / 400
    roots = np.sqrt(6 * fractions / np.pi / diameters**3)
    r, q = ((np.arange(points) + 0.5)[:, None, None] * size for size in (step, np.pi / points / step))
    inside, density = r < (diameters[:, None] + diameters) / 2, np.outer(roots, roots)
    indirect = np.zeros(inside.shape)
    for _ in range(400):
        direct = 2 * np.pi * step * fft.dst(-(1 + indirect) * inside * r, 4, axis=0) / q * density
        structure = np.linalg.inv(np.eye(2) - direct)
        back = fft.idst((structure - np.eye(2) - direct) / density * q, 4, axis=0) / (2 * np.pi * step * r)
        indirect += 0.2 * (back - indirect)
    amplitudes, some = np.array([1 + 0.5j, -0.3 + 2j]), slice(0, 120, 6)
    expected = (amplitudes.conj() @ structure[some] @ amplitudes).real
    assert_allclose(coherent_intensity(amplitudes, q[some, 0, 0], diameters, fractions), expected, rtol=1e-3)
