import numpy as np
import pytest

from tyndall.kernels import aerosol

EDGES = 2 * 10 ** (np.arange(66) / 24)
MIDDLES = np.sqrt(EDGES[1:] * EDGES[:-1])


def test_the_coagulation_coefficient():
    assert aerosol.coagulation_cm3_per_s(10, [5, 100], aerosol.Air())[:, 0] == pytest.approx([0, 2.393e-8], rel=2e-3)


def test_regridding_conserves_number_and_masks_what_was_not_measured():
    random = np.random.default_rng(0)
    edges, new_edges = aerosol.log_edges(np.sort(random.uniform(5, 300, 30))), np.linspace(-1, 3, 50)
    values = random.random((4, 30))
    values[1], values[2, :10] = np.nan, np.nan
    found, width = aerosol.regrid(values, edges, new_edges)
    assert np.nansum(found * width, axis=1) == pytest.approx(np.nansum(values * np.diff(edges), axis=1))
    assert np.isnan(found[1]).all()
    assert np.isnan(found[:, [0, -1]]).all()
    assert np.isnan(found[2, new_edges[1:] < edges[10]]).all()


def grown(loss):
    births = np.where(np.arange(72) < 6, 1.0, 0.0)
    return aerosol.grow(EDGES, births, np.full(72, 4 / 3600), np.full((72, 65), loss), np.zeros((65, 65)), 50.0, 12)


def test_growth_conserves_number_and_keeps_the_mode_narrow():
    number, flux = grown(0.0)
    assert number[6:].sum(axis=1) == pytest.approx(3600) and 600 * flux[:, 20].sum() == pytest.approx(3600, rel=1e-3)
    size = np.average(MIDDLES, weights=number[-1])
    assert size == pytest.approx(2 + 4 * (71.5 / 6 - 0.5), rel=0.02)
    assert np.sqrt(np.average((MIDDLES / size - 1) ** 2, weights=number[-1])) < 0.12


def test_a_fixed_sink_gives_exponential_decay():
    total = grown(1e-4)[0].sum(axis=1)
    assert total[60] / total[20] == pytest.approx(np.exp(-1e-4 * 40 * 600))


def test_a_mode_that_shrinks_retraces_its_way_and_then_evaporates():
    births = np.where(np.arange(144) < 6, 1.0, 0.0)
    growth = np.where(np.arange(144) < 48, 4 / 3600, -4 / 3600)
    number, _ = aerosol.grow(EDGES, births, growth, np.zeros((144, 65)), np.zeros((65, 65)), 50.0, 12)
    on_the_way_up, on_the_way_down = (np.average(MIDDLES, weights=number[slot]) for slot in (30, 65))
    assert on_the_way_down == pytest.approx(on_the_way_up, rel=0.03)
    assert number[65].sum() == pytest.approx(3600)
    assert number[-1].sum() < 1
