"""The step between two rounds: train a network on the rows so far, judge it, and store where the next rows go."""

import logging
import shutil
from pathlib import Path

from tyndall.core.progress import Progress
from tyndall.hpc import build
from tyndall.hpc.database import Database, Definition
from tyndall.hpc.grown import GrownDatabase
from tyndall.hpc.lock import locked
from tyndall.workflows.jobs.databases import check_intact, database_of, stored_definition
from tyndall.workflows.jobs.growing.summary import describe_round
from tyndall.workflows.jobs.job import Job

log = logging.getLogger(__name__)


def round_is_due(database: Database) -> bool:
    """Whether every block so far is stored, and the job asks for a further round."""
    if not isinstance(database, GrownDatabase) or database.stopped_by:
        return False
    return not database.missing()


def progress_of_choice(job: Job, database: Database) -> list[object]:
    """A value that changes whenever `choose_round` gets anywhere."""
    checkpoint_times = sorted(path.stat().st_mtime_ns for path in _checkpoints(job).glob("*.safetensors"))
    return [database.blocks, checkpoint_times]


def choose_round(job: Job, definition: Definition, progress: Progress) -> bool:
    """Choose the next round if one is due, and say whether it was. The caller holds the output folder's lock.

    If the model proves good enough, the round is stored but not begun: it waits for a lower `error`.
    """
    database = database_of(job)
    if not round_is_due(database):
        return False
    assert isinstance(database, GrownDatabase)
    build.assemble(database, definition, progress=progress)
    check_intact(job, database)

    _add_round(job, database, progress)
    shutil.rmtree(_checkpoints(job), ignore_errors=True)
    grown = database_of(job)
    assert isinstance(grown, GrownDatabase)
    grown.begin(definition)
    log.info("%s", describe_round(grown.rounds[len(database.rounds) - 1]))
    return True


def choose_round_alone(job: Job, progress: Progress) -> None:
    """The same as a step of its own, for a shard or a batch job. It takes the lock, and computes no block."""
    if not round_is_due(database_of(job)):
        return
    with locked(job.output):
        definition = stored_definition(job)
        assert definition is not None
        if choose_round(job, definition, progress):
            database_of(job).finish(definition)


def _checkpoints(job: Job) -> Path:
    return job.checkpoint_folder / "round"


def _add_round(job: Job, database: GrownDatabase, progress: Progress) -> None:
    # Only this step needs JAX and SciPy.
    from tyndall.surrogates.training.mlp import fit_mlp
    from tyndall.surrogates.uncertainty import Uncertainty
    from tyndall.workflows.jobs.growing.choice import choose_points, next_rows
    from tyndall.workflows.jobs.growing.examples import Examples

    growth = job.workflow.growth
    assert growth is not None
    examples = Examples(database.open(), job.database, growth)
    x, y = examples.for_training()
    settings = growth.network(job.train)
    network = fit_mlp(x, y, settings, softmax=growth.softmax, checkpoints=_checkpoints(job), progress=progress)

    uncertainty = Uncertainty(network, examples.tried())
    rows = next_rows(database.samples, job.database)
    points, chosen = choose_points(rows, uncertainty, job.database, growth, progress)
    database.add_round(points, chosen, examples.validation_errors(network))
