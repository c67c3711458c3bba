"""The points of the next round: uniform for its test and validation rows, and otherwise where the network is unsure."""

import math

import numpy as np
from numpy.typing import NDArray

from tyndall.core.progress import Progress
from tyndall.kernels.arrays import Mask
from tyndall.kernels.sobol import sobol
from tyndall.surrogates.uncertainty import Uncertainty
from tyndall.workflows.growth import Growth
from tyndall.workflows.jobs.growing.examples import sides_of
from tyndall.workflows.workflow import DatabaseSettings

_MOST_ROWS_IN_A_ROUND = 2**20  # Its points are in memory.
_ROWS_PER_BATCH = 384
_CANDIDATES_PER_BATCH = 2**13

# The first key of a seed that is spawned here. A block's seed has only one key.
_UNIFORM_SEEDS = 0
_CANDIDATE_SEEDS = 1


def next_rows(rows_so_far: int, settings: DatabaseSettings) -> range:
    """The rows of the next round, in whole blocks. They do not depend on the budget, which may cut them short."""
    assert settings.grow is not None
    wanted = min(round((settings.grow.factor - 1) * rows_so_far), _MOST_ROWS_IN_A_ROUND)
    blocks = math.ceil(wanted / settings.block_size)
    return range(rows_so_far, rows_so_far + blocks * settings.block_size)


def choose_points(
    rows: range,
    uncertainty: Uncertainty,
    settings: DatabaseSettings,
    growth: Growth,
    progress: Progress,
) -> tuple[NDArray[np.float32], Mask]:
    """A point for each of those rows, and which of them were chosen. The most useful come first."""
    dimensions = growth.dimensions(settings)
    points = np.empty((len(rows), dimensions), np.float32)
    chosen = np.empty(len(rows), bool)
    for start in range(0, len(rows), _ROWS_PER_BATCH):
        progress("Choosing", start, len(rows))
        in_batch = slice(start, start + _ROWS_PER_BATCH)
        batch = rows[in_batch]
        steering = sides_of(np.array(batch), settings).steering
        batch_points = _sobol_points(len(batch), dimensions, settings.seed, _UNIFORM_SEEDS, batch.start)
        candidates = _sobol_points(_CANDIDATES_PER_BATCH, dimensions, settings.seed, _CANDIDATE_SEEDS, batch.start)
        inputs = growth.inputs_at(settings, candidates.astype(np.float64))
        least_sure = uncertainty.choose(inputs.features, inputs.error_scale, int(steering.sum()))
        batch_points[steering] = candidates[least_sure]
        points[in_batch] = batch_points
        chosen[in_batch] = steering
    progress("Choosing", len(rows), len(rows))
    return points, chosen


def _sobol_points(count: int, dimensions: int, seed: int, *keys: int) -> NDArray[np.float32]:
    """The start of Sobol's sequence, under a digital shift that these keys have to themselves."""
    shift = np.random.SeedSequence(seed, spawn_key=keys).generate_state(1, np.uint64).item()
    return sobol(range(count), dimensions, shift).astype(np.float32)
