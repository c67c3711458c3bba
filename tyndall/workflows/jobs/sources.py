"""The finished databases that a job with `from` trains on, as its database and as its results name them."""

import os
from pathlib import Path
from typing import Any

from tyndall.core import digest
from tyndall.core.errors import UserError
from tyndall.hpc.combined import CombinedDatabase
from tyndall.hpc.database import Definition
from tyndall.hpc.source import Source
from tyndall.workflows.jobs import fitting, origin
from tyndall.workflows.jobs.identity import PHYSICS_VERSION
from tyndall.workflows.jobs.job import Job


def combined_database(job: Job) -> CombinedDatabase:
    """The job's sources as they are now. They are refused unless they fit each other and the job."""
    assert job.origin is not None
    with origin.naming(job.path):
        sources = origin.open_sources(job.name, job.workflow, job.sources, job.origin.given)
        if digest.of_value(fitting.inherited_table(job.workflow, sources)) != job.origin.inherited:
            raise UserError("their settings have changed since the job was loaded. Start it again.")
        fitting.check_agrees(job.workflow, sources, job.given_settings())
        fitting.check_can_score(sources, job.train)
    return CombinedDatabase(job.output, sources, job.workflow.source_rules.row_identity, job.origin.hold_products)


def combined_definition(job: Job) -> Definition:
    """What the sources have in common, and under `from`, what each has of its own."""
    database = combined_database(job)
    table = fitting.common_table(job.workflow, database.used)
    differing = _differing_keys(job, database.used)
    for key in differing:
        table.pop(key, None)
    table |= job.given_settings()
    table[origin.KEY] = {_name(job, each): _record(job, each, database, differing) for each in database.sources}

    prepared: dict[str, Any] = {}
    for source in reversed(database.used):
        prepared |= source.prepared
    settings = database.used[0].settings | {"database": table}
    return Definition(settings, prepared, job.workflow.layout(job.database, prepared))


def _name(job: Job, source: Source) -> str:
    """One that lies beside the job's output is named from the job file, so that both can move together."""
    is_beside = Path(os.path.normpath(source.location)).is_relative_to(job.output.parent)
    if is_beside:
        return os.path.relpath(source.location, job.folder)
    return source.location


def _differing_keys(job: Job, sources: list[Source]) -> list[str]:
    first, *others = [fitting.stored_table(job.workflow, source) for source in sources]
    return [key for key in first if any(other.get(key) != first[key] for other in others)]


def _record(job: Job, source: Source, database: CombinedDatabase, differing: list[str]) -> dict[str, Any]:
    record: dict[str, Any] = {"rows": source.rows}
    holder = database.holder_of(source)
    if holder is not source:
        return record | {"repeats": _name(job, holder)}
    stored = fitting.stored_table(job.workflow, source)
    return record | {key: stored.get(key) for key in differing}


def describe_sources(job: Job) -> list[str]:
    """A line for each database in the job's `from`. There are none without that key."""
    if not job.sources:
        return []
    database = combined_database(job)
    return [f"{source.location} ({', '.join(_remarks(job, source, database))})" for source in database.sources]


def _remarks(job: Job, source: Source, database: CombinedDatabase) -> list[str]:
    remarks = [f"{source.rows:,} rows"]
    if source.seed is not None:
        remarks.append(f"seed {source.seed}")
    if source.settings[PHYSICS_VERSION] < job.workflow.physics_version:
        remarks.append("earlier physics")
    if not source.is_finished:
        remarks.append("unfinished")
    holder = database.holder_of(source)
    if holder is not source:
        remarks.append(f"left out as a repeat of {holder.location}")
    return remarks
