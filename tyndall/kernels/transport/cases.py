"""A stack as the float32 tables that photons read, on the CPU or a GPU."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tyndall.kernels.backend.devices import namespace
from tyndall.kernels.transport import walk
from tyndall.kernels.transport.light import enter_as_beam, enter_diffusely
from tyndall.kernels.transport.phase import CHANCES, versine_quantiles
from tyndall.kernels.transport.photon import leap_constants
from tyndall.kernels.transport.stack import Stack


@dataclass(frozen=True)
class Cases:
    """Each array has the cases along its first axis. `walk` says what they hold."""

    tables: NDArray[np.float32]
    metals: NDArray[np.complex64]
    turns: NDArray[np.float32]
    entries: NDArray[np.float32]
    depth_bins: int

    @property
    def arrays(self) -> tuple[NDArray, ...]:
        return self.tables, self.metals, self.turns, self.entries

    @property
    def plain(self) -> bool:
        """Whether a beam meets Henyey-Greenstein layers, with no depth profile."""
        return not (self.turns.shape[1] or self.entries.shape[1] or self.depth_bins)

    @property
    def tallies(self) -> int:
        return walk.TALLIES + self.depth_bins * self.tables.shape[1]


def cases_of(stack: Stack, leaps: bool, depth_bins: int) -> tuple[Cases, NDArray[np.float64]]:
    """The tables, and the share of the light that passes the top face."""
    ratio = stack.n[:, 0] / stack.n_above
    turns = entries = namespace(ratio).empty((stack.cases, 0), np.float32)
    entering, cosine = enter_as_beam(ratio, stack.incidence_deg)
    if stack.diffuse:
        entering, entries = enter_diffusely(ratio)
    if stack.moments is not None and stack.cases:
        turns = versine_quantiles(stack.moments).reshape(stack.cases, -1)

    indices = np.column_stack([stack.n_above, stack.n, stack.n_below.real])
    margin, decay = leap_constants(stack.tau, stack.albedo, stack.g, stack.moments)
    columns = {
        walk.PER_TAU: 1.0 / np.maximum(stack.tau, 1e-30),
        walk.LOSS: 1.0 - stack.albedo,
        walk.G: stack.g,
        walk.RATIO_UP: indices[:, :-2] / stack.n,
        walk.RATIO_DOWN: indices[:, 2:] / stack.n,
        walk.MARGIN: margin if leaps else np.ones_like(margin),
        walk.DECAY: decay,
        walk.ENTRY: cosine[:, None] * np.ones_like(margin),
        walk.FIRST_TURN: len(CHANCES) * (np.cumsum(np.ones_like(margin), axis=1) - 1.0),
    }
    tables = np.stack([columns[i] for i in range(len(columns))], axis=-1).astype(np.float32, order="C")
    metals = ((stack.n_below / stack.n[:, -1]) ** 2).astype(np.complex64)
    return Cases(tables, metals, turns, entries, depth_bins), entering
