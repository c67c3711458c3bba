"""Talking to Slurm.

The Slurm jobs of an output folder are found by name, so there is no list of ids to go stale.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tyndall.core import digest
from tyndall.core.errors import RunError, UserError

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
_INHERITED_PREFIXES = ("SLURM_", "CUDA_VISIBLE_DEVICES", "SQUEUE_", "SCANCEL_")
_SITE_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
_ARRAY_LIMIT = re.compile(r"(?:^MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", re.MULTILINE)
_DEFAULT_ARRAY_LIMIT = 1000
_TIMEOUT_S = 300
_TAIL_BYTES = 8000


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

    def __str__(self) -> str:
        text = f"{self.id} {self.role} {self.state}"
        if self.reason != "None":
            text += f" ({self.reason})"
        return text


def available() -> bool:
    """Whether this machine can submit jobs."""
    return shutil.which("sbatch") is not None


def job_name(folder: Path, role: str) -> str:
    """The name of the Slurm jobs that play this role for an output folder."""
    folder_hash = digest.of_value(str(folder.resolve()))
    return f"tyndall-{role}-{folder_hash[:10]}"


def log_folder(folder: Path) -> Path:
    """Where the Slurm jobs of an output folder write their logs."""
    return folder / "slurm"


def clean_environment() -> dict[str, str]:
    """Ours, less what describes the allocation that we may be in: a new job would inherit it."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in _SITE_VARIABLES or not name.startswith(_INHERITED_PREFIXES)
    }


def _run(command: Sequence[str], script: str = "", cwd: Path | None = None) -> str:
    """The output of one of Slurm's commands, which gets `script` as its input."""
    if not available():
        remedy = 'Use a login node, or `tyndall run` with kind = "local".'
        raise UserError(f"Slurm's sbatch is not on the PATH. {remedy}")
    try:
        process = subprocess.run(
            command,
            input=script,
            cwd=cwd,
            env=clean_environment(),
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise RunError(f"{command[0]} did not answer in {_TIMEOUT_S} s.") from None
    if process.returncode != 0:
        complaint = " ".join(process.stderr.split())
        raise RunError(f"{command[0]} failed: {complaint}")
    return process.stdout


def check_script(script: str, table: str) -> None:
    """Ask whether Slurm would take a script, so that a wrong partition shows now, not in a week.

    `table` is the part of the job file that the script came from.
    """
    try:
        _run(["sbatch", "--test-only"], script)
    except RunError as error:
        raise UserError(f"Slurm did not take a job with the settings of {table}. {error}") from None


def sbatch(script: str, folder: Path, role: str, after: str | None = None) -> str:
    """Submit a script, to start once job `after` has ended in any way. Returns its id."""
    logs = log_folder(folder)
    if "\\" in str(logs):
        problem = f"Slurm cannot write logs into {logs}, because of the backslash."
        raise UserError(f"{problem} Choose another `output`.")
    # An #SBATCH line cannot quote every path, and Slurm reads % as a pattern even in the name of
    # the working folder.
    escaped_logs = str(logs).replace("%", "%%")
    command = ["sbatch", "--parsable", f"--output={escaped_logs}/{role}-%j.log"]
    if after:
        command.append(f"--dependency=afterany:{after}")
    last_word = _run(command, script, cwd=logs).split()[-1]
    job_id, _, _ = last_word.partition(";")  # The cluster's name may follow.
    return job_id


def jobs(folder: Path, roles: Iterable[str] = ROLES) -> list[SlurmJob]:
    """This folder's Slurm jobs. Slurm forgets those that ended after some minutes."""
    role_of = {job_name(folder, role): role for role in roles}
    command = [
        "squeue",
        "--noheader",
        "--all",
        "--states=all",
        f"--user={os.getuid()}",
        f"--name={','.join(role_of)}",
        "--sort=i",
        "--format=%i|%j|%T|%r",
    ]
    queue = []
    for line in _run(command).splitlines():
        cells = line.split("|", maxsplit=3)
        if len(cells) == 4:
            job_id, name, state, reason = cells
            queue.append(SlurmJob(job_id, role_of[name], state, reason))
    return queue


def scancel(folder: Path, roles: Iterable[str]) -> None:
    """Cancel this folder's Slurm jobs of those roles, in that order."""
    for role in roles:
        _run(["scancel", f"--user={os.getuid()}", f"--name={job_name(folder, role)}"])


def max_array_size() -> int:
    """The most tasks that the site allows in one array."""
    config = _run(["scontrol", "show", "config"])
    limits = [int(limit) for limit in _ARRAY_LIMIT.findall(config)]
    return max(min(limits, default=_DEFAULT_ARRAY_LIMIT), 1)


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
