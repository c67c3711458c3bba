"""SOAP: Adam in the eigenbasis of Shampoo's preconditioner (Vyas et al., 2024, arXiv:2409.11321).

On small networks that fit smooth functions it reaches errors several times lower than Adam's.

For a weight matrix with the gradient G, Shampoo's factors are running means of G G' and G' G. Their
eigenvectors are the left and right bases, and Adam's step is taken on left' G right.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

_MAX_SIDE = 512  # A longer side is not rotated: its basis would cost more than it gains.
_REFRESH_STEPS = 20
_BETA_1 = 0.95  # Adam's decay of the momentum.
_BETA_2 = 0.99  # Adam's decay of the variance, and that of the factors too.
_EPSILON = 1e-12
_SMALLEST_TRACE = 1e-30
_BASIS_INERTIA = 1e-9  # This much of the old basis holds it still where there has been no gradient.


class _Sides(NamedTuple):
    """A square matrix for each side of a weight matrix, or None for a side that is not rotated."""

    left: jax.Array | None
    right: jax.Array | None


class _Moments(NamedTuple):
    """What is kept for one array of weights. Only `variance` is in the rotated coordinates."""

    momentum: jax.Array
    variance: jax.Array
    factors: _Sides
    bases: _Sides


class _State(NamedTuple):
    step: jax.Array
    moments: list[_Moments]


def scale_by_soap() -> optax.GradientTransformation:
    """The direction of a step, to be chained with a learning rate."""
    return optax.GradientTransformation(_init, _update)


def _init(params: optax.Params) -> _State:
    moments = [_first_moments(weights) for weights in jax.tree.leaves(params)]
    return _State(step=jnp.zeros((), jnp.int32), moments=moments)


def _update(updates: optax.Updates, state: Any, params: object = None) -> tuple[optax.Updates, Any]:
    gradients, tree = jax.tree.flatten(updates)
    step = state.step + 1
    pairs = zip(state.moments, gradients, strict=True)
    moments = [_accumulate(old, gradient) for old, gradient in pairs]
    directions = [_direction(each, step) for each in moments]
    moments = jax.lax.cond(
        step % _REFRESH_STEPS == 0,
        lambda: [_refresh_bases(each) for each in moments],
        lambda: moments,
    )
    return jax.tree.unflatten(tree, directions), _State(step, moments)


def _first_moments(weights: jax.Array) -> _Moments:
    bases = _Sides(left=None, right=None)  # So a bias gets plain Adam.
    if weights.ndim == 2:
        rows, columns = weights.shape
        bases = _Sides(left=_first_basis(rows), right=_first_basis(columns))
    return _Moments(
        momentum=jnp.zeros_like(weights),
        variance=jnp.zeros_like(weights),
        factors=jax.tree.map(jnp.zeros_like, bases),
        bases=bases,
    )


def _first_basis(size: int) -> jax.Array | None:
    if size > _MAX_SIDE:
        return None
    return jnp.eye(size)


def _rotate(array: jax.Array, bases: _Sides) -> jax.Array:
    if bases.left is not None:
        array = bases.left.T @ array
    if bases.right is not None:
        array = array @ bases.right
    return array


def _rotate_back(array: jax.Array, bases: _Sides) -> jax.Array:
    inverses = jax.tree.map(jnp.transpose, bases)
    return _rotate(array, inverses)


def _running_mean(old: jax.Array, new: jax.Array, decay: float) -> jax.Array:
    return decay * old + (1 - decay) * new


def _accumulate(moments: _Moments, gradient: jax.Array) -> _Moments:
    left, right = moments.factors
    if left is not None:
        left = _running_mean(left, gradient @ gradient.T, _BETA_2)
    if right is not None:
        right = _running_mean(right, gradient.T @ gradient, _BETA_2)
    rotated = _rotate(gradient, moments.bases)
    return _Moments(
        momentum=_running_mean(moments.momentum, gradient, _BETA_1),
        variance=_running_mean(moments.variance, rotated**2, _BETA_2),
        factors=_Sides(left, right),
        bases=moments.bases,
    )


def _direction(moments: _Moments, step: jax.Array) -> jax.Array:
    """Adam's step m / (sqrt(v) + epsilon) with its bias corrections, in the rotated coordinates."""
    momentum = _rotate(moments.momentum, moments.bases) / (1 - _BETA_1**step)
    variance = moments.variance / (1 - _BETA_2**step)
    return _rotate_back(momentum / (jnp.sqrt(variance) + _EPSILON), moments.bases)


def _refresh_bases(moments: _Moments) -> _Moments:
    """Bring each basis nearer to its factor's eigenvectors. The variances follow their vectors."""
    variance = moments.variance
    factors = moments.factors
    left, right = moments.bases
    if left is not None and factors.left is not None:
        left, overlap = _orthogonal_iteration(factors.left, left)
        variance = overlap @ variance
    if right is not None and factors.right is not None:
        right, overlap = _orthogonal_iteration(factors.right, right)
        variance = variance @ overlap.T
    return moments._replace(variance=variance, bases=_Sides(left, right))


def _orthogonal_iteration(factor: jax.Array, basis: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The next basis, and the squared cosines between its vectors (rows) and the old (columns)."""
    image = factor @ basis / (jnp.trace(factor) + _SMALLEST_TRACE) + _BASIS_INERTIA * basis
    eigenvalues = (basis * image).sum(axis=0)  # Rayleigh quotients.
    largest_first = jnp.argsort(-eigenvalues)
    new_basis, _ = jnp.linalg.qr(image[:, largest_first])
    return new_basis, (new_basis.T @ basis) ** 2
