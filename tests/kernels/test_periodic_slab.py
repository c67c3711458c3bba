"""The periodic slab: against MSTM, exact limits, its own symmetries and the conservation of energy."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.reference import ROOT
from tyndall import RunError, UserError
from tyndall.kernels import mie
from tyndall.kernels.sphere_packing import pack_spheres
from tyndall.kernels.tmatrix import periodic_slab
from tyndall.kernels.tmatrix.ewald import LatticeSums
from tyndall.kernels.tmatrix.lattice import Lattice
from tyndall.kernels.tmatrix.symmetric import SymmetricSystem

CASES = {case["case"]: case for case in json.loads((ROOT / "tests/data/periodic_slabs.json").read_text())}


def solve(case, **changes):
    arguments = {key: case[key] for key in ("centres_nm", "radii_nm", "width_nm", "wavelength_nm", "order", "n_host")}
    return periodic_slab(**arguments | {"m": np.array(case["m"]) @ [1, 1j]} | changes)


def balance(slab):
    return slab.channel_reflectance + slab.channel_absorptance + slab.channel_transmittance


@pytest.mark.parametrize("name", CASES)
def test_against_mstm(name):
    case = CASES[name]
    slab = solve(case)
    for share in ("reflectance", "absorptance", "transmittance"):
        assert getattr(slab, share) == pytest.approx(case[share], abs=1e-4)
    assert slab.diffuse_reflectance == pytest.approx(case["second_solver"]["diffuse_reflectance"], abs=2e-5)
    assert_allclose(balance(slab), 1, atol=2e-5)
    diffuse = slab.diffuse_reflectance + slab.diffuse_absorptance + slab.diffuse_transmittance
    assert diffuse == pytest.approx(1, abs=2e-5)


@pytest.mark.parametrize("name", ["titania", "red_pigment"])
def test_energy_is_conserved_and_nothing_jumps_as_a_channel_opens_at_grazing(name):
    case = CASES[name]
    at_grazing_nm = case["width_nm"] * case["n_host"] / 2
    exactly = solve(case, wavelength_nm=at_grazing_nm)
    assert_allclose(balance(exactly), 1, atol=1e-6)
    for step in (-1e-4, -1e-7, -1e-11, -2e-16, 2e-16, 1e-11, 1e-7, 1e-4):
        near = solve(case, wavelength_nm=at_grazing_nm * (1 + step))
        assert_allclose(balance(near), 1, atol=2e-5)
        assert near.reflectance == pytest.approx(exactly.reflectance, abs=1e-4 + 10 * abs(step) ** 0.5)


def test_the_four_lattices_together_are_one_cell_of_twice_the_width():
    centres = pack_spheres([100, 80, 60, 90], [620, 620, 400], seed=1)
    radii = np.array([100, 80, 60, 90])
    m = np.array([2.7, 1.0, 2 + 0.3j, 1.7])
    signs = [(x, y) for x in (False, True) for y in (False, True)]
    parts = [periodic_slab(centres, radii, m, 620, 550, 3, 1.5, antiperiodic=each) for each in signs]
    tiled = np.concatenate([centres + 620 * np.array([x, y, 0]) for x, y in signs])
    whole = periodic_slab(tiled, np.tile(radii, 4), np.tile(m, 4), 1240, 550, 3, 1.5)
    for share in ("cosines", "channel_reflectance", "channel_absorptance"):
        joined = np.concatenate([getattr(part, share) for part in parts])
        assert_allclose(np.sort(joined), np.sort(getattr(whole, share)), atol=1e-5)


@pytest.mark.parametrize("antiperiodic", [(False, False), (True, False)])
def test_a_sphere_may_be_given_in_any_cell_and_in_any_sequence(antiperiodic):
    case = CASES["red_pigment"]
    rng = np.random.default_rng(0)
    count = len(case["radii_nm"])
    sequence = rng.permutation(count)
    moved = case["centres_nm"] + case["width_nm"] * rng.integers(-3, 4, (count, 3)) * [1, 1, 0] + [11, -70, 5000]
    shuffled = (
        case | {"centres_nm": moved[sequence]} | {key: np.array(case[key])[sequence] for key in ("radii_nm", "m")}
    )
    expected = solve(case, antiperiodic=antiperiodic).channel_reflectance
    assert_allclose(solve(shuffled, antiperiodic=antiperiodic).channel_reflectance, expected, atol=1e-5)


@pytest.mark.parametrize("core", [{}, {"core_radii_nm": 30, "m_core": 2.2 + 0.5j}])
def test_a_sparse_layer_absorbs_as_lone_spheres_do(core):
    width_nm = 4130
    slab = periodic_slab([[0, 0, 0]], 50, 1.8 + 0.1j, width_nm, 600, 4, 1.33, **core)
    wavenumber = 2 * np.pi * 1.33 / 600
    m = (1.8 + 0.1j) / 1.33
    lone = mie.coated_sphere(core.get("m_core", 1.8 + 0.1j) / 1.33, m, 30 * wavenumber, 50 * wavenumber)
    assert slab.absorptance == pytest.approx(np.pi * 50**2 * lone.q_abs / width_nm**2, rel=0.005)


def test_a_fine_cubic_crystal_is_a_film_of_maxwell_garnetts_index():
    layers = 40
    pitch_nm = 5.0
    centres = np.outer(np.arange(layers), [0, 0, pitch_nm])
    slab = periodic_slab(centres, 1.5, 2.5, pitch_nm, 900, 3)
    polarisation = 4 / 3 * np.pi * (1.5 / pitch_nm) ** 3 * (2.5**2 - 1) / (2.5**2 + 2)
    n = np.sqrt((1 + 2 * polarisation) / (1 - polarisation))
    airy = ((n**2 - 1) / (2 * n) * np.sin(2 * np.pi * n * layers * pitch_nm / 900)) ** 2
    assert slab.reflectance == pytest.approx(airy / (1 + airy), rel=0.005)


def test_each_sphere_may_have_orders_of_its_own():
    radii = np.array([200] * 3 + [40] * 12)
    centres = pack_spheres(radii, [900, 900, 800], seed=2)
    full = periodic_slab(centres, radii, 2.0, 900, 550, 6, 1.5)
    own = periodic_slab(centres, radii, 2.0, 900, 550, [6] * 3 + [3] * 12, 1.5, magnetic_order=[6] * 3 + [2] * 12)
    assert_allclose(own.channel_reflectance, full.channel_reflectance, atol=1e-4)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0.05, 8), st.floats(4.1, 6), st.floats(0.5, 3), st.sampled_from([0, 0.01, 3]), st.integers(0, 99))
def test_any_small_cell_conserves_energy(x, radii_wide, n, k, seed):
    radii = x * np.array([1, 0.7, 0.4])
    centres = pack_spheres(radii, [radii_wide * x] * 3, seed, sweeps=5)
    slab = periodic_slab(centres, radii, complex(n, k), radii_wide * x, 2 * np.pi, int(x) + 2)
    assert_allclose(balance(slab), 1, atol=5e-5)
    assert (slab.channel_absorptance.max() > 1e-9) == (k > 0)


@pytest.mark.parametrize("width", [1.0, 9.0, 30.0])
def test_lattice_sums_do_not_depend_on_where_they_are_split(width, monkeypatch):
    offsets = np.vstack([np.zeros(3), np.random.default_rng(0).uniform(0, 2 * width, (20, 3))])
    usual = LatticeSums(Lattice(width, (True, False)), 8)
    monkeypatch.setattr("tyndall.kernels.tmatrix.ewald._SMALLEST_SPLIT", 1.4 * usual.eta)
    other = LatticeSums(Lattice(width, (True, False)), 8).at(offsets)
    assert_allclose(usual.at(offsets), other, rtol=1e-6, atol=1e-7 * max(abs(other).max(), 1))


@pytest.mark.parametrize("unknowns", [1, 128, 300])
def test_the_symmetric_solver_against_lu(unknowns):
    rng = np.random.default_rng(unknowns)
    half = rng.normal(size=(unknowns, unknowns, 2)) @ [1, 1j]
    matrix = half + half.T + 4 * np.sqrt(unknowns) * np.eye(unknowns)
    rhs = rng.normal(size=(unknowns, 3, 2)) @ [1, 1j]
    system = SymmetricSystem(unknowns, np.complex128, np)
    rows, columns = np.triu_indices(unknowns)
    system.entries[system.row_offsets[rows] + columns] = matrix[rows, columns]
    assert_allclose(system.solve(rhs.copy()), np.linalg.solve(matrix, rhs), atol=1e-11)


@pytest.mark.parametrize("fault", [1.001, np.nan])
def test_a_wrong_solution_gives_no_number(fault, monkeypatch):
    right = SymmetricSystem.solve
    monkeypatch.setattr(SymmetricSystem, "solve", lambda system, rhs: fault * right(system, rhs))
    with pytest.raises(RunError, match="does not conserve energy"):
        solve(CASES["titania"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"centres_nm": [[0, 0, 0], [100, 0, 0]]}, r"Spheres 0 and 1 .* overlap"),
        ({"centres_nm": [[0, 0, 0], [950, 0, 0]]}, "overlaps sphere . of another cell"),
        ({"width_nm": 150}, "of another cell"),
        ({"width_nm": -1}, "width_nm is -1"),
        ({"wavelength_nm": 0.55}, "Are all lengths in nm"),
        ({"n_host": 1.5 + 0.1j}, "n_host must be a real number"),
        ({"m": 2 - 1j}, "k >= 0"),
        ({"order": 2.5}, "whole number"),
        ({"order": 0}, "between 1 and 16"),
        ({"order": [2, 2, 2]}, "there are 2 spheres"),
        ({"wavelength_nm": 5000, "antiperiodic": (True, True)}, "No light can cross"),
        ({"memory_gb": 1e-4}, "need about"),
    ],
)
def test_mistakes_are_named(changes, message):
    good = {"centres_nm": [[0, 0, 0], [0, 0, 300]], "radii_nm": 100, "m": 2, "width_nm": 500}
    with pytest.raises(UserError, match=message):
        periodic_slab(**good | {"wavelength_nm": 550, "order": 2} | changes)
