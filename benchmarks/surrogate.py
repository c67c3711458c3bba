"""Errors and speed of adding-doubling and of the shipped surrogate, on simulated slabs that it never trained on."""

from collections.abc import Callable

import numpy as np

from benchmarks.timing import seconds
from tests.reference import fresh_slabs, shares, slabs, table
from tyndall.kernels.transport import Response, Stack, adding_doubling
from tyndall.workflows.coating import load_surrogate


def _row(name: str, solver: Callable[[Stack], Response], stack: Stack, truth: np.ndarray) -> None:
    error = abs(shares(solver(stack)) - truth)
    time = min(seconds(lambda: solver(stack)) for _ in range(5))
    print(f"{name:52}{error.mean():10.1e}{error.max():10.1e}{1e6 * time / stack.cases:10.1f}")


def main() -> None:
    surrogate, rows, fresh = load_surrogate(), table("slabs_adding_doubling"), fresh_slabs(1000)
    usual = rows[rows.group != "edge"]
    print(f"\n{'Absolute error in R, A and T':52}{'mean':>10}{'worst':>10}{'us/slab':>10}")
    _row("Adding-doubling, all 300 table rows", adding_doubling, slabs(rows), rows[["R", "A", "T"]].to_numpy())
    _row("Surrogate, the 260 broad and paint rows", surrogate.predict, slabs(usual), usual[["R", "A", "T"]].to_numpy())
    _row(
        "Surrogate, 1,000 fresh slabs from its whole range",
        surrogate.predict,
        fresh,
        shares(adding_doubling(fresh, 2e-6)),
    )


if __name__ == "__main__":
    main()
