"""A job's database: finding it, matching it to the job, and looking for what is wrong with it."""

from functools import partial

from tyndall.core.errors import UserError
from tyndall.hpc.archive import ArchiveDatabase, recorded_files
from tyndall.hpc.database import Database, Definition, Fault, read_definition, stored_preparation, stored_settings
from tyndall.hpc.simulated import SimulatedDatabase
from tyndall.workflows.jobs import identity
from tyndall.workflows.jobs.job import Job


def database_of(job: Job) -> Database:
    """The job's database. One from earlier physics is frozen: it keeps to the rows that it has."""
    settings = job.database
    if settings.samples:
        return SimulatedDatabase(job.output, settings.samples, settings.block_size, settings.seed, job.outdated)
    recorded = job.asks_for(recorded_files(job.output))
    companions = partial(job.workflow.companions, settings)
    return ArchiveDatabase(job.output, job.files(known=recorded), companions, recorded, job.outdated)


def stored_definition(job: Job) -> Definition | None:
    """The definition of the job's database, if that exists. A job that has changed against it is refused."""
    settings = stored_settings(job.output)
    if not settings:
        return None
    chosen = job.database.model_dump(exclude_defaults=True)
    try:
        identity.check_unchanged(settings, job.database_identity(), chosen, job.database_path)
    except UserError as error:
        raise UserError(f"{job.path}: {error}") from None
    if job.outdated:
        return read_definition(job.output)  # Today's physics may store other variables.
    prepared = stored_preparation(job.output)
    return Definition(settings, prepared, job.workflow.layout(job.database, prepared))


def forget_vanished_files(job: Job, definition: Definition) -> None:
    """Take the files that have vanished out of the database. Their parts stay, in case they come back."""
    if not database_of(job).vanished:
        return
    present = job.files()
    recorded = [name for name in recorded_files(job.output) if name in present]
    companions = partial(job.workflow.companions, job.database)
    ArchiveDatabase(job.output, present, companions, recorded, job.outdated).unseal(definition)


def faults(job: Job, database: Database) -> list[Fault]:
    """Damaged bytes, or if there are none, rows that hold a fault of the machine instead of a result."""
    damage = database.faults()
    find_spoiled_rows = job.workflow.spoiled_rows
    if damage or find_spoiled_rows is None or not isinstance(database, SimulatedDatabase):
        return damage
    definition = stored_definition(job)
    if definition is None or not database.is_finished(definition):
        return []
    spoiled = find_spoiled_rows(database.open())
    return database.faults_at(spoiled, "rows failed only for a lack of memory or of a GPU")
