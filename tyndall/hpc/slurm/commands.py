"""Submitting, listing and cancelling the Slurm jobs of an output folder.

They are found by their name, which holds a hash of the folder's path, and by the `ledger`.
"""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tyndall.core import digest
from tyndall.core.errors import RunError, UserError
from tyndall.hpc.slurm import client, ledger, options, site
from tyndall.hpc.slurm.client import available as available

ROLES = ("worker", "blocks", "review", "finalize", "train")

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
_SUBMIT_LIMIT = re.compile(r"(Max|Grp)Submit\w*Limit|maximum (number of )?(submitted )?jobs", re.I)
# `sbatch --test-only` says this of a job that fits no node, and of one whose nodes are drained.
_NO_NODE_NOW = re.compile(r"node configuration is not available|not available \(down, drained")
# One line of `sbatch --parsable`, in which the cluster's name may follow, or of a plain sbatch.
_JOB_ID = re.compile(r"^(?:Submitted batch job )?(\d+)(?:;\S+| on cluster \S+)?\s*$", re.MULTILINE)
_REFUSED_OPTIONS = {
    "--array": "Set `workers` instead.",
    "--clusters": "Export SLURM_CLUSTERS instead, so that `status` and `cancel` look there too.",
    "--test-only": "Use `tyndall submit --dry-run` instead.",
    "--wait": "Follow the jobs with `tyndall status` instead.",
    "--wrap": "Put shell lines in `prologue` instead.",
}
_TAIL_BYTES = 8000


class SubmitLimitError(RunError):
    """The site lets this user have no more jobs in the queue for now."""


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


def job_name(folder: Path, role: str) -> str:
    """The name of the Slurm jobs that play this role for an output folder."""
    folder_hash = digest.of_value(str(folder.resolve()))
    return f"tyndall-{role}-{folder_hash[:10]}"


def log_folder(folder: Path) -> Path:
    """Where the Slurm jobs of an output folder write their logs."""
    return folder / "slurm"


def check_log_folder(folder: Path) -> None:
    """Refuse an output folder that Slurm cannot write logs into."""
    logs = log_folder(folder)
    if "\\" in str(logs):
        problem = f"Slurm cannot write logs into {logs}, because of the backslash."
        raise UserError(f"{problem} Choose another `output`.")


def check_directives(directives: Iterable[str]) -> None:
    """Refuse the options that would leave jobs which do not do the work, or cannot be followed."""
    for option in options.parse(directives):
        if option.name in _REFUSED_OPTIONS:
            remedy = _REFUSED_OPTIONS[option.name]
            raise UserError(f"cluster.directives: {option} cannot be used. {remedy}")


def check_script(script: str, table: str) -> None:
    """Ask whether Slurm would ever run a script, so that a wrong key shows now, not in a week.

    Drained nodes and a full queue pass. `table` is the part of the job file that made the script.
    """
    try:
        objection = _objection(script)
    except SubmitLimitError:
        return
    except RunError as error:
        objection = str(error)
    if objection:
        raise UserError(f"Slurm did not take a job with the settings of {table}. {objection}")


def _objection(script: str) -> str | None:
    """Why the job would wait for ever, if it would. A job that sbatch refuses raises."""
    asked = options.of_script(script)
    doubt = _walltime_doubt(asked)
    try:
        _sbatch(["--test-only", *_script_words(script)], script)
    except RunError as error:
        if not _NO_NODE_NOW.search(str(error)):
            raise
        doubt = doubt or "No node of its partition has the `cores`, `memory` and `gpus` that it asks for."
    if doubt is None:
        return None
    trial = _trial(script, options.value_of("--job-name", asked) or "")
    if any(job.never_starts for job in trial):
        return f"{doubt} It would wait for ever."
    return None


def _walltime_doubt(asked: list[options.Option]) -> str | None:
    """Only a doubt, since a QOS can lift a partition's limit."""
    walltime = options.value_of("--time", asked)
    candidates = site.partitions(options.value_of("--partition", asked))
    if walltime is None or not candidates:
        return None
    longest = max(candidates, key=lambda partition: options.seconds(partition.max_time))
    if options.seconds(walltime) <= options.seconds(longest.max_time):
        return None
    limit = f"the time limit of partition {longest.name}, {longest.max_time}"
    return f"Its `walltime` of {walltime} is over {limit} (PartitionTimeLimit)."


