"""Remakes the table of projected areas in tyndall/workflows/soot/science/mobility.py.

Run `python -m benchmarks.soot_mobility`.
"""

import warnings

import numpy as np

from tyndall.core.errors import ResultWarning
from tyndall.kernels.aggregates import fractal, projected_area
from tyndall.workflows.soot.science.mobility import FRACTAL_DIMENSIONS, MONOMERS


def exposed_fraction(monomers: int, fractal_dimension: float) -> float:
    """The mean projected area of default aggregates, over that of their monomers taken apart."""
    count = int(np.clip(4000 // monomers, 3, 24))  # Large aggregates scatter less, and cost more.
    views = 240 // count
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        made = [fractal(monomers, fractal_dimension, seed=seed) for seed in range(count)]
    areas = [projected_area(each.centres, views, seed) for seed, each in enumerate(made)]
    return float(np.mean(areas) / (np.pi * monomers))


if __name__ == "__main__":
    for dimension in FRACTAL_DIMENSIONS:
        cells = ", ".join(f"{exposed_fraction(monomers, dimension):.3f}" for monomers in MONOMERS)
        print(f"        [{cells}],", flush=True)
