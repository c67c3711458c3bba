"""Time and memory of training's first steps on two archives' databases that overlap by half.

python benchmarks/sources.py [MILLIONS OF ROWS ...]
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import ArrayLike

from tyndall.hpc import build
from tyndall.hpc.archive import ArchiveDatabase
from tyndall.hpc.combined import CombinedDatabase
from tyndall.hpc.database import Definition
from tyndall.hpc.layout import Layout, Variable
from tyndall.hpc.pool import Pool
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.source import open_source

ROWS_PER_FILE = 50_000
NAMES = ("x", "y")
DEFINITION = Definition({"database": {}}, {}, Layout({name: Variable("1", name, "float32") for name in NAMES}))


def read(path: Path) -> dict[str, ArrayLike]:
    random = np.random.default_rng(int(path.name))
    return {name: random.random(ROWS_PER_FILE) for name in NAMES}


def make_database(folder: Path, numbers: range) -> None:
    folder.mkdir()
    files = {f"raw/{number:05d}": folder / str(number) for number in numbers}
    for path in files.values():
        path.touch()
    with Pool(ClusterSettings(kind="serial"), folder) as pool:
        build.build(ArchiveDatabase(folder, files, lambda _path: []), DEFINITION, read, pool)


def measure(folders: list[Path]) -> str:
    database = CombinedDatabase(Path("unused"), [open_source(str(folder)) for folder in folders], NAMES)
    start = time.process_time()
    assert not database.faults()
    verified = time.process_time()
    rows = database.open()
    joined = time.process_time()
    rows["x"].mean().compute()
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (
        f"{rows.sizes['row']:>12,} rows: verify {verified - start:.1f} CPU s, "
        f"find the repeats {joined - verified:.1f} CPU s, peak {peak_mb:.0f} MB"
    )


def main() -> None:
    for millions in sys.argv[1:] or ["1", "10"]:
        files = round(float(millions) * 10**6 / ROWS_PER_FILE)
        # Each step has a fresh process, so that the peak is its own.
        processes = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
        with TemporaryDirectory() as scratch, processes:
            folders = [Path(scratch, "early"), Path(scratch, "late")]
            numbers = [range(2 * files // 3), range(files // 3, files)]
            list(processes.map(make_database, folders, numbers))
            print(processes.submit(measure, folders).result(), flush=True)


if __name__ == "__main__":
    main()
