"""Submitting, listing and cancelling the Slurm jobs of an output folder.

They are found by their name, which holds a hash of the folder's path, and by the `ledger`.
"""

from collections.abc import Collection, Iterable
from pathlib import Path

from tyndall.core import digest
from tyndall.core.errors import UserError
from tyndall.hpc.slurm import client, ledger, options, queue
from tyndall.hpc.slurm.checks import check_script as check_script
from tyndall.hpc.slurm.client import SubmitLimitError as SubmitLimitError
from tyndall.hpc.slurm.client import available as available
from tyndall.hpc.slurm.queue import SlurmJob as SlurmJob

ROLES = ("worker", "blocks", "review", "grow", "finalize", "search", "train", "nodes")

_TAIL_BYTES = 8000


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
    words = [*options.command_line(script), f"--job-name={name}", f"--output={log}", f"--error={log}"]
    if after:
        words.append(f"--dependency=afterany:{after}")
    job_id = queue.job_id(client.sbatch(["--parsable", *words], script, logs, without), name)
    ledger.add(logs, job_id, role, name)
    return job_id


def jobs(folder: Path, roles: Iterable[str] = ROLES) -> list[SlurmJob]:
    """This folder's Slurm jobs, wherever it lay when they were submitted."""
    role_of = {job_name(folder, role): role for role in roles}
    noted = {entry.id: entry for entry in ledger.entries(log_folder(folder))}
    found = []
    for row in queue.rows():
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
