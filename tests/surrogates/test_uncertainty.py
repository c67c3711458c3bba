"""Where a network is least sure."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tyndall.surrogates import uncertainty
from tyndall.surrogates.mlp import MLP, Layer
from tyndall.surrogates.uncertainty import Uncertainty


def random_network(widths, softmax=False):
    random = np.random.default_rng(0)
    layers = []
    for fan_in, fan_out in pairwise(widths):
        kernel = random.standard_normal((fan_in, fan_out), np.float32) / np.float32(np.sqrt(fan_in))
        layers.append(Layer(kernel, random.standard_normal(fan_out, np.float32)))
    columns = widths[0] + widths[-1]
    return MLP(layers, np.full(columns, 0.1), np.linspace(0.3, 0.6, columns), softmax)


def gradients_by_differences(network, x):
    """(rows, outputs, weights)"""
    columns = []
    for layer in network.layers:
        for weights in layer:
            for place in np.ndindex(weights.shape):
                weight = weights[place]
                weights[place] = weight + 0.01
                above = network.predict(x)
                weights[place] = weight - 0.01
                columns.append((above - network.predict(x)) / 0.02)
                weights[place] = weight
    return np.stack(columns, axis=-1)


@pytest.mark.parametrize("softmax", [False, True])
def test_the_sketch_has_the_inner_products_of_the_true_gradients(softmax, monkeypatch):
    monkeypatch.setattr(uncertainty, "_SKETCH_SIZE", 200_000)
    network = random_network([2, 5, 4, 3], softmax)
    random = np.random.default_rng(1)
    x = random.random((6, 2))
    error_scale = random.random((6, 3))
    true = (error_scale[:, :, None] * gradients_by_differences(network, x)).reshape(6, -1)
    sketch = uncertainty.GradientSketch(network).of(x, error_scale)
    expected = true @ true.T
    assert sketch @ sketch.T / 200_000 == pytest.approx(expected, abs=0.02 * expected.max())


def test_rows_in_turn_are_those_that_a_new_inverse_each_time_would_give():
    rows = np.random.default_rng(2).standard_normal((60, 7), np.float32)
    expected = []
    for _ in range(20):
        covariance = np.linalg.inv(np.eye(7) + rows[expected].T @ rows[expected])
        variances = ((rows @ covariance) * rows).sum(axis=1)
        variances[expected] = 0
        expected.append(int(variances.argmax()))
    assert_array_equal(uncertainty._least_sure_in_turn(rows, 20), expected)


@pytest.fixture
def known_in_the_middle():
    x = np.linspace(-1, 1, 200)[:, None]
    return Uncertainty(random_network([1, 32, 32, 1]), [(x, np.ones_like(x))])


def test_rows_go_to_each_gap_and_not_all_to_the_widest(known_in_the_middle):
    x = np.linspace(-2, 3, 1000)[:, None]
    chosen = x[known_in_the_middle.choose(x, np.ones_like(x), 150)][:12]
    assert (abs(chosen) > 1).all()
    assert (chosen < -1).any()
    assert (chosen > 1).any()


def test_what_was_chosen_counts_as_known(known_in_the_middle):
    x = np.array([[4.0], [-1.5]])
    assert known_in_the_middle.choose(x, np.ones_like(x), 1).tolist() == [0]
    known_in_the_middle.choose(np.full((50, 1), 4.0), np.ones((50, 1)), 50)
    assert known_in_the_middle.choose(x, np.ones_like(x), 1).tolist() == [1]


def test_no_row_goes_where_errors_do_not_count(known_in_the_middle):
    x = np.linspace(-3, 3, 100)[:, None]
    assert (x[known_in_the_middle.choose(x, 1.0 * (x > 0), 20)] > 0).all()
