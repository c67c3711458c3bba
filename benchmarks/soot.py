"""The shipped soot model against fresh converged ensembles, and its speed: `python -m benchmarks.soot`.

The points are drawn in physical units, by another design and other seeds than the database's. `accuracy` or `speed`
runs one half alone.
"""

import os
import resource
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from benchmarks.timing import seconds
from benchmarks.tmatrix import ONE_CORE
from tyndall.kernels.soot_materials import COATING_INDEX, SOOT_INDEX
from tyndall.workflows import soot
from tyndall.workflows.soot.box import Box, Particles
from tyndall.workflows.soot.job.blocks import OUTPUTS, SootSettings, solve_row
from tyndall.workflows.soot.job.train import errors

# The range of monomers, the number of points, the aggregates at each, and whether the materials are the default ones.
GROUPS = (((2, 30), 24, 16, False), ((30, 300), 40, 12, False), ((900, 1000), 4, 6, False), ((2, 300), 24, 8, True))


def fresh_points(monomers: tuple[int, int], count: int, seed: int, default_materials: bool = False) -> Particles:
    rng, box = np.random.default_rng(seed), Box()
    drawn = {name: rng.uniform(low, high, 4 * count) for name, (low, high) in box.ranges.items()}
    drawn["monomers"] = rng.integers(*monomers, 4 * count, endpoint=True).astype(float)
    drawn["core_size"] = 2 * np.pi * rng.uniform(10, 25, 4 * count) / rng.uniform(400, 1064, 4 * count)
    if default_materials:
        for part, index in (("soot", SOOT_INDEX), ("shell", COATING_INDEX)):
            drawn[f"{part}_n"][:] = index.real
            drawn[f"{part}_k"][:] = index.imag
        drawn["coating_fraction"][::3] = 0.0
    kept = np.flatnonzero(box.k_rg(drawn) <= box.max_k_rg)[:count]
    return {name: values[kept] for name, values in drawn.items()}


def ensembles() -> list[tuple[Particles, np.ndarray]]:
    """Each group's points, and their results as (points, aggregates, outputs)."""
    found = []
    with mock.patch.dict(os.environ, ONE_CORE), ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for group, (monomers, count, size, default_materials) in enumerate(GROUPS):
            points = fresh_points(monomers, count, 2027 + group, default_materials)
            each = [{name: values[i] for name, values in points.items()} for i in range(count) for _ in range(size)]
            rows = pool.map(partial(solve_row, settings=SootSettings(samples=1)), each, range(10**6 * group, 10**9))
            found.append((points, np.reshape([[row[name] for name in OUTPUTS] for row in rows], (count, size, -1))))
    return found


def accuracy(groups: list[tuple[Particles, np.ndarray]]) -> None:
    print("Monomers   Points   Mean error: Qabs, Qsca, g   The means' own noise          Inside the 90% interval")
    for (monomers, count, size, default_materials), (points, truth) in zip(GROUPS, groups, strict=True):
        found, means = soot.load_surrogate().predict(points), truth.mean(axis=1)
        noise = errors(means + truth.std(axis=1, ddof=1), means).mean(axis=0) * np.sqrt(2 / np.pi / size)
        held = ((found.lower[:, None] <= truth) & (truth <= found.upper[:, None])).mean(axis=(0, 1))
        cells = [
            "{:9.2%}{:9.2%}{:9.4f}".format(*values) for values in (abs(errors(found.mean, means)).mean(axis=0), noise)
        ]
        print(
            f"{monomers[0]:4}-{monomers[1]:<5}{count:7}{cells[0]} {cells[1]}   "
            + "{:8.1%}{:8.1%}{:8.1%}".format(*held),
            "default materials" if default_materials else "",
        )


def speed() -> None:
    print("\n`tyndall soot predict`, from CSV. Memory is the peak so far.")
    rng, size = np.random.default_rng(0), 10**5
    columns = {
        "wavelength": (400, 1064),
        "fractal_dimension": (1.7, 2.9),
        "fraction_of_coating": (0, 90),
        "equi_mobility_dia": (70, 400),
    }
    header, body = (
        pd.DataFrame({name: rng.uniform(*span, size).round(3) for name, span in columns.items()})
        .to_csv(index=False)
        .split("\n", 1)
    )
    with tempfile.TemporaryDirectory() as folder:
        for copies, suffix in ((1, ".nc"), (10, ".nc"), (10, ".csv"), (100, ".nc")):
            with (table := Path(folder, "in.csv")).open("w") as file:
                file.writelines([f"{header}\n", *[body] * copies])
            words = [sys.executable, "-m", "tyndall", "soot", "predict", str(table), "-o", f"{folder}/out{suffix}"]
            took = seconds(partial(subprocess.run, words, check=True, capture_output=True))
            peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
            print(f"{copies * size:12,} rows to {suffix:5}{took:7.1f} s{peak:7.2f} GB", flush=True)


if __name__ == "__main__":
    if "accuracy" not in sys.argv:
        speed()
    if "speed" not in sys.argv:
        accuracy(ensembles())
