"""Photon Monte Carlo through a stack: the public call, and the step from tallies to results."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

from tyndall.core.choices import Device
from tyndall.core.errors import ResultWarning, UserError
from tyndall.kernels.arrays import Array
from tyndall.kernels.backend.checks import whole_number
from tyndall.kernels.backend.devices import check_device, namespace
from tyndall.kernels.backend.dtypes import Int64Array
from tyndall.kernels.transport import walk
from tyndall.kernels.transport.cases import cases_of
from tyndall.kernels.transport.stack import Response, Stack

MAX_PHOTONS = 10**10
MAX_TOTAL_PHOTONS = 10**12
MAX_STEPS = 10**12
MAX_CELLS = 10_000


@dataclass(frozen=True)
class MonteCarloResponse(Response):
    """A `Response` with its standard errors.

    Attributes:
        reflectance_error: the standard error of the reflectance.
        absorptance_error: that of the absorptance.
        transmittance_error: that of the transmittance.
        photons: how many photons were started.
        unfinished: the fraction of the light that was still in flight when the budget ran out,
            almost always 0. It belongs to none of R, A and T, and is added to each error.
        depth_absorptance: the absorptance as (cases, layers, bins), top first. None unless asked
            for.
    """

    reflectance_error: Array
    absorptance_error: Array
    transmittance_error: Array
    photons: Int64Array
    unfinished: Array
    depth_absorptance: Array | None


def monte_carlo(
    stack: Stack,
    photons: int = 30_000,
    seed: int | np.random.SeedSequence = 0,
    *,
    device: Device = "cpu",
    max_steps: int = 200_000,
    leaps: bool = True,
    depth_bins: int = 0,
) -> MonteCarloResponse:
    """Trace photons through each case, on `numba.get_num_threads()` threads or on a GPU.

    This is the weighted random walk of MCML: Wang, Jacques and Zheng (1995), Computer Methods and
    Programs in Biomedicine 47, 131.

    Args:
        stack: the cases.
        photons: photons for each case. The errors fall with its root.
        seed: with a case's position in the stack, it fixes the result, whatever the number of
            threads.
        device: "cpu", or "cuda" for the current GPU, which draws other photons. A stack of CuPy
            arrays gives CuPy arrays.
        max_steps: the budget of collisions and reflections, as a mean per photon. A case that
            spends it starts no more photons and gives a `ResultWarning`. Its errors are those of
            the photons that it did trace.
        leaps: cross the interior of thick, white layers in single moves. Without them, time grows
            with tau.
        depth_bins: tally the absorbed light in this many equal slices of each layer. More than one
            rules out leaps.

    Returns:
        Each case's `reflectance`, `absorptance` and `transmittance` as fractions of the incident
        light, their standard errors, and the other fields of `MonteCarloResponse`.

    Example:
        van de Hulst (1980) gives this slab a transmittance of 0.66096:

        >>> from tyndall.kernels import transport
        >>> slab = transport.Stack(n=1.0, tau=2.0, albedo=0.9, g=0.75)
        >>> result = transport.monte_carlo(slab, photons=100_000, seed=0)
        >>> print(f"{result.transmittance:.2f} +- {result.transmittance_error:.3f}")
        0.66 +- 0.001
    """
    check_device(device, namespace(stack.n))
    photons = whole_number("photons", photons, 2, MAX_PHOTONS)
    max_steps = whole_number("max_steps", max_steps, 1, MAX_STEPS)
    depth_bins = whole_number("depth_bins", depth_bins, 0, MAX_CELLS // stack.layers)
    if photons * stack.cases > MAX_TOTAL_PHOTONS:
        raise UserError(f"One call traces at most {MAX_TOTAL_PHOTONS:.0e} photons. Split the cases, or use a job.")
    if not isinstance(seed, np.random.SeedSequence):
        seed = np.random.SeedSequence(whole_number("seed", seed, 0, 2**64 - 1))
    key = seed.generate_state(1, np.uint64)[0]

    if device == "cuda":
        from tyndall.kernels.transport.photon_threads import trace
    else:
        from tyndall.kernels.transport.photon_lanes import trace
    cases, entering = cases_of(stack, leaps and depth_bins <= 1, depth_bins)
    tallies = trace(cases, key, photons, max_steps)
    _warn_of_spent_budgets(tallies, photons)
    return _response(stack, entering, tallies)


def _warn_of_spent_budgets(tallies: Array, photons: int) -> None:
    spent = (tallies[:, walk.STARTED] < photons) | (tallies[:, walk.UNFINISHED] > 0)
    if spent.any():
        warnings.warn(
            f"{int(spent.sum())} Monte Carlo cases ran out of their budget of steps. Their errors include that; "
            "see .photons and .unfinished. Raise max_steps, or use adding-doubling.",
            ResultWarning,
            stacklevel=3,
        )


def _response(stack: Stack, entering: Array, tallies: Array) -> MonteCarloResponse:
    """Photons are traced from inside the top face, so they stand for the fraction that is `entering`."""
    started = tallies[:, walk.STARTED]
    in_flight = tallies[:, walk.UNFINISHED] / started
    mean = tallies[:, walk.SUMS : walk.SUMS + 3].T / started
    mean_square = tallies[:, walk.SQUARES : walk.SQUARES + 3].T / started
    variance = np.maximum(mean_square - mean**2, 0.0)
    errors = entering * (np.sqrt(variance / (started - 1.0)) + in_flight)
    reflectance_error, absorptance_error, transmittance_error = errors

    # The three fractions of each photon sum to 1, but their float32 tallies round apart.
    fractions = entering * mean * (1.0 - in_flight) / np.maximum(mean.sum(axis=0), 1e-300)
    backscattered, absorptance, transmittance = fractions
    specular = 1.0 - entering
    return MonteCarloResponse(
        reflectance=stack.shaped(backscattered + specular),
        absorptance=stack.shaped(absorptance),
        transmittance=stack.shaped(transmittance),
        reflectance_error=stack.shaped(reflectance_error),
        absorptance_error=stack.shaped(absorptance_error),
        transmittance_error=stack.shaped(transmittance_error),
        photons=stack.shaped(started.astype(np.int64)),
        unfinished=stack.shaped(entering * in_flight),
        depth_absorptance=_depth_profile(stack, tallies[:, walk.TALLIES :], absorptance),
    )


def _depth_profile(stack: Stack, cells: Array, absorptance: Array) -> Array | None:
    bins = cells.shape[1] // stack.layers
    if bins == 0:
        return None
    # The cells leave out roulette, whose mean is 0 and whose noise would make a deep one negative.
    scale = absorptance / np.maximum(cells.sum(axis=1), 1e-300)
    profile = cells * scale[:, None]
    return stack.shaped(profile.reshape(stack.cases, stack.layers, bins))
