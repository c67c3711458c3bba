"""The state of a training run, kept so that a killed run goes on where it was."""

import time
from pathlib import Path

import safetensors.numpy

from tyndall.core import digest
from tyndall.core.atomic import replacing
from tyndall.surrogates.base import NamedArrays
from tyndall.surrogates.model_file import to_bytes

INTERVAL_S = 15.0
_SHARE_OF_TIME = 0.02  # The most of a run that saving may take.


class Checkpoint:
    """One file of named arrays.

    Args:
        folder: where the file is kept. With None, nothing is saved.
        identity: JSON values that describe the settings, the data and the first weights. Only a
            run with the same identity picks the file up.
    """

    def __init__(self, folder: Path | None, identity: object) -> None:
        self.path = None
        if folder is not None:
            self.path = folder / f"{digest.of_value(identity)}.safetensors"
        self._due = time.monotonic() + INTERVAL_S

    def load(self) -> NamedArrays:
        """The arrays that were last saved, or none."""
        if self.path is None or not self.path.exists():
            return {}
        return safetensors.numpy.load_file(self.path)

    @property
    def is_due(self) -> bool:
        """True every `INTERVAL_S`, or less often if the model is so large that saving is slow."""
        return time.monotonic() >= self._due

    def save(self, arrays: NamedArrays) -> None:
        """Replace the file, whole or not at all."""
        started = time.monotonic()
        if self.path is not None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self.path) as draft:
                draft.write_bytes(to_bytes(arrays))
        saving_s = time.monotonic() - started
        self._due = started + max(INTERVAL_S, saving_s / _SHARE_OF_TIME)
