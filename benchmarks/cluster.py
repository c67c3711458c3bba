"""What Dask and Zarr cost.

    python -m benchmarks.cluster [scaling] [tasks] [blocks]

All three take 35 minutes.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import seconds
from tyndall.hpc.build import build
from tyndall.hpc.database import Definition
from tyndall.hpc.layout import Layout, Variable
from tyndall.hpc.pool import Pool
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.simulated import SimulatedDatabase
from tyndall.kernels.arrays import Array

ROWS = 100
FILLERS = list("abcdefgh")  # They make as many variables as the coating database has.
LAYOUT = Layout({name: Variable("1", name) for name in ["seconds", "ended", *FILLERS]})
DEFINITION = Definition(settings={}, prepared={}, layout=LAYOUT)


@dataclass(frozen=True)
class Run:
    """One whole run from an empty folder.

    Attributes:
        wall_s: all of it, with the cluster's start and stop.
        start_s: until the first block is sent.
        driver_cpu_s: for each block, after the first tenth of them.
        kernel_s: spent on physics, summed over the workers.
        idle_s: between the first worker's last block and the last worker's.
        listing_s: to list the missing blocks afterwards.
        peak_mb: the driver's memory.
        files: in the output folder.
    """

    wall_s: float
    start_s: float
    driver_cpu_s: float
    kernel_s: float
    idle_s: float
    listing_s: float
    peak_mb: float
    files: int


def block(photons: int, rows: range, seed: np.random.SeedSequence) -> dict[str, Array]:
    """Trace `photons` for each row, and record how long that took."""
    kernel_s = 0.0
    if photons:
        from tyndall.kernels.transport import Stack, monte_carlo

        stack = Stack(n=np.full(len(rows), 1.5), tau=10.0, albedo=0.99, g=0.75)
        monte_carlo(stack, 2)  # Loading the kernel counts as overhead.
        kernel_s = seconds(lambda: monte_carlo(stack, photons, seed))
    arrays = dict.fromkeys(FILLERS, np.random.default_rng(seed).random(len(rows)))
    arrays["seconds"] = np.full(len(rows), kernel_s / len(rows))
    arrays["ended"] = np.full(len(rows), time.time())
    return arrays


def _run(blocks: int, photons: int, workers: int) -> Run:
    tenth = blocks // 10
    wall_at: dict[int, float] = {}
    cpu_at: dict[int, float] = {}

    def progress(stage: str, done: int, _: int) -> None:
        if stage == "Blocks" and done in (0, tenth, blocks):
            wall_at[done] = time.perf_counter()
            cpu_at[done] = time.process_time()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        start = time.perf_counter()
        database = SimulatedDatabase(folder, blocks * ROWS, ROWS, seed=0)
        with Pool(ClusterSettings(workers=workers, threads=1), folder) as pool:
            build(database, DEFINITION, partial(block, photons), pool, progress)
        wall_s = time.perf_counter() - start
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

        listing_s = seconds(SimulatedDatabase(folder, blocks * ROWS, ROWS, seed=0).missing)
        rows = database.open()
        last_ends = np.unique(rows["ended"])[-workers:]
        return Run(
            wall_s=wall_s,
            start_s=wall_at[0] - start,
            driver_cpu_s=(cpu_at[blocks] - cpu_at[tenth]) / (blocks - tenth),
            kernel_s=float(rows["seconds"].sum()),
            idle_s=float(np.ptp(last_ends)),
            listing_s=listing_s,
            peak_mb=peak_mb,
            files=sum(path.is_file() for path in folder.rglob("*")),
        )


def _run_in_new_process(blocks: int, photons: int, workers: int) -> Run:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run, blocks, photons, workers).result()


def _photons_for(block_s: float) -> int:
    """The photons in a row that make a block take that long on one core."""
    import numba

    numba.set_num_threads(1)
    trial_photons = 100_000
    trial_s = block(trial_photons, range(ROWS), np.random.SeedSequence(0))["seconds"].sum()
    return int(block_s * trial_photons / trial_s)


def scaling() -> None:
    """Two workers against one, on blocks of real work."""
    count = 30
    photons = _photons_for(block_s=10.0)
    runs = {workers: _run_in_new_process(count, photons, workers) for workers in (1, 2)}
    for workers, run in runs.items():
        busy = run.kernel_s / workers / run.wall_s
        idle = run.idle_s / workers / run.wall_s
        print(
            f"{workers} workers, {count} blocks of {run.kernel_s / count:.1f} s: "
            f"{run.wall_s:.0f} s, of which {1 - busy - idle:.1%} on Dask and Zarr with start-up, "
            f"and {idle:.1%} waiting for the last block"
        )
    print(f"Two workers give {runs[1].wall_s / runs[2].wall_s:.2f}x one")


def tasks() -> None:
    """How many workers one driver can feed."""
    cost_s = _run_in_new_process(blocks=1000, photons=0, workers=2).driver_cpu_s
    print(
        f"Driver and scheduler: {1e3 * cost_s:.1f} ms of CPU a block; "
        f"blocks of 60 s keep up to {60 / cost_s:,.0f} busy",
    )


def blocks() -> None:
    """Time, memory and files against the number of blocks."""
    for count in (10_000, 100_000):
        run = _run_in_new_process(count, photons=0, workers=2)
        print(
            f"{count:7,} empty blocks: first after {run.start_s:.1f} s, all in {run.wall_s:.0f} s, "
            f"driver peak {run.peak_mb:.0f} MB, {run.files:,} files, "
            f"missing blocks listed in {run.listing_s:.2f} s"
        )


PARTS = {"scaling": scaling, "tasks": tasks, "blocks": blocks}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or PARTS:
        PARTS[chosen]()
