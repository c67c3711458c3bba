"""What stopping trials early saves and loses: a search for the coating network, beside every trial trained in full.

The slabs are simulated by adding-doubling, and the errors are those of the validation rows.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tyndall.workflows import pipeline
from tyndall.workflows.jobs import records
from tyndall.workflows.jobs.file import job_from_table
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.jobs.search.record import read_searches

DATABASE = {"samples": 8192, "block_size": 4096, "solver": "adding-doubling", "tolerance": 1e-3}
TRAIN = {"epochs": 200, "learning_curve": False}
SEARCH = {
    "hidden": [[16, 16], [32, 32], [32, 32, 32]],
    "learning_rate": {"low": 1e-4, "high": 1e-1},
    "optimizer": ["adam", "soap"],
}


def job_in(folder: str, train: dict[str, Any]) -> Job:
    """All jobs share one output folder, and so one database."""
    table = {"workflow": "coating", "database": DATABASE, "train": TRAIN | train, "cluster": {"kind": "serial"}}
    return job_from_table(table, Path(folder, "job.toml"))


def cpu_seconds_of_training(job: Job) -> float:
    """Train the job's model."""
    start = time.process_time()
    pipeline.train(job)
    return time.process_time() - start


def main() -> None:
    """Print each trial's error when trained in full, with what the search made of it."""
    with TemporaryDirectory() as folder:
        searched = job_in(folder, {"search": SEARCH})
        pipeline.generate(searched)
        search_s = cpu_seconds_of_training(searched)
        (search,) = read_searches(searched.model_folder).halvings

        full_s = 0.0
        errors = {}
        for trial in search.trials:
            job = job_in(folder, trial.settings)
            full_s += cpu_seconds_of_training(job)
            (fit,) = records.stored(job.model_folder).fits
            errors[trial.number] = fit.history.points[-1].validation_error or 0.0

    for trial in sorted(search.trials, key=lambda trial: errors[trial.number]):
        print(f"{errors[trial.number]:.2e}  {trial.outcome:8} at {trial.share:6.1%}  {trial.settings}")
    print(f"The search and its winner: {search_s:.0f} CPU s. All {len(errors)} trials in full: {full_s:.0f} CPU s.")


if __name__ == "__main__":
    main()
