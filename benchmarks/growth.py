"""Growth in rounds against a Sobol design: the worst error that each reaches, with half the rows for growth.

Run `python -m benchmarks.growth`, or add `coating` or `soot` for one alone. Both designs are whole jobs with the same
learner, and epochs that give the same number of steps. The test points are fresh random draws of the box. All that is
solved stays in runs/growth, so a second run only prints. Delete that folder after a change of the code.
"""

import math
import sys
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tyndall.kernels.arrays import Array
from tyndall.kernels.transport import adding_doubling
from tyndall.surrogates.data.batches import batch_count
from tyndall.surrogates.splits import held_out
from tyndall.workflows import coating, pipeline, soot
from tyndall.workflows.coating.box import stack_of
from tyndall.workflows.coating.predictor import INPUTS
from tyndall.workflows.coating.science.solvers import outputs_of
from tyndall.workflows.growth import VALIDATION_SHARE
from tyndall.workflows.jobs import records
from tyndall.workflows.jobs.file import job_from_table
from tyndall.workflows.jobs.job import Job
from tyndall.workflows.jobs.splits import validation_rows
from tyndall.workflows.soot.job.blocks import solve_row
from tyndall.workflows.soot.job.design import cost_s, particles_at
from tyndall.workflows.soot.science import particle

FOLDER = Path("runs/growth")
TEST_SEED = 2027
TEST_SLABS = 20_000
TEST_PARTICLES = 1000
AGGREGATES_PER_PARTICLE = 8  # Their mean is the truth, since no model can know a single aggregate's scatter.


class Case(NamedTuple):
    """A database on which the designs are compared.

    Attributes:
        tables: what its jobs have in common.
        rows: of the Sobol design that growth is to match.
        steps: of every design's training.
        batch_size: the rows in a step.
        first_rows: of the growth.
        seeds: one pair of jobs each.
        errors: (finished job) -> the largest error of its model at each test point.
        solver_cost: (finished job) -> a number that is proportional to the solver's time.
    """

    tables: dict[str, Any]
    rows: int
    steps: int
    batch_size: int
    first_rows: int
    seeds: range
    errors: Callable[[Job], Array]
    solver_cost: Callable[[Job], float]


class Design(NamedTuple):
    """How a database is drawn, "sobol" or "grown", and how many rows it has in all."""

    name: str
    rows: int


def kept(name: str, solve: Callable[[], Array]) -> Array:
    """What `solve` gives, from the disk if an earlier run has it."""
    path = FOLDER / f"{name}.npy"
    if not path.exists():
        np.save(path, solve())
    return np.load(path)


def coating_errors(job: Job) -> Array:
    """Absolute, of reflectance, absorptance and transmittance, against adding-doubling."""
    box = job.database.box
    slabs = box.slabs_at(np.random.default_rng(TEST_SEED).random((TEST_SLABS, box.dimensions)))
    truth = kept("coating-test", lambda: outputs_of(adding_doubling(stack_of(slabs))).T)
    predicted = coating.load_surrogate(job.model_folder).evaluate(np.column_stack([slabs[name] for name in INPUTS]))
    return abs(predicted - truth).max(axis=1)


def soot_errors(job: Job) -> Array:
    """Relative of Qabs and Qsca, and absolute of g, against the mean of several aggregates."""
    points = np.random.default_rng(TEST_SEED).random((TEST_PARTICLES, len(particle.INPUTS)))
    particles = particles_at(job.database.box, points)
    truth = kept("soot-test", lambda: solve_ensembles(particles, job)).mean(axis=1)
    predicted = soot.load_surrogate(job.model_folder).predict(particles, level=None).mean
    errors = abs(predicted - truth)
    errors[:, :2] /= truth[:, :2]
    return errors.max(axis=1)


def solve_ensembles(particles: particle.Particles, job: Job) -> Array:
    """Qabs, Qsca and g, as (particles, aggregates, 3)."""
    optics = np.empty((TEST_PARTICLES, AGGREGATES_PER_PARTICLE, len(particle.OUTPUTS)))
    for seed, (place, aggregate) in enumerate(np.ndindex(optics.shape[:2])):
        point = {name: values.item(place) for name, values in particles.items()}
        row = solve_row(point, seed, job.database)
        optics[place, aggregate] = [row[name] for name in particle.OUTPUTS]
    return optics


