"""Peak memory of `tyndall train` from one to ten million rows: `python -m benchmarks.training`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tyndall.hpc.build import build
from tyndall.workflows.coating.predictor import INPUTS, OUTPUTS, load_surrogate
from tyndall.workflows.jobs import stages
from tyndall.workflows.jobs.file import load_job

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


def _fill(path: Path) -> None:
    """The job's database, labelled by the shipped surrogate because only its size matters here."""
    job, surrogate = load_job(path), load_surrogate()

    def label(rows: range, _: object) -> dict[str, np.ndarray]:
        slabs = job.database.box.draw(rows, 0)
        shares = surrogate.evaluate(np.column_stack([slabs[name] for name in INPUTS]))
        return slabs | dict(zip(OUTPUTS, shares.T, strict=True)) | {"error": np.zeros(len(rows))}

    build(stages.database_of(job), stages.prepare(job), label, job.cluster)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.toml")
        for rows in (10**6, 3 * 10**6, 10**7):
            job.write_text(JOB.format(rows=rows))
            _fill(job)
            start = time.perf_counter()
            command = [sys.executable, "-m", "tyndall", "train", str(job)]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0, "training failed"
            print(
                f"{rows:11,} rows: peak {usage.ru_maxrss / 1024:,.0f} MB, "
                f"{time.perf_counter() - start:.0f} s for one epoch and the report"
            )


if __name__ == "__main__":
    main()
