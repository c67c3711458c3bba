"""A list, beside the logs, of the Slurm jobs that were submitted for a folder.

A job is named after the folder's path. This list finds it when that is not enough: after the
folder has moved, or when the site has renamed the job.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_FILE = "submitted.jsonl"


class Entry(NamedTuple):
    """A job as it was submitted. `logs` is where the log folder was then."""

    id: str
    role: str
    name: str
    logs: str


def add(logs: Path, job_id: str, role: str, name: str) -> None:
    """Note a job that was just submitted."""
    entry = Entry(job_id, role, name, str(logs.resolve()))
    with (logs / _FILE).open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")


def entries(logs: Path) -> list[Entry]:
    """The jobs of this folder. In a copy, those that the original submitted are not among them."""
    listed = _read(logs)
    places = {Path(place).resolve() for place in {entry.logs for entry in listed}}
    of_originals = set()
    for place in places - {logs.resolve()}:
        of_originals.update(_read(place))
    return [entry for entry in listed if entry not in of_originals]


def _read(logs: Path) -> list[Entry]:
    try:
        lines = (logs / _FILE).read_bytes().splitlines()
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
    listed = []
    for line in lines:
        with suppress(ValueError):  # A full disk can cut a line short.
            listed.append(Entry(*json.loads(line)))
    return listed
