import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tyndall import UserError
from tyndall.kernels.hard_spheres import coherent_intensity
from tyndall.kernels.sphere_packing import pack_spheres


def box_for(radii, fraction, shape=(1, 1, 1)):
    volume = 4 / 3 * np.pi * (radii**3).sum() / fraction
    return np.cbrt(volume / np.prod(shape)) * np.array(shape)


@pytest.mark.parametrize("fraction", [0.01, 0.3, 0.6])
@pytest.mark.parametrize("sizes", [[1.0], [1.0, 0.8, 0.6], [1.0] + [0.3] * 9])
def test_no_two_spheres_overlap_even_across_the_faces(sizes, fraction):
    radii = np.resize(sizes, 300)
    box = box_for(radii, fraction, (1, 1, 2))
    centres = pack_spheres(radii, box, seed=3, sweeps=50)
    separations = centres[:, None] - centres
    distances = np.linalg.norm(separations - box * np.round(separations / box), axis=2)
    pairs = np.triu_indices(len(radii), 1)
    assert (distances[pairs] >= (radii[:, None] + radii)[pairs]).all()
    assert ((centres >= 0) & (centres <= box)).all()


@pytest.mark.parametrize(
    ("sizes", "numbers", "fraction"),
    [([1.0], [256], 0.1), ([1.0], [256], 0.35), ([1.0, 0.6], [80, 240], 0.35)],
)
def test_the_structure_factor_is_percus_and_yevicks(sizes, numbers, fraction):
    radii = np.repeat(sizes, numbers)
    box = box_for(radii, fraction)
    vectors = 2 * np.pi / box[0] * (np.indices((25, 25, 12)).reshape(3, -1).T - [12, 12, -1])
    q = np.linalg.norm(vectors, axis=1)
    vectors, q = vectors[q < 4.5], q[q < 4.5]
    volumes = radii**3  # Each sphere scatters in proportion to its volume.
    found = np.zeros(len(q))
    for seed in range(24):
        waves = np.exp(1j * vectors @ pack_spheres(radii, box, seed).T) @ volumes
        found += abs(waves) ** 2 / 24

    sizes = np.array(sizes)
    fractions = 4 / 3 * np.pi * sizes**3 * numbers / box.prod()
    expected = coherent_intensity(sizes**3 * np.sqrt(numbers), q, 2 * sizes, fractions)
    shells = np.digitize(q, [1.8, 2.5, 3, 3.5, 4])  # At 0.35, the theory itself is 7% low as q goes to 0.
    assert_allclose(np.bincount(shells, found), np.bincount(shells, expected), rtol=0.07)


def test_the_seed_decides():
    radii = np.ones(40)
    first, again, other = (pack_spheres(radii, [9, 9, 9], seed, sweeps=10) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    ("radii", "box", "message"),
    [
        ([1.0] * 100, [8, 8, 8], "would fill 0.818"),
        ([1.0], [9, 9, 3], "twice the largest diameter"),
        ([1.0, -1.0], [9, 9, 9], "be above 0"),
        (1.0, [9, 9, 9], "one radius for each sphere"),
        ([1.0], 9, "three sides"),
    ],
)
def test_mistakes_are_named(radii, box, message):
    with pytest.raises(UserError, match=message):
        pack_spheres(radii, box)
