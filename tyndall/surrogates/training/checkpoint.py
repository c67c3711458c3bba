"""The state of a training run, kept so that a killed run goes on where it was."""

import time
from pathlib import Path
from typing import TypeVar

import jax
import numpy as np
import safetensors.numpy

from tyndall.core.atomic import replacing
from tyndall.surrogates.model_file import to_bytes

State = TypeVar("State")

INTERVAL_S = 15.0
_SHARE_OF_TIME = 0.02  # The most of a run that saving may take.


class Checkpoint:
    """One file that holds a tree of arrays, and the number of steps that led to it.

    Args:
        folder: where the file is kept. With None, nothing is saved.
        key: names the run, so that no other run picks the file up.
    """

    def __init__(self, folder: Path | None, key: str) -> None:
        self.path = None
        if folder is not None:
            self.path = folder / f"{key}.safetensors"
        self._due = time.monotonic() + INTERVAL_S

    def restore(self, first_state: State) -> tuple[int, State]:
        """The steps already taken and the state after them, or 0 and `first_state`."""
        if self.path is None or not self.path.exists():
            return 0, first_state
        arrays = safetensors.numpy.load_file(self.path)
        first_leaves, tree = jax.tree.flatten(first_state)
        leaves = [arrays[str(number)] for number in range(len(first_leaves))]
        return int(arrays["step"]), jax.tree.unflatten(tree, leaves)

    def save_if_due(self, step: int, state: object) -> None:
        """Save every `INTERVAL_S`, or less often if the model is so large that saving is slow."""
        started = time.monotonic()
        if self.path is None or started < self._due:
            return
        leaves = jax.tree.leaves(state)
        arrays = {str(number): np.asarray(leaf) for number, leaf in enumerate(leaves)}
        arrays["step"] = np.array(step)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.path) as draft:
            draft.write_bytes(to_bytes(arrays))

        saving_s = time.monotonic() - started
        self._due = started + max(INTERVAL_S, saving_s / _SHARE_OF_TIME)
