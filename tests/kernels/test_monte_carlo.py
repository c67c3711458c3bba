import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.reference import assert_unbiased, errors, shares, slabs, stacks, table
from tyndall import ResultWarning, UserError
from tyndall.kernels.transport import Stack, adding_doubling, monte_carlo


def test_matches_van_de_hulst():
    result = monte_carlo(Stack(n=1.0, tau=2.0, albedo=0.9, g=0.75), photons=10**8, seed=0)
    assert result.reflectance == pytest.approx(0.09739, abs=1.5e-4)
    assert result.transmittance == pytest.approx(0.66096, abs=1.5e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("thick_and_white", "photons"), [(False, 10**6), (True, 200_000)])
def test_no_bias_on_any_slab_of_the_table(thick_and_white, photons):
    rows = table("slabs_adding_doubling")
    rows = rows[((rows["tau"] > 20) & (rows["albedo"] > 0.99)) == thick_and_white]
    result = monte_carlo(slabs(rows), photons=photons)
    assert_unbiased(shares(result), errors(result), rows[["R", "A", "T"]].to_numpy(), photons)
    assert_allclose(shares(result).sum(axis=1), 1, atol=1e-12)
    assert (result.photons == photons).all()


@pytest.mark.slow
def test_no_bias_on_any_stack_of_the_table():
    measured = []
    error = []
    truth = []
    for seed, (stack, r, t) in enumerate(stacks()):
        result = monte_carlo(stack, 10**6, seed)
        measured.append(shares(result))
        error.append(errors(result))
        truth.append([r, 1 - r - t, t])
    assert_unbiased(np.vstack(measured), np.vstack(error), np.array(truth), 10**6)


@pytest.mark.slow
def test_agrees_with_adding_doubling_on_odd_stacks():
    """Clear gaps, equal indices, a dense medium above, backscatter, and metals whose n is below the host's."""
    rng = np.random.default_rng(2)
    size = (100, 4)
    stack = Stack(
        n=rng.choice([1.0, 1.33, 1.5, 1.5, 2.4], size),
        tau=rng.choice([0.0, 1.0, 1.0], size) * 10 ** rng.uniform(-1, 2, size),
        albedo=1 - 10 ** rng.uniform(-5, -0.5, size),
        g=rng.uniform(-0.8, 0.95, size),
        n_above=rng.choice([1.0, 1.6], 100),
        n_below=rng.choice([1.0, 3.5, 1.4 + 0.01j, 0.1 + 3j, 1.0 + 6.6j], 100),
    )
    result = monte_carlo(stack, 200_000)
    assert_unbiased(shares(result), errors(result), shares(adding_doubling(stack)), 200_000)


@pytest.mark.slow
@pytest.mark.parametrize("leaps", [True, False])
def test_thick_white_layers_with_and_without_leaps(leaps):
    rng = np.random.default_rng(3)
    g = rng.uniform(-0.5, 0.9, 40)
    stack = Stack(rng.uniform(1, 1.6, 40), rng.uniform(30, 70, 40) / (1 - g), 1 - 10 ** rng.uniform(-5, -2.5, 40), g)
    result = monte_carlo(stack, 200_000, leaps=leaps)
    assert_unbiased(shares(result), errors(result), shares(adding_doubling(stack)), 200_000)


@pytest.mark.parametrize("loss", [2e-8, 1e-7, 1e-6])
def test_absorption_below_float32_resolution(loss):
    stack = Stack(1.5, 500.0, 1 - loss, 0.85)
    result = monte_carlo(stack, 200_000)
    assert result.absorptance == pytest.approx(
        adding_doubling(stack, 1e-6).absorptance, abs=4 * result.absorptance_error
    )
    assert result.absorptance_error < 0.02 * result.absorptance


@pytest.mark.parametrize("tau", [41_000, 1e7, 1e12])
def test_a_bottomless_white_layer_ends_with_every_photon(tau):
    result = monte_carlo(Stack(1.5, tau, 1.0, 0.5), 100_000)
    assert result.photons == 100_000
    assert result.unfinished == 0
    assert result.absorptance == 0
    assert result.reflectance == pytest.approx(1 - 13 / tau, abs=3e-4)


def test_a_spent_budget_is_reported_and_leaves_no_bias():
    stack = Stack(4.0, 300.0, 0.99999, 0.99)
    with pytest.warns(ResultWarning, match="budget"):
        result = monte_carlo(stack, 100_000, max_steps=1000)
    assert 1000 < result.photons < 100_000
    assert (abs(shares(result) - shares(adding_doubling(stack))) < 4 * errors(result)).all()


@pytest.mark.slow
def test_photons_that_never_end_are_accounted_for():
    with pytest.warns(ResultWarning, match="budget"):
        result = monte_carlo(Stack(1.0, 1e12, 1.0, 0.5), 30_000, max_steps=10_000, leaps=False)
    assert result.unfinished > 0
    assert result.reflectance + result.unfinished == pytest.approx(1)
    assert result.reflectance_error >= result.unfinished


@pytest.mark.parametrize("photons", [2, 31, 33, 32_769])
def test_exactly_the_photons_asked_for_are_traced(photons):
    result = monte_carlo(Stack(1.0, 3.0, 1.0, 0.0), photons)
    assert result.photons == photons
    assert result.reflectance * photons == pytest.approx(round(result.reflectance * photons), abs=1e-6)


def test_a_seed_repeats_on_any_number_of_threads():
    stack = Stack([1.5, 1.5, 1.3], 5.0, 0.95, 0.6)
    threaded = shares(monte_carlo(stack, 100_000, seed=7))
    numba.set_num_threads(1)
    try:
        assert_array_equal(shares(monte_carlo(stack, 100_000, seed=7)), threaded)
    finally:
        numba.set_num_threads(numba.config.NUMBA_NUM_THREADS)
    assert (threaded[0] != threaded[1]).all()
    assert (shares(monte_carlo(stack, 100_000, seed=8)) != threaded).all()


@pytest.mark.parametrize("options", [{"photons": 0}, {"photons": 10.5}, {"photons": 10**15}, {"seed": -1}])
def test_bad_options_are_named(options):
    with pytest.raises(UserError, match=next(iter(options))):
        monte_carlo(Stack(1.5, 1, 0.5, 0.5), **options)
