"""The SP2 chain beside PySP2 on one core, and on two files ten times apart in size.

It needs the `bench` extra and real data.
"""

import contextlib
import io
import os
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import DATA, command_cost, seconds
from tyndall.workflows import sp2

FOLDER = DATA / "sp2" / "mosaic_sp2_sn54"


def peer_chain(path: Path, ini: Path) -> None:
    """PySP2's reading, Gaussian fits and LEO."""
    import pysp2

    with contextlib.redirect_stdout(io.StringIO()):
        config = pysp2.io.read_config(str(ini))
        fitted = pysp2.util.gaussian_fit(pysp2.io.read_sp2(str(path)), config, parallel=False)
        constants = pysp2.util.DMTGlobals()
        pysp2.util.leo_fit(pysp2.util.beam_shape(fitted, "split point", constants), constants)


def time_large_files(path: Path, ini: Path) -> None:
    """The command's time and peak memory, on files made of copies of a real one."""
    content = path.read_bytes()
    with TemporaryDirectory() as folder:
        large = Path(folder, "large.sp2b")
        for copies in (30, 300):
            with large.open("wb") as file:
                file.writelines([content] * copies)
            taken_s, peak_mb = command_cost("sp2", "process", large, "--ini", ini, "-o", Path(folder, "out.nc"))
            print(f"A file of {large.stat().st_size / 1e9:.1f} GB to NetCDF: {taken_s:.1f} s, {peak_mb:.0f} MB")


def compare_with_pysp2(path: Path, ini: Path) -> None:
    """Both chains take turns on one core."""
    import pysp2  # noqa: F401  So that its import is not timed.

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    particles = len(sp2.process(path))
    our_times = []
    peer_times = []
    for _ in range(3):
        our_times += [seconds(lambda: sp2.process(path)) for _ in range(10)]
        peer_times.append(seconds(lambda: peer_chain(path, ini)))
    ours_s = np.median(our_times)
    peer_s = np.median(peer_times)
    print(f"tyndall, file to diameters and optics: {particles / ours_s:,.0f} particles/s")
    print(f"PySP2, read, fit and LEO: {particles / peer_s:,.0f} particles/s")
    print(f"Ratio: {peer_s / ours_s:,.0f}x")


def main() -> None:
    warnings.simplefilter("ignore")
    path = next(FOLDER.glob("*.sp2b"))
    ini = next(FOLDER.glob("*.ini"))
    time_large_files(path, ini)
    compare_with_pysp2(path, ini)


if __name__ == "__main__":
    main()
