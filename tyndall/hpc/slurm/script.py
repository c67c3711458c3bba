"""Batch scripts. Paths and arguments are quoted, so only the prologue is ever read as shell code."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tyndall.hpc.settings import Resources, thread_environment
from tyndall.hpc.slurm.commands import job_name

SLOT = "TYNDALL_SLOT"
"""The variable that tells a process which of its job's `processes` it is."""


def batch_script(
    folder: Path,
    role: str,
    resources: Resources,
    module: Sequence[str],
    *,
    processes: int = 1,
    array: int | None = None,
    environment: Mapping[str, str] | None = None,
) -> str:
    """A script that runs `python -m MODULE ...` that many times at once, and shares out the cores and GPUs."""
    cores = resources.cores or 1
    options = {
        "job-name": job_name(folder, role),
        "array": array and f"0-{array - 1}",
        "nodes": 1,
        "ntasks": 1,
        "cpus-per-task": cores,
        "partition": resources.partition,
        "account": resources.account,
        "qos": resources.qos,
        "time": resources.walltime,
        "mem": resources.memory and re.sub(r"(?i)\s|i?B$", "", resources.memory).upper(),
        "gres": resources.gpus and f"gpu:{resources.gpus}",
    }
    variables = thread_environment(max(cores // processes, 1)) | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    own_gpu = 'CUDA_VISIBLE_DEVICES="${gpus[slot]}" ' if resources.gpus and processes > 1 else ""
    command = shlex.join([sys.executable, "-P", "-m", *module])
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH --{name}={value}" for name, value in options.items() if value),
        *(f"#SBATCH {directive}" for directive in resources.directives),
        *(["set -e", *resources.prologue, "set +e"] if resources.prologue else []),
        *(f"export {name}={shlex.quote(value)}" for name, value in {**variables, **(environment or {})}.items()),
        "# A numba cache that nodes share has crashed parallel jobs.",
        "NUMBA_CACHE_DIR=$(mktemp -d) && export NUMBA_CACHE_DIR && trap 'rm -rf \"$NUMBA_CACHE_DIR\"' EXIT",
        *(['IFS=, read -ra gpus <<<"$CUDA_VISIBLE_DEVICES"'] if own_gpu else []),
        "pids=() status=0",
        f"for ((slot = 0; slot < {processes}; slot++)); do",
        f"    {SLOT}=$slot {own_gpu}{command} &",
        "    pids+=($!)",
        "done",
        'for pid in "${pids[@]}"; do wait "$pid" || status=$?; done',
        'exit "$status"',
    ]
    return "\n".join(lines) + "\n"
