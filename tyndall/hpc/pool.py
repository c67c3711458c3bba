"""A cluster that starts when work first needs it, and then serves one stage after another."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tyndall.hpc.settings import ClusterSettings

if TYPE_CHECKING:
    from tyndall.hpc.workers import Workers


class Pool:
    """The workers of one command, for as long as its `with` block lasts.

    Args:
        settings: the `[cluster]` table.
        folder: Slurm's logs go under it. No other run may use it meanwhile.
        check: raises on a worker that is unfit, as one without its GPU is. That worker retires.
        reused: more work follows the first, so its size does not limit the number of workers.
    """

    def __init__(
        self,
        settings: ClusterSettings,
        folder: Path,
        check: Callable[[], None] | None = None,
        reused: bool = False,
    ) -> None:
        self.settings = settings
        self.folder = folder
        self.check = check
        self.reused = reused
        self._workers: Workers | None = None
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def workers(self, tasks: int | None = None) -> Workers | None:
        """The workers, or None for a serial run. `tasks` is how many they get, if that is known."""
        if self._workers is None and self.settings.kind != "serial":
            from tyndall.hpc.cluster import connect  # Dask's scheduler is slow to import.

            if self.reused:
                tasks = None
            self._workers = self._open.enter_context(connect(self.settings, self.folder, tasks, self.check))
        return self._workers

    def release(self) -> None:
        """End the workers, so that none idles through long work in this process. More can start later."""
        self._workers = None
        self._open.close()
