"""Batch scripts. Paths and arguments are quoted, so only the prologue is ever read as code."""

import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tyndall.hpc.settings import Resources, thread_environment
from tyndall.hpc.slurm.commands import job_name

SLOT = "TYNDALL_SLOT"
"""The variable that tells a process which of its job's `processes` it is."""

_PRIVATE_NUMBA_CACHE = [
    "# A numba cache that nodes share has crashed parallel jobs.",
    "NUMBA_CACHE_DIR=$(mktemp -d) && export NUMBA_CACHE_DIR && trap 'rm -rf \"$NUMBA_CACHE_DIR\"' EXIT",
]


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
    """A script that runs a Python module on one node.

    Args:
        folder: the job's output folder. With `role`, it gives the Slurm job its name.
        role: one of `commands.ROLES`.
        resources: what to ask Slurm for.
        module: what follows `python -m`.
        processes: how many copies run at once. They share out the cores and the GPUs.
        array: the number of tasks, for a job array.
        environment: further variables to export.
    """
    cores = resources.cores or 1
    variables = thread_environment(max(cores // processes, 1))
    variables["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if environment:
        variables.update(environment)

    lines = ["#!/bin/bash"]
    for option in _sbatch_options(job_name(folder, role), resources, cores, array):
        lines.append(f"#SBATCH {option}")
    if resources.prologue:
        lines += ["set -e", *resources.prologue, "set +e"]
    for name, value in variables.items():
        lines.append(f"export {name}={shlex.quote(value)}")
    lines += _PRIVATE_NUMBA_CACHE
    lines += _launch(module, processes, one_gpu_each=resources.gpus > 0 and processes > 1)
    return "\n".join(lines) + "\n"


def _sbatch_options(name: str, resources: Resources, cores: int, array: int | None) -> list[str]:
    options = [f"--job-name={name}"]
    if array:
        options.append(f"--array=0-{array - 1}")
    options += ["--nodes=1", "--ntasks=1", f"--cpus-per-task={cores}"]
    if resources.partition:
        options.append(f"--partition={resources.partition}")
    if resources.account:
        options.append(f"--account={resources.account}")
    if resources.qos:
        options.append(f"--qos={resources.qos}")
    if resources.walltime:
        options.append(f"--time={resources.walltime}")
    if resources.memory:
        options.append(f"--mem={_slurm_size(resources.memory)}")
    if resources.gpus:
        options.append(f"--gres=gpu:{resources.gpus}")
    return options + resources.directives


def _slurm_size(memory: str) -> str:
    """A size as Slurm writes it: "16G" for "16 GiB" or "16gb"."""
    return re.sub(r"(?i)\s|i?B$", "", memory).upper()


def _launch(module: Sequence[str], processes: int, one_gpu_each: bool) -> list[str]:
    """Lines that start the processes, wait for all of them, and fail if any did."""
    lines = []
    command = shlex.join([sys.executable, "-P", "-m", *module])
    if one_gpu_each:
        lines.append('IFS=, read -ra gpus <<<"$CUDA_VISIBLE_DEVICES"')
        command = 'CUDA_VISIBLE_DEVICES="${gpus[slot]}" ' + command
    lines += [
        "pids=() status=0",
        f"for ((slot = 0; slot < {processes}; slot++)); do",
        f"    {SLOT}=$slot {command} &",
        "    pids+=($!)",
        "done",
        'for pid in "${pids[@]}"; do wait "$pid" || status=$?; done',
        'exit "$status"',
    ]
    return lines
