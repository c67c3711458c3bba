"""The shipped soot model against fresh converged ensembles, and its speed.

Run `python -m benchmarks.soot`. With `accuracy` or `speed`, it runs one half alone. The points are
drawn in physical units, by another design and other seeds than the database's.
"""

import itertools
import os
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.timing import seconds
from benchmarks.tmatrix import ONE_CORE
from tyndall.kernels.arrays import Array
from tyndall.kernels.soot_materials import COATING_INDEX, SOOT_INDEX
from tyndall.workflows import soot
from tyndall.workflows.soot.box import Box
from tyndall.workflows.soot.job.blocks import solve_row
from tyndall.workflows.soot.job.settings import SootSettings
from tyndall.workflows.soot.science.particle import OUTPUTS, Particles, size_parameter, subset
from tyndall.workflows.soot.science.scores import errors, mean_absolute_errors


class Group(NamedTuple):
    """A line of the table: a range of monomers, its points, and the aggregates at each point."""

    monomers: tuple[int, int]
    points: int
    aggregates: int
    default_materials: bool = False


GROUPS = (
    Group(monomers=(2, 30), points=24, aggregates=16),
    Group(monomers=(30, 300), points=40, aggregates=12),
    Group(monomers=(900, 1000), points=4, aggregates=6),
    Group(monomers=(2, 300), points=24, aggregates=8, default_materials=True),
)
FIRST_POINT_SEED = 2027
SEEDS_PER_GROUP = 10**6

DISTINCT_ROWS = 10**5
TABLE_RANGES = {
    "wavelength": (400, 1064),
    "fractal_dimension": (1.7, 2.9),
    "fraction_of_coating": (0, 90),
    "equi_mobility_dia": (70, 400),
}


def fresh_points(
    monomers: tuple[int, int],
    count: int,
    seed: int,
    default_materials: bool = False,
) -> Particles:
    """Random particles in the shipped model's range. With default materials, a third are bare."""
    random = np.random.default_rng(seed)
    box = Box()
    tries = 4 * count  # Some are too extended for the box.
    drawn = {name: random.uniform(low, high, tries) for name, (low, high) in box.ranges.items()}
    drawn["monomers"] = random.integers(*monomers, tries, endpoint=True).astype(float)
    core_radius_nm = random.uniform(10, 25, tries)
    wavelength_nm = random.uniform(400, 1064, tries)
    drawn["core_size"] = size_parameter(core_radius_nm, wavelength_nm)
    if default_materials:
        drawn["soot_n"][:] = SOOT_INDEX.real
        drawn["soot_k"][:] = SOOT_INDEX.imag
        drawn["shell_n"][:] = COATING_INDEX.real
        drawn["shell_k"][:] = COATING_INDEX.imag
        drawn["coating_fraction"][::3] = 0.0
    inside = np.flatnonzero(box.k_rg(drawn) <= box.max_k_rg)
    return subset(drawn, inside[:count])


def solve_ensembles(points: Particles, aggregates: int, first_seed: int, pool: Executor) -> Array:
    """Exact optics as (points, aggregates, outputs). The seeds count up from `first_seed`."""
    repeated = []
    for place in range(len(points["monomers"])):
        point = {name: values[place] for name, values in points.items()}
        repeated += [point] * aggregates
    solve = partial(solve_row, settings=SootSettings(samples=1))
    rows = pd.DataFrame(pool.map(solve, repeated, itertools.count(first_seed)))
    return rows[list(OUTPUTS)].to_numpy().reshape(-1, aggregates, len(OUTPUTS))


def accuracy() -> None:
    """Print the model's errors against each group's ensemble means, and its intervals' coverage."""
    print(
        "Monomers   Points   Mean error: Qabs, Qsca, g   The means' own noise          Inside the 90% interval",
    )
    spawn = get_context("spawn")
    with mock.patch.dict(os.environ, ONE_CORE), ProcessPoolExecutor(mp_context=spawn) as pool:
        for number, group in enumerate(GROUPS):
            seed = FIRST_POINT_SEED + number
            points = fresh_points(group.monomers, group.points, seed, group.default_materials)
            truth = solve_ensembles(points, group.aggregates, SEEDS_PER_GROUP * number, pool)
            print(accuracy_line(group, points, truth), flush=True)


def accuracy_line(group: Group, points: Particles, truth: Array) -> str:
    """One group's line of the table."""
    prediction = soot.load_surrogate().predict(points)
    means = truth.mean(axis=1)
    error = mean_absolute_errors(prediction.mean, means)
    scatter = errors(means + truth.std(axis=1, ddof=1), means).mean(axis=0)
    # The mean absolute value of a normal error is sqrt(2 / pi) times its deviation.
    noise = scatter * np.sqrt(2 / np.pi / group.aggregates)
    coverage = prediction.covers(truth.swapaxes(0, 1)).mean(axis=(0, 1))

    fewest, most = group.monomers
    line = f"{fewest:4}-{most:<5}{group.points:7}"
    line += "{:9.2%}{:9.2%}{:9.4f} ".format(*error)
    line += "{:9.2%}{:9.2%}{:9.4f}   ".format(*noise)
    line += "{:8.1%}{:8.1%}{:8.1%}".format(*coverage)
    if group.default_materials:
        line += " default materials"
    return line


def speed() -> None:
    """Print the time and the memory of the whole command, on ever longer tables."""
    print("\n`tyndall soot predict`, from CSV. Memory is the peak so far.")
    random = np.random.default_rng(0)
    columns = {name: random.uniform(*span, DISTINCT_ROWS) for name, span in TABLE_RANGES.items()}
    header, body = pd.DataFrame(columns).round(3).to_csv(index=False).split("\n", 1)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "in.csv")
        for copies, suffix in ((1, ".nc"), (10, ".nc"), (10, ".csv"), (100, ".nc")):
            with table.open("w") as file:
                file.write(f"{header}\n")
                file.writelines(itertools.repeat(body, copies))
            output = f"{folder}/out{suffix}"
            command = [sys.executable, "-m", "tyndall", "soot", "predict", str(table), "-o", output]
            took = seconds(partial(subprocess.run, command, check=True, capture_output=True))
            peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
            rows = copies * DISTINCT_ROWS
            print(f"{rows:12,} rows to {suffix:5}{took:7.1f} s{peak_gb:7.2f} GB", flush=True)


if __name__ == "__main__":
    if "accuracy" not in sys.argv:
        speed()
    if "speed" not in sys.argv:
        accuracy()
