"""Timing on a machine whose speed drifts."""

import time
from collections.abc import Callable

import numpy as np


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(ours: Callable[[], object], peer: Callable[[], object], rounds: int = 15) -> tuple[float, float, float]:
    """Median seconds of each, and the median of the peer's over ours. They take turns, so drift hits both."""
    ours(), peer()
    times = np.array([(seconds(ours), seconds(peer)) for _ in range(rounds)])
    return float(np.median(times[:, 0])), float(np.median(times[:, 1])), float(np.median(times[:, 1] / times[:, 0]))
