"""One share of a job's blocks, computed with no driver and no port, so that any scheduler can run the shares."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Self

from tyndall.core.errors import RunError, UserError
from tyndall.core.progress import Progress
from tyndall.hpc import build
from tyndall.hpc.archive import ArchiveDatabase, recorded_files
from tyndall.hpc.database import Database, Definition
from tyndall.hpc.lock import locked
from tyndall.hpc.simulated import SimulatedDatabase
from tyndall.workflows.jobs import guards, stages
from tyndall.workflows.jobs.databases import database_of, stored_definition
from tyndall.workflows.jobs.job import Job

_SHARD = re.compile(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*")
_START_LOCK = ".start.lock"
_MOST_BEGINNINGS = 10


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


def forget_vanished_files(job: Job) -> None:
    """`--drop-missing`. That takes the folder alone, so only the first shard does it, and none waits for another."""
    if stored_definition(job) is None:
        return
    with locked(job.output, name=_START_LOCK):
        if guards.vanished_files(job, database_of(job)):
            guards.check_start(job, drop_missing=True)


def compute(job: Job, shard: Shard, progress: Progress) -> int:
    """Compute the shard's missing blocks in this process, and return how many there were."""
    with _beside_other_shards(job, shard) as (database, definition):
        function = stages.block_function(job, definition)
        return build.build_share(database, definition, function, shard.blocks(database), progress)


@contextmanager
def _beside_other_shards(job: Job, shard: Shard) -> Iterator[tuple[Database, Definition]]:
    """The first shard to arrive begins the database. They start one at a time, and then work at once."""
    with ExitStack() as working:
        with locked(job.output, name=_START_LOCK):
            database = _begun_database(job, shard, working)
        yield database, stages.prepare(job)


def _begun_database(job: Job, shard: Shard, working: ExitStack) -> Database:
    """The database, ready for the shard's blocks. `working` then holds the shared lock that keeps it so."""
    # While a shard waits for the folder, a run with other settings may have it.
    for _ in range(_MOST_BEGINNINGS):
        working.enter_context(locked(job.output, shared=True))
        database = database_of(job)
        guards.check_can_generate(job, database)
        if _is_begun(database, shard):
            return database
        working.close()
        _begin(job)
    raise RunError(
        f"{job.path}: the shard cannot start, as the job's files or its database keep changing. "
        "Run it again once they rest, or leave out --shard."
    )


def _is_begun(database: Database, shard: Shard) -> bool:
    """Whether the shard's missing blocks can be stored in it as it is."""
    header = database.store.header()
    if header is None:
        return False
    if not database.missing():
        return True
    if header["state"] == "finished":
        return False
    if database.store.described_at() is None:  # A kill may have come between the header and the arrays' shapes.
        return False
    if isinstance(database, ArchiveDatabase):
        return recorded_files(database.folder) == database.names and not _has_outdated_parts(database, shard)
    assert isinstance(database, SimulatedDatabase)
    return header["rows"] == database.samples


def _has_outdated_parts(database: ArchiveDatabase, shard: Shard) -> bool:
    """Whether a file of the shard has changed since it was read. Its earlier rows must go before the new come."""
    own_files = {database.names[block] for block in shard.blocks(database)}
    return not own_files.isdisjoint([*database.grown, *database.rewritten])


def _begin(job: Job) -> None:
    with locked(job.output):
        definition = stages.prepare(job)
        database = database_of(job)
        build.begin(database, definition)
        database.unseal(definition)
