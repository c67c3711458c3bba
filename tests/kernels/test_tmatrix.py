import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from tests.reference import ROOT
from tyndall import RunError, UserError
from tyndall.kernels import mie
from tyndall.kernels.aggregates import fractal
from tyndall.kernels.tmatrix import Aggregate, krylov, random_orientation, system

CASES = {case["id"]: case for case in json.loads((ROOT / "tests" / "data" / "mstm_reference_cases.json").read_text())}
SOOT = 1.95 + 0.79j


def particle_of(case):
    spheres, core = np.array(case["x_y_z_router_rcore_nm"]), complex(*case["m_core"])
    if case["m_shell"]:
        return Aggregate(spheres[:, :3], spheres[:, 3], complex(*case["m_shell"]), spheres[:, 4], core)
    return Aggregate(spheres[:, :3], spheres[:, 3], core)


def soot(count, dimension=1.8, radius=15, m=SOOT, seed=0):
    return Aggregate(radius * fractal(count, dimension, seed=seed).centres, radius, m)


def totals(optics):
    return [optics.q_ext, optics.q_abs, optics.q_sca, optics.g]


@pytest.mark.parametrize("name", CASES)
def test_against_mstm_at_its_order(name):
    case = CASES[name]
    rows = np.array(case["matrix_theta_s11_r12_r22_r33_r34_r44"])
    found = random_orientation(particle_of(case), case["wavelength_nm"], case["order"], angles_deg=rows[:, 0])
    assert_allclose(totals(found), [case[key] for key in ("q_ext", "q_abs", "q_sca", "g")], rtol=2e-4, atol=1e-12)
    s11 = found.matrix[:, 0, 0]
    assert_allclose(s11 / s11[0], rows[:, 1] / rows[0, 1], rtol=3e-4)
    assert_allclose(found.matrix[:, [0, 1, 2, 2, 3], [1, 1, 2, 3, 3]] / s11[:, None], rows[:, 2:], atol=2e-4)
    assert found.depolarisation == pytest.approx((1 - rows[-1, 3]) / (1 + rows[-1, 3]), abs=1e-4)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.get("high_order")])
def test_an_open_order_converges_within_its_own_estimate(name):
    case = CASES[name]
    found, high = random_orientation(particle_of(case), case["wavelength_nm"]), case["high_order"]
    shortfall = 0 if case["m_shell"] else {6: 0.004, 8: 0.0013, 10: 0.0004}[high["electric_order"]]
    assert found.error <= 0.01
    assert found.q_abs == pytest.approx(high["q_abs"] * (1 + shortfall), rel=found.error, abs=1e-12)
    assert (found.q_sca, found.g) == (pytest.approx(high["q_sca"], rel=0.01), pytest.approx(high["g"], abs=2e-3))


@pytest.mark.parametrize(
    ("particle", "order"),
    [(soot(30, 2.8), 10), (soot(10, 1.5, m=2.26 + 1.26j), 20), (soot(6, 2.0, 150, 1.5 + 0.01j), 12)],
)
def test_sparse_high_orders_against_dense_ones(particle, order):
    """At the highest index, order 12 still overshoots by 0.35%."""
    found, dense = random_orientation(particle, 550, tolerance=0.002), random_orientation(particle, 550, order, 5)
    assert_allclose(totals(found), totals(dense), rtol=0.003)


@pytest.mark.parametrize("order", [None, 14])
@pytest.mark.parametrize(("radius", "core"), [(0.5, 0), (15, 0), (40, 15), (300, 100)])
def test_one_sphere_is_mie(order, radius, core):
    angles, m = np.array([0, 40, 90, 150, 180]), 1.5 + 0.02j
    found = random_orientation(Aggregate([[5, 6, 7]], radius, m, core, SOOT), 500, order, angles_deg=angles)
    x = 2 * np.pi * radius / 500
    sphere = mie.coated_sphere(SOOT, m, x * core / radius, x, angles_deg=angles)
    assert_allclose([*totals(found), found.q_back], [*totals(sphere), sphere.q_back], rtol=2e-5, atol=1e-9)
    s1, s2 = sphere.s1, sphere.s2
    elements = [
        (abs(s2) ** 2 + abs(s1) ** 2) / 2,
        (abs(s2) ** 2 - abs(s1) ** 2) / 2,
        (s2 * s1.conj()).real,
        (s2 * s1.conj()).imag,
    ]
    assert_allclose(
        found.matrix[:, [0, 0, 2, 2], [0, 1, 2, 3]].T, 4 * np.array(elements) / x**2 / sphere.q_sca, atol=2e-4
    )