def _trial(script: str, name: str) -> list[SlurmJob]:
    """How the queue lists an empty job with the script's options, which is withdrawn at once."""
    inert = ["--begin=now+1day", "--mail-type=NONE", "--output=/dev/null", "--error=/dev/null"]
    job_id = _job_id(_sbatch(["--parsable", *_script_words(script), *inert], "#!/bin/sh\n"), name)
    try:
        listed = [SlurmJob(row.job_id, "trial", row.state, row.reason) for row in _queue()]
    finally:
        client.run(["scancel", job_id])
    return [job for job in listed if job.submitted_id == job_id]


def sbatch(
    script: str,
    folder: Path,
    role: str,
    after: str | None = None,
    without: Collection[str] = (),
) -> str:
    """Submit a script, and return its id.

    Args:
        script: a batch script.
        folder: the output folder that it works for.
        role: one of `ROLES`.
        after: the id of a job, or several joined by ":", that must first end in any way.
        without: SBATCH_* variables that are not to apply.
    """
    check_log_folder(folder)
    logs = log_folder(folder)
    # An #SBATCH line cannot quote every path, and Slurm reads % as a pattern even in the name of
    # the working folder.
    escaped_logs = str(logs).replace("%", "%%")
    log = f"{escaped_logs}/{role}-%j.log"
    name = job_name(folder, role)
    words = [*_script_words(script), f"--job-name={name}", f"--output={log}", f"--error={log}"]
    if after:
        words.append(f"--dependency=afterany:{after}")
    job_id = _job_id(_sbatch(["--parsable", *words], script, logs, without), name)
    ledger.add(logs, job_id, role, name)
    return job_id


def _script_words(script: str) -> list[str]:
    """A script's options for the command line, the only place where they beat SBATCH_* variables."""
    return [word for option in options.of_script(script) for word in option.words]


def _sbatch(words: list[str], script: str, cwd: Path | None = None, without: Collection[str] = ()) -> str:
    try:
        return client.run(["sbatch", *words], script, cwd, without)
    except RunError as error:
        if _SUBMIT_LIMIT.search(str(error)):
            raise SubmitLimitError(str(error)) from None
        raise


def _job_id(output: str, name: str) -> str:
    """The id in sbatch's output, to which a site may add lines. In doubt, the queue decides."""
    candidates = _JOB_ID.findall(output)
    if len(candidates) == 1:
        return candidates[0]
    queued = [row.job_id.partition("_")[0] for row in _queue() if row.name == name]
    printed = [job_id for job_id in queued if job_id in re.findall(r"\d+", output)]
    if not queued:
        raise RunError(f"sbatch gave no job id, but said: {' '.join(output.split())}")
    return max(printed or queued, key=int)


class _Row(NamedTuple):
    job_id: str
    state: str
    reason: str
    name: str
    working_folder: str


def _queue() -> list[_Row]:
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
    rows = []
    for line in client.run(command).splitlines():
        cells = line.split("|", maxsplit=len(_Row._fields) - 1)
        if len(cells) == len(_Row._fields):
            rows.append(_Row(*cells))
    return rows


def jobs(folder: Path, roles: Iterable[str] = ROLES) -> list[SlurmJob]:
    """This folder's Slurm jobs, wherever it lay when they were submitted."""
    role_of = {job_name(folder, role): role for role in roles}
    noted = {entry.id: entry for entry in ledger.entries(log_folder(folder))}
    found = []
    for row in _queue():
        role = role_of.get(row.name)
        entry = noted.get(row.job_id.partition("_")[0])
        # Slurm uses an id again in time, so the id alone proves nothing.
        if entry and (entry.name == row.name or entry.logs == row.working_folder):
            role = entry.role
        if role is not None and role in role_of.values():
            found.append(SlurmJob(row.job_id, role, row.state, row.reason))
    return found


def scancel(folder: Path, roles: Iterable[str]) -> None:
    """Cancel this folder's Slurm jobs of those roles, in that order."""
    roles = list(roles)
    active = [job for job in jobs(folder, roles) if job.active]
    for role in roles:
        ids = {job.submitted_id for job in active if job.role == role}
        if ids:
            client.run(["scancel", *sorted(ids)])


def log_tail(folder: Path, role: str, lines: int = 12) -> str:
    """The end of the latest log of that role with anything in it, as a sentence for a message."""
    logs = [path for path in log_folder(folder).glob(f"{role}-*.log") if path.stat().st_size > 0]
    if not logs:
        return f"No {role} job has written a log."
    latest = max(logs, key=lambda path: path.stat().st_mtime)
    with latest.open("rb") as file:
        file.seek(max(latest.stat().st_size - _TAIL_BYTES, 0))
        tail = file.read().decode(errors="replace")
    return "\n  ".join([f"{latest} ends:", *tail.splitlines()[-lines:]])
