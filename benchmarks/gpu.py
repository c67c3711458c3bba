"""Check every CUDA kernel against the reference tables, and time it beside the CPU: `python -m benchmarks.gpu`.

It needs only NumPy, SciPy, numba, numba-cuda and CuPy, and the exit status is 1 if a check fails. Under the CUDA
simulator it does a sliver of the work, to show that it runs, and its times mean nothing.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numba
import numpy as np

from benchmarks.kernels import STACKS, spheres
from benchmarks.timing import seconds
from benchmarks.tmatrix import WAVELENGTH_NM, soot
from tyndall.core.errors import UserError
from tyndall.kernels import mie
from tyndall.kernels.aggregates import fractal
from tyndall.kernels.backend.devices import check_device
from tyndall.kernels.selfcheck import describe_cpu
from tyndall.kernels.sobol import sobol
from tyndall.kernels.tmatrix import Aggregate, random_orientation
from tyndall.kernels.transport import Stack, monte_carlo

TABLES = Path(__file__).parents[1] / "tests" / "data"
COLLISIONS = {"van_de_Hulst": 3.03, "glass_slab": 49.5, "thick_paint": 2540.0}  # For each photon, without leaps.


def _table(name: str) -> Any:
    return np.genfromtxt(TABLES / f"{name}.csv", delimiter=",", names=True, dtype=None, encoding="utf-8")


def _verdict(name: str, worst: float, limit: float) -> bool:
    print(f"{name:58}{worst:9.2g}  (limit {limit:g})  {'ok' if worst <= limit else 'WRONG'}", flush=True)
    return bool(worst <= limit)


def _mie_error(found: mie.Scattering, rows: Any) -> float:
    return np.max([abs(found.q_ext / rows["Qext"] - 1), abs(found.q_sca / rows["Qsca"] - 1), abs(found.g - rows["g"])])


def _deviations(stack: Stack, r: Any, t: Any, photons: int) -> np.ndarray:
    """In standard errors. A share that few photons sample has an unreliable one, hence the floor."""
    found = monte_carlo(stack, photons, device="cuda")
    pairs = ((found.reflectance - r, found.reflectance_error), (found.transmittance - t, found.transmittance_error))
    return np.array([deviation / (error + 1 / photons) for deviation, error in pairs])


def _t_matrix_error(smoke: bool) -> float:
    errors = []
    for case in json.loads((TABLES / "mstm_reference_cases.json").read_text())[-1 if smoke else 0 :]:
        spheres, core = np.array(case["x_y_z_router_rcore_nm"]), complex(*case["m_core"])
        particle = Aggregate(
            spheres[:, :3], spheres[:, 3], complex(*case["m_shell"] or case["m_core"]), spheres[:, 4], core
        )
        found = random_orientation(particle, case["wavelength_nm"], case["order"], device="cuda")
        errors += [getattr(found, name) / case[name] - 1 for name in ("q_ext", "q_sca", "g")]
    return float(np.abs(errors).max())


def check(smoke: bool) -> bool:
    passed = []
    for name in ("mie_spheres", "mie_wiscombe")[: 1 if smoke else 2]:
        rows = _table(name)
        found = mie.sphere(rows["n"] + 1j * rows["k"], rows["x"], device="cuda")
        passed.append(_verdict(f"{name}, worst error", _mie_error(found, rows), 1e-6))
    rows = _table("mie_coated")
    indices = rows["n_core"] + 1j * rows["k_core"], rows["n_shell"] + 1j * rows["k_shell"]
    found = mie.coated_sphere(*indices, rows["x_core"], rows["x_outer"], device="cuda")
    passed.append(_verdict("mie_coated, worst error", _mie_error(found, rows), 1e-6))

    # No table has an absorbing host or amplitudes. The tests hold the CPU's to values of 60 digits.
    host = 1.4 + 0.02j
    m, x = indices[1] / host, rows["x_outer"] * host
    for solve in (partial(mie.sphere, m, x), partial(mie.coated_sphere, indices[0] / host, m, x / 2, x)):
        on_gpu, on_cpu = (solve(angles_deg=[0, 70], device=device).s2 for device in ("cuda", "cpu"))
        assert on_gpu is not None and on_cpu is not None
        name = f"{solve.func.__name__}, absorbing host, S2 against the CPU"
        passed.append(_verdict(name, abs(on_gpu / on_cpu - 1).max(), 1e-6))

    rows, photons = _table("slabs_adding_doubling"), 200 if smoke else 10**6
    rows = rows[rows["tau"] < 1][:4] if smoke else rows
    slabs = _deviations(Stack(rows["n"], rows["tau"], rows["albedo"], rows["g"]), rows["R"], rows["T"], photons)
    rows, stacks = _table("stacks_adding_doubling"), []
    for number in [9] if smoke else np.unique(rows["id"]):
        layers = rows[rows["id"] == number]
        n, tau, albedo, g = (layers[name][None] for name in ("n", "tau", "albedo", "g"))
        stack = Stack(n, tau, albedo, g, n_below=layers["n_below"][0] + 1j * layers["k_below"][0])
        stacks.append(_deviations(stack, layers["R"][0], layers["T"][0], photons))
    passed.append(_verdict("Monte Carlo, slab table, worst deviation in errors", abs(slabs).max(), 5))
    passed.append(
        _verdict("Monte Carlo, slab table, common drift of R in errors", abs(slabs[0].sum()) / len(slabs[0]) ** 0.5, 4)
    )
    passed.append(_verdict("Monte Carlo, stack table, worst deviation in errors", abs(np.array(stacks)).max(), 5))
    passed.append(_verdict("T-matrix, MSTM's cases, worst relative error", _t_matrix_error(smoke), 2e-4))
    return all(passed)


def _rate(work: Callable[[int], object], amount: int, least_s: float, most: int) -> float:
    """Units of work a second, from a run made long enough to hide the launch."""
    work(amount)
    while (took := seconds(partial(work, amount))) < least_s and 4 * amount <= most:
        amount *= 4
    return amount / took


def _papers_slabs(count: int) -> Stack:
    """The box of examples/paper.toml."""
    n, g, mu_s, mu_a, thickness = sobol(range(count), 5, seed=1).T
    scattering, absorption = 10 * 15_000**mu_s, 10 * 30_000**mu_a
    return Stack(
        1 + 9 * n, (scattering + absorption) * (5e-4 + 495e-4 * thickness), scattering / (scattering + absorption), g
    )


def measure(gpu: Any, smoke: bool) -> None:
    def row(name: str, rates: list[float], target: str = "") -> None:
        print(f"{name:42}{rates[0]:11.2e}{rates[1]:11.2e}{rates[0] / rates[1]:9.1f}x  {target}", flush=True)

    devices: Any = ("cuda", "cpu")
    least_s = 0.0 if smoke else 0.5
    print(f"\n{'':42}{'GPU':>11}{'CPU':>11}{'ratio':>10}  target on an H100")
    for name, (*columns, _) in STACKS.items():
        stack, each = Stack(*np.array(columns)[:, None]), COLLISIONS.get(name, 1.0)
        traces = [partial(monte_carlo, stack, device=device, leaps=False) for device in devices]
        rates = [each * _rate(trace, 2 if smoke else 2**16, least_s, 10**10) for trace in traces]
        row(f"{name}, {'collisions' if name in COLLISIONS else 'photons'}/s", rates, "1e11" * (name in COLLISIONS))

    count = 16 if smoke else 2**23
    m, x = spheres(count)
    resident = {"cuda": (gpu.xp.asarray(m), gpu.xp.asarray(x)), "cpu": (m, x)}

    def solve(device: Any, coated: bool, size: int) -> None:
        m, x = (array[:size] for array in resident[device])
        found = mie.coated_sphere(2.0, m, x / 2, x, device=device) if coated else mie.sphere(m, x, device=device)
        float(found.g[0])  # Waits for the GPU.

    for coated in (False, True):
        rates = [_rate(partial(solve, device, coated), count // 4, least_s, count) for device in devices]
        row(f"{'Coated spheres' if coated else 'Spheres'}/s, arrays on the device", rates, "2e8" * (not coated))

    for monomers, order in [(5, 2)] if smoke else [(128, 3), (1000, 2), (1000, None)]:
        solves = [
            partial(random_orientation, soot(fractal(monomers, 1.8).centres, 15.0), WAVELENGTH_NM, order, device=d)
            for d in devices
        ]
        row(
            f"Aggregates of {monomers}/s, order {order or 'open'}",
            [1 / min(seconds(each), seconds(each)) for each in solves],
        )

    slabs, sample, photons = (2, 2, 2) if smoke else (41_000, 1024, 30_000)
    on_gpu = seconds(partial(monte_carlo, _papers_slabs(slabs), photons, device="cuda"))
    on_cpu = seconds(partial(monte_carlo, _papers_slabs(sample), photons)) * slabs / sample
    print(
        f"The paper's {slabs:,} slabs: {on_gpu:.1f} s (target 60 s). The CPU, from {sample:,} of them: {on_cpu:.0f} s."
    )


def main() -> None:
    try:
        check_device("cuda")
    except UserError as error:
        sys.exit(str(error))
    from tyndall.kernels.backend import gpu

    print(f"GPU: {gpu.names()[0]}\nCPU: {describe_cpu()}, {numba.get_num_threads()} cores\n")
    passed = check(gpu.SIMULATED)
    measure(gpu, gpu.SIMULATED)
    sys.exit(0 if passed else 1)


if __name__ == "__main__":
    main()