@pytest.mark.parametrize("order", [None, 3])
def test_a_rotation_a_shift_or_a_change_of_scale_changes_nothing(order):
    particle = soot(40)
    moved = Aggregate(3 * Rotation.random(rng=1).apply(particle.centres_nm) + 1e4, 45, SOOT)
    assert_allclose(
        totals(random_orientation(moved, 1500, order)), totals(random_orientation(particle, 500, order)), rtol=2e-5
    )


@settings(max_examples=15)
@given(st.integers(2, 25), st.floats(1.5, 2.9), st.floats(5, 80), st.sampled_from([1.33, 1.6 + 0.01j, SOOT]))
def test_energy_is_conserved_and_the_phase_function_gives_g(count, dimension, radius, m):
    cosines, weights = np.polynomial.legendre.leggauss(60)
    particle = soot(count, dimension, radius, m)
    found = random_orientation(particle, 550, 2, angles_deg=np.degrees(np.arccos(cosines)))
    assert_allclose(np.array([weights, weights * cosines]) @ found.matrix[:, 0, 0] / 2, [1, found.g], atol=1e-4)
    assert (found.q_abs > 0) == (np.imag(m) > 0)

    equations = system.System(particle, 2 * np.pi / 550, system.Accuracy(1e-9, 1e-5), np, 1e10, False)
    equations.prepare(modes := system.Modes.up_to(2, 2))
    solution = equations.solve(modes, equations.waves.drive)
    extinction = -np.trace(solution.t_matrix).real * equations.waves.weights.sum()
    assert extinction == pytest.approx(solution.absorbed + solution.scattered, rel=1e-3)


def test_a_failed_iteration_gives_way_to_lu_or_to_an_error(monkeypatch):
    particle = soot(30)
    expected = [totals(random_orientation(particle, 550, order)) for order in (3, None)]
    monkeypatch.setattr(krylov, "MAX_STEPS", 2)
    assert_allclose([totals(random_orientation(particle, 550, order)) for order in (3, None)], expected, rtol=1e-3)
    with pytest.raises(RunError, match="did not converge"):
        random_orientation(particle, 550, 3, memory_gb=0.02)


def test_a_wrong_solution_is_never_returned(monkeypatch):
    monkeypatch.setattr(krylov, "cocg", lambda apply, rhs, allowed: 1.2 * rhs)
    with pytest.raises(RunError, match="conserve energy"):
        random_orientation(soot(30), 550, 3)


def test_touching_silver_spheres_do_not_converge():
    with pytest.raises(RunError, match="had not settled"):
        random_orientation(soot(2, m=0.05 + 3.6j), 550)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Aggregate([[0, 0, 0], [99, 0, 0], [0, 29, 0]], 15, SOOT), "Spheres 0 and 2 .* overlap"),
        (lambda: Aggregate([[0, 0, 0], [0, 0, 0]], [15, 5], SOOT), "overlap"),
        (lambda: Aggregate([[0, 0, 0]], 15, 1.9 - 0.7j), "k >= 0"),
        (lambda: Aggregate([[0, 0, 0]], 15, 1.5, 20, SOOT), "between 0 and radii_nm"),
        (lambda: Aggregate([[0, 0, 0]], [15, 15], SOOT), "there are 1 spheres"),
        (lambda: Aggregate([[0, 0]], 15, SOOT), r"\(N, 3\)"),
        (lambda: random_orientation(soot(3), 0.55), "Are all lengths in nm"),
        (lambda: random_orientation(soot(3), 550, 0), "order is 0"),
        (lambda: random_orientation(soot(3, m=1), 550), "nothing scatters"),
        (lambda: random_orientation(soot(2000), 550, 12), r"need about \S+ GB.* Leave the order open"),
        (lambda: random_orientation(soot(2000), 550, memory_gb=0.5), "0.5 GB are available"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(UserError, match=message):
        call()
