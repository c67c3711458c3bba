"""The stages of a job. Each does only what is missing, and the caller holds the output folder's lock."""

import json
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from tyndall.core import digest, ownership
from tyndall.core.atomic import recover, replacing, write_text
from tyndall.core.errors import RunError, UserError
from tyndall.core.progress import Progress
from tyndall.core.version import VERSION
from tyndall.hpc.archive import ArchiveDatabase, recorded_files
from tyndall.hpc.database import Database, Definition, read_definition, stored_preparation, stored_settings
from tyndall.hpc.simulated import SimulatedDatabase
from tyndall.hpc.store import listing, write_dataset
from tyndall.workflows.jobs import identity
from tyndall.workflows.jobs.file import Job
from tyndall.workflows.workflow import Stage

PROVENANCE = "provenance.json"
FURTHER_FILES = "further_files"
_CHECKPOINTS = re.compile(r"finalize|[0-9a-f]{32}")  # A training's folder is named by its key.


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
        identity.check_unchanged(settings, job.database_identity(), chosen, job.output / "database.zarr")
    except UserError as error:
        raise UserError(f"{job.path}: {error}") from None
    if job.outdated:
        return read_definition(job.output)  # Today's physics may store other variables.
    prepared = stored_preparation(job.output)
    return Definition(settings, prepared, job.workflow.layout(job.database, prepared))


def drop_missing(job: Job) -> None:
    """Make the job forget the input files that have vanished. Their parts stay, in case they come back."""
    definition = stored_definition(job)
    if definition is None:
        return
    database = database_of(job)
    if database.vanished:
        present = job.files()
        recorded = [name for name in recorded_files(job.output) if name in present]
        companions = partial(job.workflow.companions, job.database)
        ArchiveDatabase(job.output, present, companions, recorded, job.outdated).unseal(definition)
    record = provenance(job.finalized_folder)
    further = [name for name in record.get(FURTHER_FILES, []) if (job.folder / name).is_file()]
    if further != record.get(FURTHER_FILES, []):
        write_text(job.finalized_folder / PROVENANCE, json.dumps(record | {FURTHER_FILES: further}))


def recover_results(job: Job) -> None:
    """Put in place the results that a killed run had finished, and delete its drafts."""
    for result in (job.finalized_folder, job.model_folder, job.report_file):
        recover(result)


def prepare(job: Job) -> Definition:
    """The stored definition, or a new one from the workflow's `prepare` stage. This writes nothing."""
    if job.workflow.further_files:
        job.workflow.further_files(job)  # A pattern that matches nothing should show before any work.
    if stored := stored_definition(job):
        return stored
    prepared = json.loads(json.dumps(job.workflow.prepare(job))) if job.workflow.prepare else {}
    return Definition(job.database_identity(), prepared, job.workflow.layout(job.database, prepared))


def block_function(job: Job, definition: Definition) -> Callable[..., Any]:
    function = job.workflow.simulate if job.database.samples else job.workflow.read
    assert function is not None
    return partial(function, job.database, definition.prepared)


def provenance(folder: Path) -> dict[str, Any]:
    """What a folder of models or products was made from. Empty if there is none."""
    try:
        return json.loads((folder / PROVENANCE).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}


def _check_intact(job: Job, database: Database) -> None:
    if faults := database.faults():
        raise RunError(f"The database is damaged: {faults[0].description}. Run `tyndall verify --repair {job.path}`.")


def _stage(job: Job, database: Database, definition: Definition, progress: Progress) -> Stage:
    @contextmanager
    def cluster() -> Iterator[Any]:
        from tyndall.hpc.cluster import connect

        with connect(job.cluster, job.output) as workers:
            yield workers and workers.ready()

    return Stage(job, definition.prepared, database.open(), {}, job.checkpoint_folder / "finalize", cluster, progress)


def finalize(job: Job, database: Database, definition: Definition, progress: Progress) -> dict[str, xr.Dataset]:
    """The workflow's derived datasets, made anew if the rows have changed."""
    if job.workflow.finalize is None:
        return {}
    folder = job.finalized_folder
    if not is_finalized(job, database):
        _check_intact(job, database)
        with replacing(folder) as draft:
            draft.mkdir()
            for name, dataset in job.workflow.finalize(_stage(job, database, definition, progress)).items():
                write_dataset(dataset, draft / f"{name}.zarr")
            _seal(draft, {"rows": _sources(job, database), FURTHER_FILES: _further_names(job)})
    ours = ownership.inventory(folder)
    return {path.stem: xr.open_zarr(path) for path in folder.glob("*.zarr") if ours is None or path.name in ours}


def _seal(draft: Path, record: dict[str, Any]) -> None:
    """Say what a new folder of results was made from, and which of its files are ours."""
    (draft / PROVENANCE).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    ownership.take_inventory(draft)


def _further_names(job: Job) -> list[str]:
    """Relative to the job file where they lie under it, so that the job's folder can move."""
    paths = job.workflow.further_files(job) if job.workflow.further_files else []
    return [str(path.relative_to(job.folder) if path.is_relative_to(job.folder) else path) for path in paths]


def _sources(job: Job, database: Database) -> str:
    """Changes with the rows, and with any further files."""
    if job.workflow.further_files is None:
        return database.fingerprint()
    stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in job.workflow.further_files(job)]
    return digest.of_value([database.fingerprint(), stamps])


def is_finalized(job: Job, database: Database) -> bool:
    return job.workflow.finalize is None or provenance(job.finalized_folder).get("rows") == _sources(job, database)


def is_trained(job: Job, database: Database) -> bool:
    return provenance(job.model_folder).get("key") == training_key(job, database)


def training_key(job: Job, database: Database) -> str:
    """Changes with the rows, the labels or the settings, but not with the device."""
    return digest.of_value([_sources(job, database), job.train_identity() | {"device": None}])


def _delete_checkpoints(job: Job) -> None:
    for match in listing(job.checkpoint_folder, _CHECKPOINTS):
        shutil.rmtree(job.checkpoint_folder / match[0], ignore_errors=True)
    with suppress(OSError):  # It is absent, or holds what is not ours.
        job.checkpoint_folder.rmdir()


def train_and_report(job: Job, database: Database, definition: Definition, progress: Progress) -> bool:
    """Bring the model and the report up to date. True if that took training."""
    report, key = job.report_file, training_key(job, database)
    stale = not is_trained(job, database)
    if not stale and report.exists():
        return False
    _check_intact(job, database)
    stage = replace(_stage(job, database, definition, progress), products=finalize(job, database, definition, progress))
    if stale:
        start = time.monotonic()
        with replacing(job.model_folder) as draft:
            draft.mkdir()
            job.workflow.train(replace(stage, checkpoints=job.checkpoint_folder / key), draft)
            record = {
                "tyndall_version": VERSION,
                "workflow": job.name,
                "database": definition.settings["database"],
                "physics_version": definition.settings[identity.PHYSICS_VERSION],
                "rows": stage.rows.sizes["row"],
                "database_finished": database.is_finished(definition),
                "train": job.train_identity(),
                "training_s": round(time.monotonic() - start, 1),
                "key": key,
            }
            _seal(draft, record)
            report.unlink(missing_ok=True)
    _delete_checkpoints(job)

    from tyndall.workflows.report import job_sections, render

    sections = job.workflow.report(stage, job.model_folder) + job_sections(
        provenance(job.model_folder), database.rejected()
    )
    write_text(report, render(f"{job.name}: {job.path.name}", sections))
    return stale
