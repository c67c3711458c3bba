"""Peak memory of `tyndall train` from one to ten million rows: `python -m benchmarks.training`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tyndall.hpc.build import build
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.predictor import INPUTS, OUTPUTS, load_surrogate
from tyndall.workflows.jobs import stages
from tyndall.workflows.jobs.databases import database_of
from tyndall.workflows.jobs.file import load_job

SIZES = (1_000_000, 10_000_000)

JOB = """
workflow = "coating"
[database]
samples = {rows}
block_size = 20_000
solver = "adding-doubling"
box = {{ n = [1, 7], g = [-0.4, 0.99], scattering_depth = [0, 1e4], absorption_depth = [0, 5e4] }}
[train]
epochs = 1
[cluster]
kind = "serial"
"""


def fill_database(job_file: Path) -> None:
    """Make the job's database. The shipped surrogate labels it, since only its size matters here."""
    job = load_job(job_file)
    surrogate = load_surrogate()

    def label(rows: range, _: object) -> dict[str, Array]:
        block = job.database.box.draw(rows, 0)
        slabs = np.column_stack([block[name] for name in INPUTS])
        outputs = surrogate.evaluate(slabs)
        for column, name in enumerate(OUTPUTS):
            block[name] = outputs[:, column]
        block["error"] = np.zeros(len(rows))
        return block

    with stages.pool_of(job, for_blocks=True) as pool:
        build(database_of(job), stages.prepare(job), label, pool)


def train(job_file: Path) -> tuple[float, float]:
    """Run `tyndall train` in a process of its own, and give its peak memory in MB and its seconds."""
    command = [sys.executable, "-m", "tyndall", "train", str(job_file)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    assert status == 0, "training failed"
    peak_mb = usage.ru_maxrss / 1024  # Linux counts it in kB.
    return peak_mb, seconds


def main() -> None:
    """Grow one database through each size, and train on it."""
    with tempfile.TemporaryDirectory() as folder:
        job_file = Path(folder, "job.toml")
        for rows in SIZES:
            job_file.write_text(JOB.format(rows=rows))
            fill_database(job_file)
            peak_mb, seconds = train(job_file)
            print(f"{rows:11,} rows: peak {peak_mb:,.0f} MB, {seconds:.0f} s for one epoch and the report")


if __name__ == "__main__":
    main()
