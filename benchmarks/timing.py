"""Timing on a machine whose speed drifts."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import NamedTuple

DATA = Path(os.environ.get("TYNDALL_DATA", Path(__file__).parents[2] / "shared" / "data"))
ONE_CORE = {
    "NUMBA_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


class Race(NamedTuple):
    """Medians over the rounds of a `race`. `speedup` is that of the peer's time over ours."""

    our_seconds: float
    peer_seconds: float
    speedup: float


def seconds(work: Callable[[], object]) -> float:
    """The time that one call takes, by the wall clock."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command_cost(*args: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of a tyndall command, with its start-up."""
    command = [sys.executable, "-m", "tyndall", *map(str, args)]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"This failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def print_from_new_process(row: Callable[..., str], *arguments: object) -> None:
    """MSTM allows one solver in a process, and peak memory is by process too."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        print(pool.submit(row, *arguments).result(), flush=True)


def race(ours: Callable[[], object], peer: Callable[[], object], rounds: int = 15) -> Race:
    """Time two calls, after one run of each to compile it. They take turns, so drift hits both."""
    ours()
    peer()
    our_times = []
    peer_times = []
    speedups = []
    for _ in range(rounds):
        our_times.append(seconds(ours))
        peer_times.append(seconds(peer))
        speedups.append(peer_times[-1] / our_times[-1])
    return Race(median(our_times), median(peer_times), median(speedups))
