"""Slurm's queue, as `squeue` lists it."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from tyndall.core.errors import RunError
from tyndall.hpc.slurm import client

_ENDED_STATES = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
}
# Slurm's reasons for a pending job that waiting will not cure.
_NEVER_STARTS = re.compile(
    r"Partition(TimeLimit|Config|NodeLimit)|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
    r"|BadConstraints|DependencyNeverSatisfied|MaxMemPerLimit|QOSMin\w+"
    r"|(QOS|Assoc)Max\w*Per(Job|Node)(Limit)?"
)
# One line of `sbatch --parsable`, in which the cluster's name may follow, or of a plain sbatch.
_JOB_ID = re.compile(r"^(?:Submitted batch job )?(\d+)(?:;\S+| on cluster \S+)?\s*$", re.MULTILINE)


@dataclass(frozen=True)
class SlurmJob:
    """A line of `squeue`. `reason` says why a job waits or ended, and is otherwise "None"."""

    id: str
    role: str
    state: str
    reason: str

    @property
    def active(self) -> bool:
        """Whether it is running or may still run."""
        return self.state not in _ENDED_STATES

    @property
    def never_starts(self) -> bool:
        """Whether it waits for something that only a change of its settings can bring."""
        return self.state == "PENDING" and _NEVER_STARTS.fullmatch(self.reason) is not None

    @property
    def submitted_id(self) -> str:
        """The id that sbatch gave: for a task of an array, that of the array."""
        return self.id.partition("_")[0]

    def __str__(self) -> str:
        text = f"{self.id} {self.role} {self.state}"
        if self.reason != "None":
            text += f" ({self.reason})"
        return text


class Row(NamedTuple):
    """Any job of this user, ours or not."""

    job_id: str
    state: str
    reason: str
    name: str
    working_folder: str


def rows() -> list[Row]:
    """All of this user's jobs. Slurm forgets those that ended after some minutes."""
    command = [
        "squeue",
        "--noheader",
        "--all",
        "--states=all",
        f"--user={os.getuid()}",
        "--sort=i",
        "--format=%i|%T|%r|%j|%Z",
    ]
    listed = []
    for line in client.run(command).splitlines():
        cells = line.split("|", maxsplit=len(Row._fields) - 1)
        if len(cells) == len(Row._fields):
            listed.append(Row(*cells))
    return listed


def job_id(output: str, name: str) -> str:
    """The id in sbatch's output, to which a site may add lines. In doubt, the queue decides."""
    candidates = _JOB_ID.findall(output)
    if len(candidates) == 1:
        return candidates[0]
    queued = [row.job_id.partition("_")[0] for row in rows() if row.name == name]
    printed = [each for each in queued if each in re.findall(r"\d+", output)]
    if not queued:
        raise RunError(f"sbatch gave no job id, but said: {' '.join(output.split())}")
    return max(printed or queued, key=int)
