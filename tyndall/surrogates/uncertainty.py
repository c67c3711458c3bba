"""Where a trained network is least sure, and which new rows would teach it most.

About its trained weights a network is linear in them, and its features are the gradients g(x) of
its outputs. The variance of its prediction at x is then proportional to g' A^-1 g, where A is the
sum of g g' over the training rows, plus a ridge (MacKay, 1992).

That depends on no label. So noise in the labels attracts no rows, and a row counts as soon as it is
chosen: the next one goes elsewhere. This is the method "MaxDet" with a sketched gradient kernel, in
Holzmueller et al. (2023), arXiv:2203.09410.
"""

from collections.abc import Iterable

import numpy as np
from scipy import linalg, special

from tyndall.surrogates.arrays import Array, Array32, Indices
from tyndall.surrogates.data.scaling import standardised
from tyndall.surrogates.mlp import MLP

_SKETCH_SIZE = 384
_RIDGE = 1e-4  # Times the mean of g' g over the training rows.
_SHORTLIST_PER_CHOICE = 6
_ROWS_AT_ONCE = 2**11


class Uncertainty:
    """The variance of a network's predictions, given the rows that it has and those chosen since.

    Args:
        network: the trained network.
        rows: its training rows, a part at a time, each as (inputs, error scale). The scale is
            (rows, outputs), and says how much an error in each output counts.
    """

    def __init__(self, network: MLP, rows: Iterable[tuple[Array, Array]]) -> None:
        self._sketch = GradientSketch(network)
        information = np.zeros((_SKETCH_SIZE, _SKETCH_SIZE))
        count = 0
        for x, error_scale in rows:
            for part in _parts(len(x)):
                gradients = self._sketch.of(x[part], error_scale[part]).astype(np.float64)
                information += gradients.T @ gradients
            count += len(x)
        ridge = _RIDGE * np.trace(information) / count + np.finfo(np.float32).tiny
        self._information = information + ridge * np.eye(_SKETCH_SIZE)

    def choose(self, x: Array, error_scale: Array, count: int) -> Indices:
        """The places of `count` of these candidates, the least sure first. They then count as known."""
        factor = linalg.cholesky(self._information, lower=True)
        whitening = linalg.solve_triangular(factor, np.eye(_SKETCH_SIZE), lower=True).T.astype(np.float32)
        gradients = np.concatenate([self._sketch.of(x[part], error_scale[part]) for part in _parts(len(x))])
        whitened = gradients @ whitening
        variances = (whitened**2).sum(axis=1)

        # A variance can only fall, so a candidate far down the list is seldom reached.
        shortlist = np.argsort(-variances, kind="stable")[: _SHORTLIST_PER_CHOICE * count]
        chosen = shortlist[_least_sure_in_turn(whitened[shortlist], count)]
        added = gradients[chosen].astype(np.float64)
        self._information += added.T @ added
        return chosen


class GradientSketch:
    """A few random sums of a network's gradients, whose inner products are nearly in proportion to the whole ones'.

    A layer's gradient is the outer product of its inputs and of what is propagated back to it.
    So the product of a random projection of each is a random projection of the whole.
    """

    def __init__(self, network: MLP) -> None:
        self._network = network
        self._projections = _random_projections(network)

    def of(self, x: Array, error_scale: Array) -> Array32:
        """The sketch of each row."""
        network = self._network
        layer_inputs, slopes = _forward(network, x)
        backward = (error_scale[:, :, None] * _output_jacobian(network, x)).astype(np.float32)
        sketch = np.zeros((len(x), _SKETCH_SIZE), np.float32)
        for number in reversed(range(len(network.layers))):
            of_inputs, of_backward = self._projections[number]
            with_bias = layer_inputs[number] @ of_inputs[:-1] + of_inputs[-1]
            sketch += with_bias * (backward.reshape(len(x), -1) @ of_backward)
            if number > 0:
                through_kernel = np.tensordot(backward, network.layers[number].kernel.T, axes=1)
                backward = through_kernel * slopes[number - 1][:, None, :]
        return sketch


def _parts(rows: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, rows, _ROWS_AT_ONCE)]


def _random_projections(network: MLP) -> list[tuple[Array32, Array32]]:
    """For each layer: of its inputs and a bias, and of what each output propagates back to it."""
    random = np.random.default_rng(0)
    projections = []
    for layer in network.layers:
        fan_in, fan_out = layer.kernel.shape
        of_inputs = random.standard_normal((fan_in + 1, _SKETCH_SIZE), np.float32)
        of_backward = random.standard_normal((network.outputs * fan_out, _SKETCH_SIZE), np.float32)
        projections.append((of_inputs, of_backward))
    return projections


def _forward(network: MLP, x: Array) -> tuple[list[Array32], list[Array32]]:
    """The inputs of each layer, and the slope of SiLU after each hidden one."""
    layer_inputs = [standardised(x, network.shift, network.scale).astype(np.float32)]
    slopes = []
    for layer in network.layers[:-1]:
        before = layer.apply(layer_inputs[-1])
        sigmoid = special.expit(before)
        after = before * sigmoid
        layer_inputs.append(after)
        slopes.append(sigmoid + after * (1 - sigmoid))
    return layer_inputs, slopes


def _output_jacobian(network: MLP, x: Array) -> Array:
    """The derivatives of the predictions by the last layer's outputs, as (rows or 1, predictions, outputs)."""
    if not network.softmax:
        return np.diag(network.scale[network.inputs :])[None]
    shares = network.predict(x)
    return shares[:, :, None] * (np.eye(network.outputs) - shares[:, None, :])


def _least_sure_in_turn(whitened: Array32, count: int) -> Indices:
    """Take the row of the largest variance, and update all variances by Sherman and Morrison's formula."""
    covariance = np.eye(whitened.shape[1])
    variances = (whitened.astype(np.float64) ** 2).sum(axis=1)
    chosen = np.empty(count, np.intp)
    for turn in range(count):
        row = np.argmax(variances)
        gain = covariance @ whitened[row]
        gain /= np.sqrt(1.0 + gain @ whitened[row])
        covariance -= np.outer(gain, gain)
        variances -= (whitened @ gain.astype(np.float32)) ** 2
        variances[row] = -np.inf
        chosen[turn] = row
    return chosen
