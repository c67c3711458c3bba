"""SOAP: Adam in the eigenbasis of Shampoo's preconditioner (Vyas et al., 2024, arXiv:2409.11321).

On small networks that fit smooth functions it reaches errors several times lower than Adam's.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

_MAX_SIDE = 512  # A longer side of a weight matrix is not rotated: its basis would cost more than it gains.
_REFRESH_STEPS = 20
_MOMENTUM, _MEMORY, _EPSILON = 0.95, 0.99, 1e-12


class _Leaf(NamedTuple):
    """For one weight array. `factors` and `bases` have an entry for each axis, which is None if it is not rotated."""

    momentum: jax.Array
    variance: jax.Array
    factors: tuple[Any, ...]
    bases: tuple[Any, ...]


def _rotate(array: jax.Array, bases: tuple[Any, ...], back: bool = False) -> jax.Array:
    for axis, basis in enumerate(bases):
        if basis is not None:
            basis = basis.T if back else basis
            array = basis.T @ array if axis == 0 else array @ basis
    return array


def _start(weights: jax.Array) -> _Leaf:
    bases = tuple(jnp.eye(side) if weights.ndim == 2 and side <= _MAX_SIDE else None for side in weights.shape)
    return _Leaf(jnp.zeros_like(weights), jnp.zeros_like(weights), jax.tree.map(jnp.zeros_like, bases), bases)


def _accumulate(leaf: _Leaf, gradient: jax.Array) -> _Leaf:
    factors = tuple(
        old
        if old is None
        else _MEMORY * old + (1 - _MEMORY) * (gradient.T @ gradient if axis else gradient @ gradient.T)
        for axis, old in enumerate(leaf.factors)
    )
    variance = _MEMORY * leaf.variance + (1 - _MEMORY) * _rotate(gradient, leaf.bases) ** 2
    return _Leaf(_MOMENTUM * leaf.momentum + (1 - _MOMENTUM) * gradient, variance, factors, leaf.bases)


def _refresh(leaf: _Leaf) -> _Leaf:
    """One step of orthogonal iteration on each factor. The variances follow their basis vectors."""
    variance, bases = leaf.variance, list(leaf.bases)
    for axis, (factor, basis) in enumerate(zip(leaf.factors, leaf.bases, strict=True)):
        if basis is not None:
            # The small multiple of the old basis keeps it in place wherever no gradient has been seen.
            image = factor @ basis / (jnp.trace(factor) + 1e-30) + 1e-9 * basis
            bases[axis] = jnp.linalg.qr(image[:, jnp.argsort(-(basis * image).sum(axis=0))])[0]
            overlap = (bases[axis].T @ basis) ** 2
            variance = variance @ overlap.T if axis else overlap @ variance
    return leaf._replace(variance=variance, bases=tuple(bases))


def scale_by_soap() -> optax.GradientTransformation:
    """The update direction, to be chained with a learning rate."""

    def init(parameters: Any) -> Any:
        return jnp.zeros((), jnp.int32), [_start(weights) for weights in jax.tree.leaves(parameters)]

    def update(gradients: Any, state: Any, _: Any = None) -> Any:
        flat, tree = jax.tree.flatten(gradients)
        step = state[0] + 1
        leaves = [_accumulate(leaf, gradient) for leaf, gradient in zip(state[1], flat, strict=True)]
        directions = []
        for leaf in leaves:
            spread = jnp.sqrt(leaf.variance / (1 - _MEMORY**step)) + _EPSILON
            momentum = _rotate(leaf.momentum, leaf.bases) / (1 - _MOMENTUM**step)
            directions.append(_rotate(momentum / spread, leaf.bases, back=True))
        due = step % _REFRESH_STEPS == 0
        leaves = jax.lax.cond(due, lambda old: [_refresh(leaf) for leaf in old], lambda old: old, leaves)
        return jax.tree.unflatten(tree, directions), (step, leaves)

    return optax.GradientTransformation(init, update)
