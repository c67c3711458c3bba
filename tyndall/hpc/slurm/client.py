"""Running Slurm's commands, in an environment that cannot redirect them."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path

from tyndall.core.errors import RunError, UserError

# These describe the allocation that we may be in, which a new job would inherit, or filter a listing.
_DROPPED_PREFIXES = ("SLURM_", "CUDA_VISIBLE_DEVICES", "SQUEUE_", "SCANCEL_", "SINFO_")
_SITE_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
# These would make sbatch block, make an array of every job, or start one without our environment.
_DROPPED_VARIABLES = ("SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_EXPORT")
_SUBMIT_LIMIT = re.compile(r"(Max|Grp)Submit\w*Limit|maximum (number of )?(submitted )?jobs", re.I)
_TIMEOUT_S = 300


class SubmitLimitError(RunError):
    """The site lets this user have no more jobs in the queue for now."""


def available() -> bool:
    """Whether this machine can submit jobs."""
    return shutil.which("sbatch") is not None


def run(
    command: Sequence[str],
    script: str = "",
    cwd: Path | None = None,
    without: Collection[str] = (),
) -> str:
    """The output of one of Slurm's commands.

    It gets `script` as its input, and none of the environment variables in `without`.
    """
    if shutil.which(command[0]) is None:
        remedy = 'Use a login node, or `tyndall run` with kind = "local".'
        raise UserError(f"Slurm's {command[0]} is not on the PATH. {remedy}")
    try:
        process = subprocess.run(
            command,
            input=script,
            cwd=cwd,
            env=environment(without),
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise RunError(f"{command[0]} did not answer in {_TIMEOUT_S} s.") from None
    except OSError as error:
        raise RunError(f"{command[0]} could not be run: {error}") from None
    if process.returncode != 0:
        complaint = process.stderr.strip() or process.stdout  # A site's wrapper may use either.
        raise RunError(f"{command[0]} failed: {' '.join(complaint.split())}")
    return process.stdout


def sbatch(words: list[str], script: str, cwd: Path | None = None, without: Collection[str] = ()) -> str:
    """The output of sbatch, given those words on its command line."""
    try:
        return run(["sbatch", *words], script, cwd, without)
    except RunError as error:
        if _SUBMIT_LIMIT.search(str(error)):
            raise SubmitLimitError(str(error)) from None
        raise


def environment(without: Collection[str] = ()) -> dict[str, str]:
    """The variables with which to run Slurm's commands."""
    variables = {}
    for name, value in os.environ.items():
        if name in without or name in _DROPPED_VARIABLES:
            continue
        if name in _SITE_VARIABLES or not name.startswith(_DROPPED_PREFIXES):
            variables[name] = value
    if "SBATCH_CLUSTERS" in variables:  # squeue and scancel must look where sbatch sends the jobs.
        variables["SLURM_CLUSTERS"] = variables["SBATCH_CLUSTERS"]
    return variables
