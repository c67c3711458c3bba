"""What a job's results were made from, and so whether they are up to date."""

import json
from pathlib import Path
from typing import Any

from tyndall.core import digest, ownership
from tyndall.core.atomic import write_text
from tyndall.hpc import versions
from tyndall.hpc.database import Database
from tyndall.io.containers import on_disk
from tyndall.workflows.jobs.job import Job

FILE = "provenance.json"
_FURTHER_FILES = "further_files"
_FURTHER_VERSIONS = "further_versions"


def read(folder: Path) -> dict[str, Any]:
    """What a folder of models or products was made from. Empty if there is none."""
    try:
        return json.loads((folder / FILE).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}


def seal(draft: Path, record: dict[str, Any]) -> None:
    """Say what a new folder of results was made from, and which of its files are ours."""
    write_text(draft / FILE, json.dumps(record, indent=2) + "\n")
    ownership.take_inventory(draft)


def of_products(job: Job, database: Database) -> dict[str, Any]:
    """The record for the products of the finalize stage."""
    times_ns = _times_ns(job)
    further = {}
    for path in job.further_files():
        further[_name(job, path)] = {
            "size": on_disk(path).stat().st_size,
            "time_ns": times_ns[path],
            "checksum": versions.checksum_of([on_disk(path)]),
        }
    return {"rows": _data_key(job, database), _FURTHER_FILES: list(further), _FURTHER_VERSIONS: further}


def is_finalized(job: Job, database: Database) -> bool:
    """Whether the products, if the workflow has any, come from the present rows and files."""
    if job.workflow.finalize is None:
        return True
    return read(job.finalized_folder).get("rows") == _data_key(job, database)


def is_trained(job: Job, database: Database) -> bool:
    """Whether the model comes from the present rows, labels and settings."""
    return read(job.model_folder).get("key") == training_key(job, database)


def training_key(job: Job, database: Database) -> str:
    """A digest that changes with the rows, the labels or the settings, but not with the device."""
    settings = job.train_identity() | {"device": None}
    return digest.of_value([_data_key(job, database), settings])


def product_stores(job: Job) -> list[Path]:
    """The Zarr stores that the finalize stage made. A user's own may lie beside them."""
    stores = sorted(job.finalized_folder.glob("*.zarr"))
    ours = ownership.inventory(job.finalized_folder)
    return [path for path in stores if ours is None or path.name in ours]


def has_further_files(job: Job) -> bool:
    """Whether the finalize stage read any."""
    return bool(read(job.finalized_folder).get(_FURTHER_FILES))


def vanished_further_files(job: Job) -> list[str]:
    """The files that the finalize stage read, and that are no longer there."""
    names = read(job.finalized_folder).get(_FURTHER_FILES, [])
    return [name for name in names if not on_disk(job.folder / name).is_file()]


def forget_vanished_further_files(job: Job) -> None:
    """Take those files off the record, so that the job can go on without them."""
    vanished = set(vanished_further_files(job))
    if vanished:
        record = read(job.finalized_folder)
        record[_FURTHER_FILES] = [name for name in record[_FURTHER_FILES] if name not in vanished]
        write_text(job.finalized_folder / FILE, json.dumps(record))


def _data_key(job: Job, database: Database) -> str:
    """A digest that changes with the rows, with any further files, and with what a job sets beside `from`."""
    key = database.fingerprint()
    if job.sources:
        may_set = job.workflow.source_rules.may_set
        key = digest.of_value([key, {name: value for name, value in job.given_settings().items() if name in may_set}])
    if job.workflow.further_files is None:
        return key
    return digest.of_value([key, _further_stamps(job)])


def _further_stamps(job: Job) -> list[tuple[str, int, int]]:
    """The name, size and time of each further file. Once any has vanished, they are those on record."""
    if vanished_further_files(job):
        recorded = read(job.finalized_folder).get(_FURTHER_VERSIONS, {})
        return [(Path(name).name, version["size"], version["time_ns"]) for name, version in recorded.items()]
    return [(path.name, on_disk(path).stat().st_size, time_ns) for path, time_ns in _times_ns(job).items()]


def _name(job: Job, path: Path) -> str:
    """Relative where it can be, so that the job's folder can move."""
    if path.is_relative_to(job.folder):
        return str(path.relative_to(job.folder))
    return str(path)


def _times_ns(job: Job) -> dict[Path, int]:
    """When each further file last changed. A copy with the same bytes keeps the time that is on record."""
    recorded = read(job.finalized_folder).get(_FURTHER_VERSIONS, {})
    times_ns = {}
    for path in job.further_files():
        times_ns[path] = on_disk(path).stat().st_mtime_ns
        earlier = recorded.get(_name(job, path))
        if earlier is None or earlier["time_ns"] == times_ns[path]:
            continue
        if versions.still_hold([on_disk(path)], versions.Content(earlier["size"], earlier["checksum"])):
            times_ns[path] = earlier["time_ns"]
    return times_ns
