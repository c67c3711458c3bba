"""Photon Monte Carlo through a stack: the weighted random walk of Wang, Jacques and Zheng (1995)."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tyndall.core.choices import Device
from tyndall.core.errors import ResultWarning, UserError
from tyndall.kernels.backend.checks import whole_number
from tyndall.kernels.backend.devices import check_device, namespace
from tyndall.kernels.transport import walk
from tyndall.kernels.transport.cases import cases_of
from tyndall.kernels.transport.stack import Response, Stack

MAX_PHOTONS = 10**10
MAX_TOTAL_PHOTONS = 10**12
MAX_CELLS = 10_000


@dataclass(frozen=True)
class MonteCarloResponse(Response):
    """Means with their standard errors.

    `photons` is how many were started. `unfinished` is the share of the light that was still in flight when
    the budget ran out, almost always 0. It belongs to none of R, A and T, and is added to each error.

    `depth_absorptance` is (cases, layers, bins), top first, and sums to the absorptance. It is None unless asked for.
    """

    reflectance_error: NDArray[np.float64]
    absorptance_error: NDArray[np.float64]
    transmittance_error: NDArray[np.float64]
    photons: NDArray[np.int64]
    unfinished: NDArray[np.float64]
    depth_absorptance: NDArray[np.float64] | None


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

    Args:
        stack: the cases.
        photons: photons for each case.
        seed: with a case's position in the stack, it fixes the result, whatever the number of threads.
        device: "cuda" uses the current GPU, which draws other photons. A stack of CuPy arrays gives CuPy arrays.
        max_steps: the budget of collisions and reflections, as a mean per photon. A case that spends it starts no
            more photons and gives a `ResultWarning`. Its errors are those of the photons that it did trace.
        leaps: cross the interior of thick, white layers in single moves. Without them, time grows with tau.
        depth_bins: tally the absorbed light in this many equal slices of each layer. More than one rules out leaps.
    """
    check_device(device, namespace(stack.n))
    photons = whole_number("photons", photons, 2, MAX_PHOTONS)
    max_steps = whole_number("max_steps", max_steps, 1, 10**12)
    depth_bins = whole_number("depth_bins", depth_bins, 0, MAX_CELLS // stack.layers)
    if photons * stack.cases > MAX_TOTAL_PHOTONS:
        raise UserError(f"One call traces at most {MAX_TOTAL_PHOTONS:.0e} photons. Split the cases, or use a job.")
    if not isinstance(seed, np.random.SeedSequence):
        seed = np.random.SeedSequence(whole_number("seed", seed, 0, 2**64 - 1))
    key = seed.generate_state(1, np.uint64)[0]

    cases, entering = cases_of(stack, leaps and depth_bins <= 1, depth_bins)
    if device == "cuda":
        from tyndall.kernels.transport.photon_threads import trace
    else:
        from tyndall.kernels.transport.photon_lanes import trace
    return _response(stack, entering, trace(cases, key, photons, max_steps), photons)


def _response(stack: Stack, entering: NDArray, totals: NDArray[np.float64], photons: int) -> MonteCarloResponse:
    started = totals[:, walk.STARTED]
    mean = totals[:, walk.SUMS : walk.SUMS + 3].T / started
    variance = np.maximum(totals[:, walk.SQUARES : walk.SQUARES + 3].T / started - mean**2, 0.0)
    in_flight = totals[:, walk.UNFINISHED] / started
    error = entering * (np.sqrt(variance / (started - 1.0)) + in_flight)
    # The three shares of each photon sum to 1, but their float32 tallies round apart.
    shares = entering * mean * (1.0 - in_flight) / np.maximum(mean.sum(axis=0), 1e-300)
    shares[0] += 1.0 - entering
    if short := int(((started < photons) | (in_flight > 0)).sum()):
        warnings.warn(
            f"{short} Monte Carlo cases ran out of their budget of steps. Their errors include that; "
            "see .photons and .unfinished. Raise max_steps, or use adding-doubling.",
            ResultWarning,
            stacklevel=3,
        )
    columns = (*shares, *error, started.astype(np.int64), entering * in_flight)
    profile = None
    if (cells := totals[:, walk.TALLIES :]).shape[1]:
        # The cells leave out roulette, whose mean is 0 and whose noise would make a deep one negative.
        cells = cells * (shares[1] / np.maximum(cells.sum(axis=1), 1e-300))[:, None]
        profile = stack.shaped(cells.reshape(stack.cases, stack.layers, cells.shape[1] // stack.layers))
    r, a, t, r_error, a_error, t_error, counts, unfinished = (stack.shaped(values) for values in columns)
    return MonteCarloResponse(r, a, t, r_error, a_error, t_error, counts, unfinished, profile)
