"""Each CPU kernel on one core beside its peer, and then on all cores."""

import os
from collections.abc import Callable
from functools import partial

import numba
import numpy as np

from benchmarks.textbook import textbook
from benchmarks.timing import race
from tyndall.kernels import mie
from tyndall.kernels.selfcheck import describe_cpu
from tyndall.kernels.transport import Stack, monte_carlo

# n, tau, albedo and g by layer, and photons for about 50 ms.
STACKS = {
    "van_de_Hulst": ([1.0], [2.0], [0.9], [0.75], 10**7),
    "glass_slab": ([1.5], [10.0], [0.99], [0.75], 10**6),
    "thick_paint": ([1.5], [500.0], [0.99999], [0.85], 2**16),
    "MCML_three_layer": ([1.37] * 3, [10.1, 1.1, 2.4], [100 / 101, 10 / 11, 10 / 12], [0.9, 0.0, 0.7], 10**6),
    "three indices": ([1.4, 1.6, 1.5], [3.0, 4.0, 3.0], [0.99] * 3, [0.75] * 3, 10**6),
}
_PEER_SHARE = 50  # The baseline traces this many times fewer photons.


def spheres(count: int) -> tuple[np.ndarray, np.ndarray]:
    """m and x: x log-uniform in 0.1-100, n in 1.1-3, and k log-uniform in 1e-4 to 1."""
    rng = np.random.default_rng(0)
    return rng.uniform(1.1, 3, count) + 1j * 10 ** rng.uniform(-4, 0, count), 10 ** rng.uniform(-1, 2, count)


def _row(name: str, rate: float, peer_rate: float, ratio: float, difference: float) -> None:
    print(f"{name:28}{rate:11.2e}{peer_rate:11.2e}{ratio:8.1f}x{difference:12.1e}", flush=True)


def _mie() -> None:
    os.environ["MIEPYTHON_USE_JIT"] = "1"
    import miepython

    assert miepython.USE_JIT
    print(f"\n{'Mie spheres/s, one core':28}{'tyndall':>11}{'miepython':>11}{'ratio':>9}{'Qext diff.':>12}")
    m, x = spheres(20_000)
    for name, size in (("x 0.1-100, log-uniform", x), ("x 0.1-100, uniform", np.linspace(0.1, 100, len(x)))):
        ours, peer = partial(mie.sphere, m, size), partial(miepython.efficiencies_mx, m.conj(), size)
        mine, theirs, ratio = race(ours, peer)
        _row(name, len(x) / mine, len(x) / theirs, ratio, abs(ours().q_ext / peer()[0] - 1).max())


def _photons() -> None:
    print(f"\n{'Photons/s, one core':28}{'tyndall':>11}{'textbook':>11}{'ratio':>9}{'R diff.':>12}")
    for name, (*columns, photons) in STACKS.items():
        layers = np.array(columns)
        peer = partial(textbook, *layers, photons // _PEER_SHARE, 0)
        for leaps in (True, False) if name == "thick_paint" else (True,):
            ours = partial(monte_carlo, Stack(*layers[:, None]), photons, leaps=leaps)
            mine, theirs, ratio = race(ours, peer)
            difference = abs(ours().reflectance[0] - peer()[0])
            label = name if leaps else f"{name}, no leaps"
            _row(label, photons / mine, photons / _PEER_SHARE / theirs, _PEER_SHARE * ratio, difference)


def _threads(cores: int) -> None:
    def on(threads: int, work: Callable[[], object]) -> None:
        numba.set_num_threads(threads)
        work()

    print()
    jobs: dict[str, Callable[[], object]] = {
        "Mie": partial(mie.sphere, *spheres(400_000)),
        "Photons": partial(monte_carlo, Stack(1.5, 10, 0.99, 0.75), cores * 10**6),
    }
    for name, work in jobs.items():
        print(f"{name} on {cores} cores: {race(partial(on, cores, work), partial(on, 1, work))[2]:.2f}x one core")


def main() -> None:
    cores = numba.get_num_threads()
    print(f"CPU: {describe_cpu()}, {cores} cores")
    numba.set_num_threads(1)
    _mie()
    _photons()
    _threads(cores)
    numba.set_num_threads(cores)


if __name__ == "__main__":
    main()
