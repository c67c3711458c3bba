"""`sp2 watch`: follow a folder that the instrument is writing to.

Each batch of rows depends only on the files and on the state that is stored with the batch before. So a watch that is
killed and started again writes the same table as one that is left alone.
"""

import hashlib
import re
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from tyndall.core.errors import UserError
from tyndall.hpc.lock import locked
from tyndall.io.text import opened
from tyndall.io.write import check_output
from tyndall.kernels.sp2.leo import Beam
from tyndall.workflows.sp2.commands.process import Run
from tyndall.workflows.sp2.io.dataset import loss_message, set_up_segments
from tyndall.workflows.sp2.io.live_table import LiveTable, record_folder, require_own
from tyndall.workflows.sp2.io.sp2b import first_record

_RECENT_BYTES = 2**23
_FIRST_BYTES = 2**19
_SETTLED_S = 60.0


def watch(
    folder: str | Path,
    output: str | Path,
    *,
    interval_s: float | None = 2.0,
    model: str | Path | None = None,
    **options: Any,
) -> Iterator[pd.DataFrame]:
    """Yield each batch of new rows once it is in the CSV file `output`. Its `attrs` sum up this watch so far.

    The folder is looked at every `interval_s` seconds, or once if that is None. `options` are those of `process`.
    An `output` that exists must be as an earlier watch with the same options left it.
    """
    folder, output, run = Path(folder), Path(output), Run.start(model, options)
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder.")
    if interval_s is not None and not 0.01 <= interval_s <= 86_400:
        raise UserError("The interval must be from 0.01 s to a day.")
    check_output(output, (".csv",))
    require_own(output)
    calibration = run.chain.calibration
    settings = [
        run.chain.settings.model_dump(mode="json", exclude={"calibration", "ini"}),
        calibration and calibration.model_dump(),
        run.models and run.models.index,
    ]
    with locked(record_folder(output)):
        watcher = _Watcher(run, LiveTable(output, settings), retries=interval_s is not None)
        while True:
            for path in sorted(folder.rglob("[!.]*")):
                if re.search(r"\.sp2b$", path.name, re.IGNORECASE):
                    yield from watcher.catch_up(path)
            if interval_s is None:
                return
            time.sleep(interval_s)


@dataclass
class _Watcher:
    """`sizes` are those at which files had nothing more to give. With `retries`, there will be another look."""

    run: Run
    table: LiveTable
    retries: bool
    sizes: dict[Path, int] = field(default_factory=dict)

    def catch_up(self, path: Path) -> Iterator[pd.DataFrame]:
        """Add a file's new records to the table, a batch at a time."""
        while batch := self._attempt(path):
            rows, read = batch
            beams = {key: asdict(beam) for key, beam in self.run.chain.beams.items()}
            self.table.append(rows, self.table.state.read | read, beams)
            rows.attrs = dict(self.run.summary)
            yield rows

    def _attempt(self, path: Path) -> tuple[pd.DataFrame, dict[str, int]] | None:
        """The next batch, if there is one. A failure leaves no trace, so the next look tries again."""
        try:
            status = path.stat()
            if self.sizes.get(path) != status.st_size and path.is_file():
                if batch := self._next_batch(path, status.st_size):
                    return batch
                self.sizes[path] = status.st_size
        except FileNotFoundError:
            pass  # It was moved away since the listing.
        except UserError as error:
            # A file that has just been opened has no whole record yet.
            if status.st_size > 2**16 or time.time() - status.st_mtime > _SETTLED_S:
                self.run.warn_once(f"A file was left out. {error}")
        except (OSError, MemoryError) as error:
            if not self.retries:
                raise
            self.run.warn_once(f"{path} could not be read, and will be tried again: {error!r}")
        return None

    def _next_batch(self, path: Path, size: int) -> tuple[pd.DataFrame, dict[str, int]] | None:
        """The rows of the next segment, and the byte at which they end, by the file's identity."""
        identity = _identity(path)
        done = self.table.state.read.get(identity, 0)
        if done >= size:
            return None
        chain = self.run.chain
        chain.beams = {key: Beam(**beam) for key, beam in self.table.state.beams.items()}
        # A few new records cannot show the beam, so the chain also sees those just before them.
        start = max(min(done, size - _RECENT_BYTES), 0)
        for segment, setup in set_up_segments(path, chain.settings.ini, chain.settings.sample_rate_hz, start):
            new = segment.ends > done
            if new.any():
                rows = self.run.rows(path, segment, setup, new)
                if lost := int(segment.lost[new].sum()):
                    self.run.warn_once(loss_message(path, lost, len(rows)))
                return rows, {identity: int(segment.ends[-1])}
        return None


def _identity(path: Path) -> str:
    """A file is known by its first record, so one that is renamed or copied is not read again."""
    with opened(path) as file:
        _, first = first_record(file.read(_FIRST_BYTES), path)
    return hashlib.sha256(first).hexdigest()[:32]