def soot_cost(job: Job) -> float:
    """By the estimate with which the workflow balances its blocks."""
    rows = pipeline.open_database(job)
    return cost_s(job.database.box, {name: rows[name].values for name in particle.INPUTS}).sum()


CASES = {
    "coating": Case(
        tables={
            "workflow": "coating",
            "database": {
                "block_size": 256,
                "solver": "adding-doubling",
                "box": {"n": [1, 7], "g": [-0.4, 0.99], "scattering_depth": [0, 1e4], "absorption_depth": [0, 5e4]},
            },
            "train": {"learning_curve": False},
        },
        rows=8192,
        steps=6720,
        batch_size=256,
        first_rows=512,
        seeds=range(1, 4),
        errors=coating_errors,
        solver_cost=lambda job: job.database.samples,
    ),
    "soot": Case(
        tables={
            "workflow": "soot",
            "database": {"block_size": 32, "box": {"monomers": [2, 60]}},
            "train": {"model": "mlp", "mlp": {}, "learning_curve": False},
        },
        rows=1024,
        steps=1680,
        batch_size=128,
        first_rows=128,
        seeds=range(1, 6),
        errors=soot_errors,
        solver_cost=soot_cost,
    ),
}


def job_of(name: str, design: Design, seed: int, epochs: int) -> Job:
    """The case's job with that design. Sobol designs of one seed share their rows."""
    tables = deepcopy(CASES[name].tables)
    tables["output"] = f"{name}-{design.name}-{seed}"
    tables["cluster"] = {"kind": "serial"}
    tables["database"] |= {"seed": seed, "samples": design.rows}
    if design.name == "grown":
        tables["database"]["grow"] = {"first_rows": CASES[name].first_rows}
    network = tables["train"].get("mlp", tables["train"])
    network |= {"seed": seed, "epochs": epochs, "batch_size": CASES[name].batch_size}
    return job_from_table(tables, FOLDER / "job.toml")


def epochs_of(name: str, design: Design, seed: int) -> int:
    """As many as make the case's steps. Where that is no whole number, the Sobol design gets more."""
    job = job_of(name, design, seed, epochs=1)
    keys = np.arange(design.rows)
    validation = getattr(job.train, "validation", VALIDATION_SHARE)
    trains = ~held_out(keys, job.train.holdout, seed) & ~validation_rows(keys, validation, seed)
    epochs = CASES[name].steps / batch_count(trains.sum(), CASES[name].batch_size)
    if design.name == "grown":
        return math.floor(epochs)
    return math.ceil(epochs)


def scores_of(name: str, design: Design, seed: int) -> Array:
    """Run the job, and give its steps, the solver's cost, and its worst, 99th-percentile and mean error."""
    case = CASES[name]
    job = job_of(name, design, seed, epochs_of(name, design, seed))
    pipeline.run(job)
    errors = case.errors(job)
    steps = records.stored(job.model_folder).fits[0].history.steps
    return np.array([steps, case.solver_cost(job), errors.max(), np.quantile(errors, 0.99), errors.mean()])


def compare(name: str) -> None:
    """Print a line for each design and seed, and the medians over the seeds."""
    rows = CASES[name].rows
    lines = {}
    for design in (Design("sobol", rows), Design("sobol", rows // 2), Design("grown", rows // 2)):
        for seed in CASES[name].seeds:
            run = partial(scores_of, name, design, seed)
            lines[*design, seed] = kept(f"{name}-{design.name}-{seed}-{design.rows}", run)
    table = pd.DataFrame(lines, index=["steps", "solver cost", "worst", "99%", "mean"]).T
    table.index.names = ["design", "rows", "seed"]
    print(f"\n{name}\n{table.to_string(float_format='{:.4g}'.format)}")
    medians = table.groupby(["design", "rows"], sort=False).median()
    print(f"\nMedians\n{medians.to_string(float_format='{:.4g}'.format)}", flush=True)


def main() -> None:
    """The cases that the command line names, or all."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or CASES:
        compare(name)


if __name__ == "__main__":
    main()
