"""What Dask and Zarr cost: `python -m benchmarks.cluster [scaling] [tasks] [blocks]`. All three take 35 minutes."""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import seconds
from tyndall.hpc.build import build
from tyndall.hpc.database import Definition
from tyndall.hpc.layout import Layout, Variable
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.simulated import SimulatedDatabase

ROWS = 100
# As many variables as the coating database has.
DEFINITION = Definition({}, {}, Layout({name: Variable("1", name) for name in ("seconds", "ended", *"abcdefgh")}))


def block(photons: int, rows: range, seed: np.random.SeedSequence) -> dict[str, np.ndarray]:
    """Trace `photons` for each row, and record how long that took."""
    took = 0.0
    if photons:
        from tyndall.kernels.transport import Stack, monte_carlo

        stack = Stack(np.full(len(rows), 1.5), 10.0, 0.99, 0.75)
        monte_carlo(stack, 2)  # Loading the kernel counts as overhead.
        took = seconds(lambda: monte_carlo(stack, photons, seed))
    values = np.random.default_rng(seed).random(len(rows))
    return dict.fromkeys(DEFINITION.layout.variables, values) | {
        "seconds": np.full(len(rows), took / len(rows)),
        "ended": np.full(len(rows), time.time()),
    }


def _run(blocks: int, photons: int, workers: int) -> dict[str, float]:
    """One whole run from an empty folder, cluster start and stop included."""
    marks: dict[int, tuple[float, float]] = {}

    def progress(stage: str, done: int, _: int) -> None:
        if stage == "Blocks" and done in (0, blocks // 10, blocks):
            marks[done] = time.perf_counter(), time.process_time()

    with tempfile.TemporaryDirectory() as name:
        start, folder = time.perf_counter(), Path(name)
        database = SimulatedDatabase(folder, blocks * ROWS, ROWS, seed=0)
        build(database, DEFINITION, partial(block, photons), ClusterSettings(workers=workers, threads=1), progress)
        wall, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        return {
            "wall": wall,
            "start": marks[0][0] - start,
            "driver_cpu": (marks[blocks][1] - marks[blocks // 10][1]) / (0.9 * blocks),
            "peak_mb": peak,
            "status": seconds(SimulatedDatabase(folder, blocks * ROWS, ROWS, seed=0).missing),
            "files": sum(path.is_file() for path in folder.rglob("*")),
            "idle": float(np.ptp(np.unique(database.open()["ended"])[-workers:])),
            "kernel": float(database.open()["seconds"].sum()),
        }


def _in_new_process(blocks: int, photons: int, workers: int) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run, blocks, photons, workers).result()


def scaling() -> None:
    import numba

    numba.set_num_threads(1)
    photons = int(10.0 * 100_000 / block(100_000, range(ROWS), np.random.SeedSequence(0))["seconds"].sum())
    runs = {workers: _in_new_process(30, photons, workers) for workers in (1, 2)}
    for workers, run in runs.items():
        busy, idle = (run[part] / workers / run["wall"] for part in ("kernel", "idle"))
        print(
            f"{workers} workers, 30 blocks of {run['kernel'] / 30:.1f} s: "
            f"{run['wall']:.0f} s, of which "
            f"{1 - busy - idle:.1%} on Dask and Zarr with start-up, and {idle:.1%} waiting for the last block"
        )
    print(f"Two workers give {runs[1]['wall'] / runs[2]['wall']:.2f}x one")


def tasks() -> None:
    cost = _in_new_process(1000, 0, 2)["driver_cpu"]
    print(f"Driver and scheduler: {1e3 * cost:.1f} ms of CPU a block; blocks of 60 s keep up to {60 / cost:,.0f} busy")


def blocks() -> None:
    for count in (10_000, 100_000):
        run = _in_new_process(count, 0, 2)
        print(
            f"{count:7,} empty blocks: first after {run['start']:.1f} s, all in {run['wall']:.0f} s, driver peak "
            f"{run['peak_mb']:.0f} MB, {run['files']:,} files, missing blocks listed in {run['status']:.2f} s"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scaling, tasks, blocks)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
