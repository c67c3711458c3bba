"""The state of a training run, kept so that a killed run goes on where it was."""

import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from tyndall.core.atomic import replacing
from tyndall.surrogates.model_file import to_bytes

INTERVAL_S = 15.0
_SHARE_OF_TIME = 0.02


class Checkpoint:
    """One file in `folder`, or nothing if that is None. `key` names the run, so no other run picks the file up."""

    def __init__(self, folder: Path | None, key: str) -> None:
        self.path = folder and folder / f"{key}.safetensors"
        self._due = time.monotonic() + INTERVAL_S

    def restore(self, state: Any) -> tuple[int, Any]:
        """The steps already taken and the state after them, or 0 and `state`."""
        if self.path is None or not self.path.exists():
            return 0, state
        arrays = safetensors.numpy.load_file(self.path)
        leaves, tree = jax.tree.flatten(state)
        return int(arrays["step"]), jax.tree.unflatten(tree, [arrays[str(i)] for i in range(len(leaves))])

    def offer(self, step: int, state: Any) -> None:
        """Save, if it is time to. A large model is saved more seldom."""
        if self.path is None or (start := time.monotonic()) < self._due:
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        arrays = {str(i): np.asarray(leaf) for i, leaf in enumerate(jax.tree.leaves(state))}
        with replacing(self.path) as draft:
            draft.write_bytes(to_bytes(arrays | {"step": np.array(step)}))
        self._due = start + max(INTERVAL_S, (time.monotonic() - start) / _SHARE_OF_TIME)
