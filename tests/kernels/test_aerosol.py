import numpy as np
import pytest

from tyndall.kernels import aerosol

EDGES = 2 * 10 ** (np.arange(66) / 24)
MIDDLES = np.sqrt(EDGES[1:] * EDGES[:-1])


def test_the_coagulation_coefficient():
    coefficients = aerosol.coagulation_cm3_per_s(10, [5, 100], aerosol.Air())
    assert coefficients[:, 0] == pytest.approx([0, 2.393e-8], rel=2e-3)


def test_condensation_meets_the_kinetic_and_the_continuum_limit():
    """Molecules hit a tiny particle at pi d**2 c / 4, and diffuse to a large one at 2 pi D d."""
    speed_cm_per_s = 100 * np.sqrt(8 * 8.314462 * 293.15 / (np.pi * 0.09808))
    diffusivity_cm2_per_s = 0.10612
    tiny, large = aerosol.condensation_cm3_per_s([0.1, 1e6], aerosol.Air())
    assert tiny == pytest.approx(np.pi * 1e-8**2 * speed_cm_per_s / 4, rel=1e-3, abs=0)
    assert large == pytest.approx(2 * np.pi * diffusivity_cm2_per_s * 0.1, rel=1e-3)


def test_regridding_conserves_number_and_masks_what_was_not_measured():
    random = np.random.default_rng(0)
    edges = aerosol.log_edges(np.sort(random.uniform(5, 300, 30)))
    new_edges = np.linspace(-1, 3, 50)
    values = random.random((4, 30))
    values[1] = np.nan
    values[2, :10] = np.nan
    found, width = aerosol.regrid(values, edges, new_edges)
    number = np.nansum(values * np.diff(edges), axis=1)
    assert np.nansum(found * width, axis=1) == pytest.approx(number)
    assert np.isnan(found[1]).all()
    assert np.isnan(found[:, [0, -1]]).all()
    assert np.isnan(found[2, new_edges[1:] < edges[10]]).all()


def grown(growth_nm_per_h, loss_per_s=0.0):
    """One particle a second is born for an hour. An interval is ten minutes."""
    intervals = len(growth_nm_per_h)
    births = np.where(np.arange(intervals) < 6, 1.0, 0.0)
    loss = np.full((intervals, len(MIDDLES)), loss_per_s)
    no_coagulation = np.zeros((len(MIDDLES), len(MIDDLES)))
    return aerosol.grow(EDGES, births, growth_nm_per_h / 3600, loss, no_coagulation, 50.0, 12)


def test_growth_conserves_number_and_keeps_the_mode_narrow():
    number, flux = grown(np.full(72, 4))
    assert number[6:].sum(axis=1) == pytest.approx(3600)
    assert 600 * flux[:, 20].sum() == pytest.approx(3600, rel=1e-3)
    size = np.average(MIDDLES, weights=number[-1])
    assert size == pytest.approx(2 + 4 * (71.5 / 6 - 0.5), rel=0.02)
    assert np.sqrt(np.average((MIDDLES / size - 1) ** 2, weights=number[-1])) < 0.12


def test_a_fixed_sink_gives_exponential_decay():
    number, _ = grown(np.full(72, 4), loss_per_s=1e-4)
    total = number.sum(axis=1)
    assert total[60] / total[20] == pytest.approx(np.exp(-1e-4 * 40 * 600))


def test_a_mode_that_shrinks_retraces_its_way_and_then_evaporates():
    number, _ = grown(np.where(np.arange(144) < 48, 4, -4))
    on_the_way_up = np.average(MIDDLES, weights=number[30])
    on_the_way_down = np.average(MIDDLES, weights=number[65])
    assert on_the_way_down == pytest.approx(on_the_way_up, rel=0.03)
    assert number[65].sum() == pytest.approx(3600)
    assert number[-1].sum() < 1
