"""One share of a job's blocks, computed with no driver and no port, so that any scheduler can run the shares."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Self

from tyndall.core.errors import UserError
from tyndall.core.progress import Progress
from tyndall.hpc import build
from tyndall.hpc.archive import ArchiveDatabase, recorded_files
from tyndall.hpc.database import Database, Definition
from tyndall.hpc.lock import locked
from tyndall.hpc.simulated import SimulatedDatabase
from tyndall.workflows.jobs import guards, stages
from tyndall.workflows.jobs.databases import database_of
from tyndall.workflows.jobs.job import Job

_SHARD = re.compile(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*")
_START_LOCK = ".start.lock"


@dataclass(frozen=True)
class Shard:
    """The `number`th of `count` shares, counted from 1. The blocks are dealt to the shares in turn."""

    number: int
    count: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """From text such as "3/8"."""
        match = _SHARD.fullmatch(text)
        if match is None:
            raise UserError(f'The shard "{text}" must be I/N, such as 3/8 for the third of eight.')
        shard = cls(int(match[1]), int(match[2]))
        if not 1 <= shard.number <= shard.count:
            raise UserError(f"There is no shard {text}. Shards are counted from 1, so I of I/N must be from 1 to N.")
        return shard

    def blocks(self, database: Database) -> range:
        """Its blocks, finished or not. They do not depend on how far the other shards have got."""
        return range(self.number - 1, database.blocks, self.count)


def compute(job: Job, shard: Shard, progress: Progress) -> int:
    """Compute the shard's missing blocks in this process, and return how many there were."""
    with _beside_other_shards(job) as (database, definition):
        function = stages.block_function(job, definition)
        return build.build_share(database, definition, function, shard.blocks(database), progress)


@contextmanager
def _beside_other_shards(job: Job) -> Iterator[tuple[Database, Definition]]:
    """The first shard to arrive begins the database. They start one at a time, and then work at once."""
    with ExitStack() as working:
        with locked(job.output, name=_START_LOCK):
            # While a shard waits for the folder, a run with other settings may have it.
            while True:
                working.enter_context(locked(job.output, shared=True))
                database = database_of(job)
                guards.check_can_generate(job, database)
                if _is_begun(database):
                    break
                working.close()
                _begin(job)
        yield database, stages.prepare(job)


def _is_begun(database: Database) -> bool:
    """Whether its missing blocks can be stored as it is."""
    header = database.store.header()
    if header is None:
        return False
    if not database.missing():
        return True
    if header["state"] == "finished":
        return False
    if isinstance(database, ArchiveDatabase):
        return recorded_files(database.folder) == database.names
    assert isinstance(database, SimulatedDatabase)
    return header["rows"] == database.samples


def _begin(job: Job) -> None:
    with locked(job.output):
        definition = stages.prepare(job)
        database = database_of(job)
        build.begin(database, definition)
        database.unseal(definition)
