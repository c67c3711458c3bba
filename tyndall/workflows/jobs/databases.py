"""A job's database: finding it, matching it to the job, and looking for what is wrong with it."""

import logging
from dataclasses import replace
from functools import partial

from tyndall.core.errors import RunError, UserError
from tyndall.hpc import stored_products
from tyndall.hpc.archive import ArchiveDatabase, recorded_files
from tyndall.hpc.database import Database, Definition, Fault, read_definition, stored_preparation, stored_settings
from tyndall.hpc.grown import GrownDatabase
from tyndall.hpc.place import Place
from tyndall.hpc.simulated import SimulatedDatabase
from tyndall.workflows.jobs import identity, provenance, sources
from tyndall.workflows.jobs.job import Job

log = logging.getLogger(__name__)


def database_of(job: Job) -> Database:
    """The job's database. One from earlier physics is frozen: it keeps to the rows that it has."""
    if job.sources:
        return sources.combined_database(job)
    settings = job.database
    if settings.grow:
        return GrownDatabase(
            job.output,
            budget=settings.samples,
            block_size=settings.block_size,
            seed=settings.seed,
            first_rows=settings.grow.first_rows,
            is_enough=settings.grow.is_met_by,
            frozen=job.outdated,
        )
    if settings.samples:
        return SimulatedDatabase(job.output, settings.samples, settings.block_size, settings.seed, job.outdated)
    recorded = recorded_files(job.output)
    asked_for = None
    if recorded is not None:
        asked_for = job.asks_for(recorded)
    files = job.files(known=asked_for or ())
    companions = partial(job.workflow.companions, settings)
    return ArchiveDatabase(job.output, files, companions, asked_for, job.outdated or job.inputs_fixed)


def with_inputs_fixed(job: Job) -> Job:
    """The job, kept to the files that its database lists and to the versions that were read.

    The stages after a listing work on this, so that an instrument that goes on writing cannot hold them up.
    """
    return replace(job, inputs_fixed=True)


def past_growing_files(job: Job) -> Job:
    """The job with its inputs fixed if its archive is still being written or was purged, and otherwise as it is."""
    if job.inputs_fixed:
        return job
    database = database_of(job)
    if database.vanished:
        return with_inputs_fixed(job)
    if not isinstance(database, ArchiveDatabase) or not database.grown or database.rewritten:
        return job
    log.warning("%s has grown since it was read. `tyndall run %s` reads the rest.", database.grown[0], job.path)
    return with_inputs_fixed(job)


def past_vanished_files(job: Job) -> Job:
    """The job with its inputs fixed if some have vanished, as nothing can then be read anew."""
    if database_of(job).vanished:
        return with_inputs_fixed(job)
    return job


def has_lost_its_names(job: Job) -> bool:
    """Whether the list of an archive's files is damaged."""
    return recorded_files(job.output) is None


def stored_definition(job: Job) -> Definition | None:
    """The definition of the job's database, if that exists. A job that has changed against it is refused."""
    if job.sources:
        return sources.combined_definition(job)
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
    recorded = [name for name in recorded_files(job.output) or () if name in present]
    companions = partial(job.workflow.companions, job.database)
    ArchiveDatabase(job.output, present, companions, recorded, job.outdated).unseal(definition)


def faults(job: Job, database: Database) -> list[Fault]:
    """Damaged bytes, or if there are none, rows that hold a fault of the machine instead of a result."""
    damage = database.faults() + _faults_of_stored_products(job)
    find_spoiled_rows = job.workflow.spoiled_rows
    if damage or find_spoiled_rows is None or not isinstance(database, SimulatedDatabase):
        return damage
    definition = stored_definition(job)
    if definition is None or not database.is_finished(definition):
        return []
    spoiled = find_spoiled_rows(database.open())
    return database.faults_at(spoiled, "rows failed only for a lack of memory or of a GPU")


def _faults_of_stored_products(job: Job) -> list[Fault]:
    record = job.database_path / stored_products.RECORD
    return [Fault(text, record) for text in stored_products.faults(Place(str(job.database_path)))]


def store_products(job: Job, database: Database, definition: Definition) -> None:
    """Copy into the job's own database what was made from further files, which another job may lack."""
    if not job.sources and provenance.has_further_files(job) and database.is_finished(definition):
        stored_products.store(provenance.product_stores(job), job.database_path)


def remedy(job: Job) -> str:
    """What to do about a damaged database."""
    if job.sources:
        return "A database in `from` is only read. Copy it again, or run `tyndall verify --repair` on its own job."
    return f"To compute what is damaged or missing: tyndall verify --repair {job.path}"


def check_intact(job: Job, database: Database) -> None:
    """Refuse to go on with a damaged database."""
    damage = database.faults()
    if damage:
        raise RunError(f"The database is damaged: {damage[0].description}. {remedy(job)}")


def check_sources(job: Job) -> None:
    """Refuse now what would otherwise show only when a job with `from` trains: damage, or rows that would leak."""
    if job.sources:
        database = database_of(job)
        check_intact(job, database)
        database.open()
