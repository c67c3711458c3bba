"""`tyndall estimate` beside the real `tyndall generate`, for the example jobs at ten times their size.

    python -m benchmarks.estimate [WORKFLOW ...]

Core-hours are the CPU time of the command and its workers. Memory is that of the largest process.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import tomli_w

WORKFLOWS = ("coating", "soot", "sp2")
SCALE = 10
TYNDALL = [sys.executable, "-m", "tyndall"]


def larger_example(workflow: str, folder: Path) -> Path:
    """The job file of `tyndall init`, with more samples."""
    subprocess.run([*TYNDALL, "init", workflow], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    job = folder / "job.toml"
    table = tomllib.loads(job.read_text())
    table["database"]["samples"] *= SCALE
    job.write_text(tomli_w.dumps(table))
    return job


def estimated(job: Path) -> dict[str, float]:
    """The figures of `tyndall estimate`."""
    said = subprocess.run([*TYNDALL, "estimate", "--json", str(job)], capture_output=True, check=True).stdout
    figures = json.loads(said)
    return figures | {"largest_bytes": max(figures["worker_bytes"], figures["driver_bytes"])}


def measured(job: Path) -> dict[str, float]:
    """The same figures, of a real run."""
    start = time.monotonic()
    process = subprocess.Popen([*TYNDALL, "generate", str(job)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{job} failed.")
    output = job.parent / tomllib.loads(job.read_text())["output"]
    return {
        "core_hours": (usage.ru_utime + usage.ru_stime) / 3600,
        "wall_s": time.monotonic() - start,
        "largest_bytes": 1024 * usage.ru_maxrss,
        "disk_bytes": sum(path.stat().st_size for path in output.rglob("*") if path.is_file()),
    }


def main(workflows: list[str]) -> None:
    """Print each estimate, the truth, and their ratio."""
    for workflow in workflows:
        with tempfile.TemporaryDirectory() as scratch:
            job = larger_example(workflow, Path(scratch))
            start = time.monotonic()
            guess = estimated(job)
            print(f"{workflow}: the estimate took {time.monotonic() - start:.0f} s")
            for name, truth in measured(job).items():
                print(f"  {name:14}{guess[name]:12.4g}{truth:12.4g}{guess[name] / truth:8.2f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(WORKFLOWS))
