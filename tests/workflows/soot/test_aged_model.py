"""The shipped model of aged soot, against limits, fresh solutions and the laboratory."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial import legendre
from numpy.testing import assert_allclose

from tyndall import UserError
from tyndall.kernels import mie
from tyndall.workflows import soot
from tyndall.workflows.soot.aged_box import AgedBox
from tyndall.workflows.soot.job.ageing.blocks import solve_particle
from tyndall.workflows.soot.job.ageing.design import draw
from tyndall.workflows.soot.science.aged import phase
from tyndall.workflows.soot.science.aged.particles import aged_soot
from tyndall.workflows.soot.science.aged.rule import Ageing

SOOT = 1.95 + 0.96j


@pytest.fixture(scope="module")
def model():
    return soot.load_aged_model()


def particles(core_nm, mass_ratio, wavelength_nm=532, soot_index=SOOT, coating_index=1.5, density=1.1, **others):
    return aged_soot(
        core_diameter_nm=core_nm,
        mass_ratio=mass_ratio,
        volume_ratio=np.asarray(mass_ratio) * 1.8 / density,
        wavelength_nm=wavelength_nm,
        soot_index=soot_index,
        coating_index=coating_index,
        **others,
    )


@pytest.mark.parametrize("core_nm", [100, 150, 220, 400])
def test_fresh_soot_absorbs_as_measured(core_nm):
    table = pd.DataFrame({"core_diameter_nm": [core_nm], "mass_ratio": 0})
    assert 7.0 <= soot.predict(table, wavelength_nm=550)["mac_bc"].item() <= 8.5


def test_fresh_populations_absorb_as_measured():
    populations = soot.bulk(550, mass_ratio=0, median_nm=[150, 220], geometric_std=[1.5, 1.8], weighting="mass")
    assert populations["mac_m2_per_g"].to_series().between(7.0, 8.5).all()


@pytest.mark.parametrize("given", ["mass_ratio", "diameter_nm"])
def test_it_is_closer_to_the_laboratory_than_core_shell_mie(data, given):
    measured = pd.read_csv(data / "soot" / "measured" / "bc4_enhancement.csv")
    core_nm = measured["core_diameter_nm"].to_numpy()
    diameter_nm = core_nm * np.cbrt(1 + measured["coating_over_core_volume"])
    coating = {"mass_ratio": measured["coating_over_core_mass"], "diameter_nm": diameter_nm}
    table = pd.DataFrame({"core_diameter_nm": core_nm, given: coating[given]})
    ours = []
    of_mie = []
    for wavelength_nm in (405, 532, 632):
        truth = measured[f"enhancement_{wavelength_nm}"]
        x = np.pi * core_nm / wavelength_nm
        predicted = soot.predict(table, wavelength_nm=wavelength_nm)
        growth = predicted["diameter_nm"].to_numpy() / core_nm
        ours.append(predicted["absorption_enhancement"] - truth)
        of_mie.append(growth**2 * mie.coated_sphere(SOOT, 1.5, x, x * growth).q_abs / mie.sphere(SOOT, x).q_abs - truth)
    assert np.nanmean(np.square(ours)) ** 0.5 <= 0.8 * np.nanmean(np.square(of_mie)) ** 0.5


@pytest.mark.parametrize(
    "particle",
    [
        particles(30 * 40 ** (1 / 3), 0.0),
        particles(30 * 30 ** (1 / 3), 1.5, 405),
        particles(30 * 64 ** (1 / 3), 8.0),
        particles(30 * 20 ** (1 / 3), 25.0, 300, coating_index=1.55 + 0.03j),
        particles(30 * 50 ** (1 / 3), 2.0, 10_000, 2.21 + 0.72j, 1.22 + 0.05j),
    ],
    ids=["fresh", "partly embedded", "engulfed", "in a large brown droplet", "infrared"],
)
def test_against_a_fresh_ensemble(model, particle):
    solved = [solve_particle(particle, seed) for seed in range(0, 200, 2)]
    mean = {name: np.mean([getattr(each, name) for each in solved]) for name in ("q_abs", "q_sca", "g", "q_back")}
    phase_function = np.mean([each.matrix[:, 0, 0] for each in solved], axis=0, keepdims=True)
    found = model.predict(particle, moments=12)
    assert found.q_abs == pytest.approx(mean["q_abs"], rel=0.015)
    assert found.q_sca == pytest.approx(mean["q_sca"], rel=0.04)
    assert found.g == pytest.approx(mean["g"], abs=0.015)
    assert found.q_back == pytest.approx(mean["q_back"], rel=0.15)
    assert_allclose(found.moments, phase.moments_of(phase_function, 12), atol=0.015)


def test_one_monomer_or_less_is_mies_coated_sphere(model):
    small = particles([[3], [12], [30]], [0, 0.5, 30], 300, coating_index=1.5 + 0.02j)
    exact = mie.coated_sphere(SOOT, 1.5 + 0.02j, small.core_size, small.whole_size)
    found = model.predict(small, level=0.9)
    assert_allclose(found.mean, np.column_stack([exact.q_abs, exact.q_sca, exact.g]), rtol=1e-9, atol=1e-12)
    assert_allclose(found.q_back, exact.q_back, rtol=1e-9)
    assert_allclose(found.upper, found.lower, rtol=1e-9, atol=1e-12)


def test_far_below_the_wavelength_it_scales_as_rayleigh_says(model):
    near, far = (model.predict(particles(150, [0, 1, 10], each), moments=4) for each in (20_000, 40_000))
    assert_allclose(near.q_abs / far.q_abs, 2, rtol=3e-3)
    assert_allclose(near.q_sca / far.q_sca, 16, rtol=1e-2)
    assert_allclose(far.q_back / far.q_sca, 1.5, rtol=0.03)
    assert_allclose(far.moments, np.tile([1, 0, 0.1, 0], (3, 1)), atol=0.01)


@pytest.mark.parametrize(
    "path",
    [particles(np.geomspace(10, 600, 3000), 1.0), particles(150, np.linspace(0, 30, 3000))],
    ids=["by size", "by coating"],
)
def test_absorption_has_no_steps(model, path):
    per_soot = model.predict(path).q_abs * path.whole_size**2 / path.core_size**3
    assert abs(np.diff(np.log(per_soot))).max() < 0.01


@pytest.mark.parametrize("emphasis", ["many-monomers", "large-cores"])
def test_the_whole_range_is_physical(model, emphasis):
    found = model.predict(draw(AgedBox(), range(4096), 5, emphasis), level=0.9, moments=32)
    assert found.in_range.all()
    assert (found.lower[:, :2] > 0).all()
    assert (found.covers(found.mean)).all()
    assert (found.q_back > 0).all()
    assert_allclose(found.moments[:, 0], 1, atol=1e-9)
    assert_allclose(found.moments[:, 1], found.g, atol=1e-4)
    assert (abs(found.moments[:, 1:]) < 1).all()


def test_the_moments_sum_to_a_phase_function_with_that_backscatter(model):
    found = model.predict(particles(120, [0, 1, 4]), moments=32)
    summed = legendre.legval(np.linspace(-1, 1, 50), (found.moments * (2 * np.arange(32) + 1)).T)
    assert (summed > 0).all()
    assert_allclose(summed[:, 0], found.q_back / found.q_sca, rtol=0.1)


@pytest.mark.parametrize("soot_index", [2.26 + 1.26j, 1.62 + 0.45j, 2.69 + 1.0j])
@pytest.mark.parametrize("density", [1.0, 1.8])
def test_the_range_holds_what_the_air_has(model, soot_index, density):
    cores_nm, mass_ratios, wavelengths_nm = np.ix_([5, 30, 45, 600], [0, 0.01, 5.9, 30], [250, 550, 40_000])
    found = model.predict(particles(cores_nm, mass_ratios, wavelengths_nm, soot_index, density=density))
    assert found.in_range.all()
    assert np.isfinite(found.mean).all()


@pytest.mark.parametrize(
    ("limit", "particle"),
    [
        ("monomers", particles(700, 1, 1000)),
        ("monomer_size", particles(100, 1, 100)),
        ("volume_ratio", particles(100, 400)),
        ("soot_k", particles(100, 1, soot_index=1.9 + 0.1j)),
        ("coating_n", particles(100, 1, coating_index=2.5)),
        ("ageing", particles(100, 5, ageing=Ageing(20, 20))),
        ("ageing", particles(100, 0.3, ageing=Ageing(0.1, 3))),
    ],
)
def test_outside_the_range_there_is_no_number_unless_the_edge_is_held(model, limit, particle):
    assert [name for name, broken in model.box.outside(particle).items() if broken.any()] == [limit]
    assert np.isnan(model.predict(particle).mean).all()
    held = model.predict(particle, hold_edge=True)
    assert not held.in_range.any()
    assert (held.mean > 0).all()


def test_holding_the_edge_makes_no_step(model):
    inside, outside = model.predict(particles([599.9, 600.5], 1.0), hold_edge=True).mean
    assert_allclose(outside, inside, rtol=3e-3)


def test_nan_stays_nan_when_the_edge_is_held(model):
    broken = replace(particles([100, 100], 1.0), soot_index=np.array([np.nan, SOOT]))
    assert np.isnan(model.predict(broken, hold_edge=True).q_abs).tolist() == [True, False]


def test_a_later_engulfing_lowers_the_enhancement(model):
    earlier, later = (model.predict(particles(150, 2.0, ageing=rule)).q_abs for rule in (Ageing(2.4, 3), Ageing()))
    assert later < 0.95 * earlier


@pytest.mark.parametrize("rule", [(0, 3), (4, 3), (1, np.nan), (-1, 3)])
def test_an_impossible_rule_is_refused(rule):
    with pytest.raises(UserError, match="mass ratios above 0"):
        Ageing(*rule)
