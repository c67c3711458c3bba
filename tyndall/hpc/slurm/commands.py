"""Talking to Slurm. A job's Slurm jobs are found by name, so there is no list of ids that could go stale."""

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
_ENDED = {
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
_SITE_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
_TIMEOUT_S = 300


@dataclass(frozen=True)
class SlurmJob:
    id: str
    role: str
    state: str
    reason: str

    @property
    def active(self) -> bool:
        return self.state not in _ENDED

    def __str__(self) -> str:
        return f"{self.id} {self.role} {self.state}" + (f" ({self.reason})" if self.reason != "None" else "")


def available() -> bool:
    return shutil.which("sbatch") is not None


def job_name(folder: Path, role: str) -> str:
    """The name of the Slurm jobs that play this role for an output folder."""
    return f"tyndall-{role}-{digest.of_value(str(folder.resolve()))[:10]}"


def log_folder(folder: Path) -> Path:
    return folder / "slurm"


def clean_environment() -> dict[str, str]:
    """Ours, less what describes the allocation that we may be running in: a new job would inherit it."""
    own = ("SLURM_", "CUDA_VISIBLE_DEVICES", "SQUEUE_", "SCANCEL_")
    return {name: value for name, value in os.environ.items() if name in _SITE_VARIABLES or not name.startswith(own)}


def _run(command: Sequence[str], script: str = "", cwd: Path | None = None) -> str:
    if not available():
        raise UserError('Slurm\'s sbatch is not on the PATH. Use a login node, or `tyndall run` with kind = "local".')
    try:
        done = subprocess.run(
            command, input=script, cwd=cwd, env=clean_environment(), capture_output=True, text=True, timeout=_TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        raise RunError(f"{command[0]} did not answer in {_TIMEOUT_S} s.") from None
    if done.returncode:
        raise RunError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def check_script(script: str, table: str) -> None:
    """Ask whether Slurm would take a script, so that a wrong partition shows now and not in a week."""
    try:
        _run(["sbatch", "--test-only"], script)
    except RunError as error:
        raise UserError(f"Slurm did not take a job with the settings of {table}. {error}") from None


def sbatch(script: str, folder: Path, role: str, after: str | None = None) -> str:
    """Submit a script, to start once job `after` has ended in any way. Returns its id."""
    logs = log_folder(folder)
    if "\\" in str(logs):
        raise UserError(f"Slurm cannot write logs into {logs}, because of the backslash. Choose another `output`.")
    # An #SBATCH line cannot quote every path, and Slurm reads % as a pattern even in the working folder's name.
    options = [f"--output={str(logs).replace('%', '%%')}/{role}-%j.log"]
    options += [f"--dependency=afterany:{after}"] if after else []
    return _run(["sbatch", "--parsable", *options], script, logs).split()[-1].split(";")[0]


def jobs(folder: Path, roles: Iterable[str] = ROLES) -> list[SlurmJob]:
    """This folder's Slurm jobs. Slurm forgets those that ended after some minutes."""
    names = {job_name(folder, role): role for role in roles}
    command = ["squeue", "--noheader", "--all", "--states=all", f"--user={os.getuid()}", f"--name={','.join(names)}"]
    rows = [line.split("|", 3) for line in _run([*command, "--sort=i", "--format=%i|%j|%T|%r"]).splitlines()]
    return [SlurmJob(row[0], names[row[1]], row[2], row[3]) for row in rows if len(row) == 4]


def scancel(folder: Path, roles: Iterable[str]) -> None:
    for role in roles:
        _run(["scancel", f"--user={os.getuid()}", f"--name={job_name(folder, role)}"])


def max_array_size() -> int:
    """The most tasks that the site allows in one array."""
    config = _run(["scontrol", "show", "config"])
    limits = re.findall(r"(?:^MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", config, re.MULTILINE)
    return max(min(map(int, limits), default=1000), 1)


def log_tail(folder: Path, role: str, lines: int = 12) -> str:
    """The end of the latest log of that role with anything in it, as a sentence for a message."""
    logs = [path for path in log_folder(folder).glob(f"{role}-*.log") if path.stat().st_size]
    if not logs:
        return f"No {role} job has written a log."
    latest = max(logs, key=lambda path: path.stat().st_mtime)
    with latest.open("rb") as file:
        file.seek(max(latest.stat().st_size - 8000, 0))
        tail = file.read().decode(errors="replace").splitlines()[-lines:]
    return "\n  ".join([f"{latest} ends:", *tail])
