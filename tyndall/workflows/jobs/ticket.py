"""What one round of a submitted job is to do.

The Slurm jobs of a round read the job from its ticket, so an edit to the job file does not reach
them, and deleting the ticket ends the chain. Each round has a ticket of its own, so a Slurm job
that is left from an earlier one does nothing.
"""

import json
import shutil
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tyndall.core.atomic import write_text
from tyndall.hpc.slurm import commands
from tyndall.workflows.jobs.job import Job


@dataclass(frozen=True)
class Ticket:
    """One round, in values that JSON can hold.

    Attributes:
        path: the job file.
        job: its settings, as they were at `submit`.
        step: the round's work: "blocks", "grow", "finalize", "search" or "train".
        state: a value that changes whenever that work gets anywhere.
        missing: the blocks to compute, in order.
        sources: for an archive, the `reading.Source` of each of those blocks.
        described_at: the store's time of that name, when the blocks were listed.
        legs: for a search, the `search.board.Leg` of each trial to train. Empty for all of the first rung.
        array: how many tasks share the blocks or the legs.
        suspects: the blocks that were running when a Slurm job ended, in any earlier round.
        idle_rounds: how many rounds in a row, before this one, got nothing done.
        doubled: whether a process that is dealt no block repeats another's, in case that one retires.
    """

    path: str
    job: dict[str, Any]
    step: str = ""
    state: Any = None
    missing: list[int] = field(default_factory=list)
    sources: list[Any] = field(default_factory=list)
    described_at: int | None = None
    legs: list[list[int]] = field(default_factory=list)
    array: int = 1
    suspects: list[int] = field(default_factory=list)
    idle_rounds: int = 0
    doubled: bool = False


def place(job: Job, token: str) -> Path:
    """Where the ticket with that token lies."""
    return commands.log_folder(job.output) / f"ticket-{token}.json"


def diaries(path: Path) -> Path:
    """The folder in which the processes of that ticket's round keep their diaries."""
    return path.with_suffix(".diaries")


def issue(job: Job, ticket: Ticket) -> Path:
    """Store a ticket in the place of any earlier one, and say where."""
    earlier = on_disk(job.output)
    path = place(job, uuid.uuid4().hex[:12])
    write_text(path, json.dumps(vars(ticket)))
    diaries(path).mkdir()
    for stale in earlier:
        stale.unlink(missing_ok=True)
        shutil.rmtree(diaries(stale), ignore_errors=True)
    return path


def read(path: Path) -> Ticket | None:
    """The ticket, or None if it has been withdrawn."""
    try:
        stored = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    stored.pop("last", None)  # A chain of release 039646f may still be running.
    return Ticket(**stored)


def on_disk(output: Path) -> list[Path]:
    """The tickets in a job's output folder: one while a chain runs, and none once it has ended as it should."""
    return list(commands.log_folder(output).glob("ticket-*.json"))


def withdraw(output: Path) -> None:
    """Delete those tickets. Their diaries stay, since running processes still write them."""
    for path in on_disk(output):
        path.unlink(missing_ok=True)


def clear(output: Path) -> None:
    """Delete those tickets and their diaries, once no round is running."""
    withdraw(output)
    for folder in commands.log_folder(output).glob("ticket-*.diaries"):
        shutil.rmtree(folder, ignore_errors=True)
