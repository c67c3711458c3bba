"""Photon Monte Carlo through a stack: the weighted random walk of Wang, Jacques and Zheng (1995)."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tyndall.core.errors import ResultWarning, UserError
from tyndall.kernels.checks import whole_number
from tyndall.kernels.devices import Device, check_device, namespace
from tyndall.kernels.transport import walk
from tyndall.kernels.transport.photon import leap_constants
from tyndall.kernels.transport.stack import Response, Stack

MAX_PHOTONS = 10**10
MAX_TOTAL_PHOTONS = 10**12


@dataclass(frozen=True)
class MonteCarloResponse(Response):
    """Means with their standard errors.

    `photons` is how many were started. `unfinished` is the share of the light that was still in flight when
    the budget ran out, almost always 0. It belongs to none of R, A and T, and is added to each error.
    """

    reflectance_error: NDArray[np.float64]
    absorptance_error: NDArray[np.float64]
    transmittance_error: NDArray[np.float64]
    photons: NDArray[np.int64]
    unfinished: NDArray[np.float64]


def monte_carlo(
    stack: Stack,
    photons: int = 30_000,
    seed: int | np.random.SeedSequence = 0,
    *,
    device: Device = "cpu",
    max_steps: int = 200_000,
    leaps: bool = True,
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
    """
    check_device(device, namespace(stack.n))
    photons = whole_number("photons", photons, 2, MAX_PHOTONS)
    max_steps = whole_number("max_steps", max_steps, 1, 10**12)
    if photons * stack.cases > MAX_TOTAL_PHOTONS:
        raise UserError(f"One call traces at most {MAX_TOTAL_PHOTONS:.0e} photons. Split the cases, or use a job.")
    if not isinstance(seed, np.random.SeedSequence):
        seed = np.random.SeedSequence(whole_number("seed", seed, 0, 2**64 - 1))
    key = seed.generate_state(1, np.uint64)[0]

    tables = _layer_tables(stack, leaps)
    metals = ((stack.n_below / stack.n[:, -1]) ** 2).astype(np.complex64)
    if device == "cuda":
        from tyndall.kernels.transport.photon_threads import trace
    else:
        from tyndall.kernels.transport.photon_lanes import trace
    return _response(stack, trace(tables, metals, key, photons, max_steps), photons)


def _layer_tables(stack: Stack, leaps: bool) -> NDArray[np.float32]:
    indices = np.column_stack([stack.n_above, stack.n, stack.n_below.real])
    margin, decay = leap_constants(stack.tau, stack.albedo, stack.g)
    columns = {
        walk.PER_TAU: 1.0 / np.maximum(stack.tau, 1e-30),
        walk.LOSS: 1.0 - stack.albedo,
        walk.G: stack.g,
        walk.RATIO_UP: indices[:, :-2] / stack.n,
        walk.RATIO_DOWN: indices[:, 2:] / stack.n,
        walk.MARGIN: margin if leaps else np.ones_like(margin),
        walk.DECAY: decay,
    }
    return np.stack([columns[i] for i in range(len(columns))], axis=-1).astype(np.float32, order="C")


def _response(stack: Stack, totals: NDArray[np.float64], photons: int) -> MonteCarloResponse:
    started = totals[:, walk.STARTED]
    entering = 1.0 - stack.specular_reflectance
    mean = totals[:, walk.SUMS : walk.SUMS + 3].T / started
    variance = np.maximum(totals[:, walk.SQUARES : walk.SQUARES + 3].T / started - mean**2, 0.0)
    in_flight = totals[:, walk.UNFINISHED] / started
    error = entering * (np.sqrt(variance / (started - 1.0)) + in_flight)
    # The three shares of each photon sum to 1, but their float32 tallies round apart.
    shares = entering * mean * (1.0 - in_flight) / np.maximum(mean.sum(axis=0), 1e-300)
    shares[0] += stack.specular_reflectance
    if short := int(((started < photons) | (in_flight > 0)).sum()):
        warnings.warn(
            f"{short} Monte Carlo cases ran out of their budget of steps. Their errors include that; "
            "see .photons and .unfinished. Raise max_steps, or use adding-doubling.",
            ResultWarning,
            stacklevel=3,
        )
    columns = (*shares, *error, started.astype(np.int64), entering * in_flight)
    return MonteCarloResponse(*(stack.shaped(values) for values in columns))
