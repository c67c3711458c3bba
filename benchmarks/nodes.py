"""The speed-up of training with two one-core processes over one: `python -m benchmarks.nodes`.

The processes meet as those of a job's nodes do, but on this machine's loopback, so no Slurm is needed.
"""

import os
import socket
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np

from tyndall.hpc.settings import thread_environment
from tyndall.kernels.arrays import Array
from tyndall.surrogates.mlp import MLPSettings
from tyndall.surrogates.training.monitor import Monitor

ROWS = 2**17
INPUTS = 8
UNTIMED_SHARE = 0.2  # Of the steps. The first ones wait for the compiler.

NETWORKS = {
    "wide": (MLPSettings(hidden=[1024] * 3, batch_size=4096, optimizer="adam", learning_rate=1e-3), 25),
    "default": (MLPSettings(), 500),
}


class Training(NamedTuple):
    """The pace of one training, and its error on rows that it has not seen."""

    step_ms: float
    error: float


def made_up_rows(count: int, seed: int) -> tuple[Array, Array]:
    """Inputs, and two smooth functions of them."""
    x = np.random.default_rng(seed).uniform(-1, 1, (count, INPUTS))
    return x, np.column_stack([np.sin(x.sum(axis=1)), x[:, 0] * x[:, 1]])


def train_each_network(rank: int, processes: int, coordinator: str) -> dict[str, Training]:
    """The work of one process, which keeps to a core of its own."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[rank]])

    from tyndall.surrogates.training.joining import join_team
    from tyndall.surrogates.training.mlp import fit_mlp
    from tyndall.surrogates.training.team import ALONE

    team = ALONE
    if processes > 1:
        team = join_team(rank, processes, coordinator, "cpu", interface="lo")
    x, y = made_up_rows(ROWS, seed=0)
    unseen_x, unseen_y = made_up_rows(1000, seed=1)
    reports: list[tuple[int, float]] = []

    def note_time(stage: str, step: int, steps: int) -> None:
        if step >= UNTIMED_SHARE * steps:
            reports.append((step, time.perf_counter()))

    trainings = {}
    for name, (settings, steps) in NETWORKS.items():
        reports.clear()
        model = fit_mlp(x, y, settings, progress=note_time, monitor=Monitor(steps=steps), team=team)
        if team.is_leader:
            timed_steps, seconds = np.subtract(reports[-1], reports[0])
            error = abs(model.predict(unseen_x) - unseen_y).mean()
            trainings[name] = Training(1000 * seconds / timed_steps, error)
    return trainings


def train_with(processes: int) -> dict[str, Training]:
    """What the first of that many new processes finds."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        _, port = probe.getsockname()
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        calls = [pool.submit(train_each_network, rank, processes, f"127.0.0.1:{port}") for rank in range(processes)]
        return calls[0].result()


def main() -> None:
    """Print a line for each network."""
    os.environ.update(thread_environment(1))
    by_one = train_with(processes=1)
    by_two = train_with(processes=2)
    for name, (settings, steps) in NETWORKS.items():
        one = by_one[name]
        two = by_two[name]
        print(
            f"{name}: {settings.hidden}, batches of {settings.batch_size}, {settings.optimizer}. "
            f"A step takes {one.step_ms:.1f} ms with one process and {two.step_ms:.1f} ms with two: "
            f"a speed-up of {one.step_ms / two.step_ms:.2f}. "
            f"Errors after {steps} steps: {one.error:.5f} and {two.error:.5f}."
        )


if __name__ == "__main__":
    main()
