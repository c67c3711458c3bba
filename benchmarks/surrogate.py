"""Errors and speed of adding-doubling and the shipped surrogate, on slabs that it never trained on."""

from collections.abc import Callable

from benchmarks.timing import seconds
from tests.reference import fresh_slabs, shares, slabs, table
from tyndall.kernels.arrays import Array
from tyndall.kernels.transport import Response, Stack, adding_doubling
from tyndall.workflows.coating import load_surrogate

_REPEATS = 5
_REFERENCE_TOLERANCE = 2e-6


def _print_row(name: str, solver: Callable[[Stack], Response], stack: Stack, truth: Array) -> None:
    error = abs(shares(solver(stack)) - truth)
    fastest_s = min(seconds(lambda: solver(stack)) for _ in range(_REPEATS))
    us_per_slab = 1e6 * fastest_s / stack.cases
    print(f"{name:52}{error.mean():10.1e}{error.max():10.1e}{us_per_slab:10.1f}")


def main() -> None:
    predict = load_surrogate().predict
    print(f"\n{'Absolute error in R, A and T':52}{'mean':>10}{'worst':>10}{'us/slab':>10}")

    rows = table("slabs_adding_doubling")
    truth = rows[["R", "A", "T"]].to_numpy()
    _print_row("Adding-doubling, all 300 table rows", adding_doubling, slabs(rows), truth)

    usual = rows[rows.group != "edge"]
    truth = usual[["R", "A", "T"]].to_numpy()
    _print_row("Surrogate, the 260 broad and paint rows", predict, slabs(usual), truth)

    fresh = fresh_slabs(1000)
    truth = shares(adding_doubling(fresh, _REFERENCE_TOLERANCE))
    _print_row("Surrogate, 1,000 fresh slabs from its whole range", predict, fresh, truth)


if __name__ == "__main__":
    main()
