"""`regimes cluster` on real Iberian rows copied to 1,100 sites, and `regimes map` on global days."""

import gzip
import math
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.timing import DATA, command_cost
from tyndall.kernels.arrays import Array
from tyndall.workflows import pipeline
from tyndall.workflows.regimes.job.example import write_merra2

SITES = 1100
ROWS_PER_SITE = 300
HEADER_LINES = 7
MIN_SOURCE_LINES = 400
FEATURE_OPTIONS = {
    "the paper's features": [],
    "features that every row has": ["--features=asymmetry,modes"],
}

GLOBAL_LAT = np.arange(-90, 90.1, 0.5)
GLOBAL_LON = np.arange(-180, 180, 0.625)


def write_network(folder: Path) -> None:
    """A file for each made-up site, with rows drawn from one of the longer Iberian files."""
    sources = []
    for path in sorted((DATA / "regimes" / "aeronet" / "iberia_lev20_daily").glob("*.gz")):
        lines = gzip.decompress(path.read_bytes()).decode("latin-1").splitlines()
        if len(lines) > MIN_SOURCE_LINES:
            sources.append(lines)

    random = np.random.default_rng(0)
    for site in range(SITES):
        source = sources[site % len(sources)]
        lines = source[:HEADER_LINES]
        rows = source[HEADER_LINES:]
        for drawn in random.choice(len(rows), ROWS_PER_SITE, replace=False):
            _, cells = rows[drawn].split(",", maxsplit=1)
            lines.append(f"Site_{site},{cells}")
        (folder / f"{site}.all").write_text("\n".join(lines), encoding="latin-1")


def time_network(folder: Path) -> None:
    """Cluster an archive the size of AERONET's."""
    write_network(folder)
    size = f"{SITES:,} files and {SITES * ROWS_PER_SITE:,} rows"
    command = ["regimes", "cluster", str(folder), "--report", str(folder / "report.html")]
    for title, options in FEATURE_OPTIONS.items():
        seconds, megabytes = command_cost(*command, *options)
        print(f"{size}, {title}: {seconds:.0f} s, {megabytes:.0f} MB")


def tiled_over_the_globe(field: Array) -> Array:
    """A small (hour, lat, lon) field, repeated to fill MERRA-2's grid."""
    _, rows, columns = field.shape
    copies = (1, math.ceil(len(GLOBAL_LAT) / rows), math.ceil(len(GLOBAL_LON) / columns))
    return np.tile(field, copies)[:, : len(GLOBAL_LAT), : len(GLOBAL_LON)]


def time_global_maps(folder: Path) -> None:
    """Map one made-up global day with the example's model, and then ten."""
    pipeline.init("regimes", folder)
    pipeline.run(folder / "job.toml")
    with xr.open_dataset(min(folder.glob("merra2/*"))) as example:
        fields = {str(name): tiled_over_the_globe(example[name].values) for name in example}

    options = ["--model", str(folder / "runs/regimes/model"), "-o", str(folder / "map.nc")]
    for days in (1, 10):
        for day in pd.date_range("2022-01-01", periods=days):
            write_merra2(folder, day, fields, GLOBAL_LAT, GLOBAL_LON)
        seconds, megabytes = command_cost("regimes", "map", folder / "MERRA2*", *options)
        print(f"A map of {days} global days: {seconds:.0f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    for benchmark in (time_network, time_global_maps):
        with TemporaryDirectory() as scratch:
            benchmark(Path(scratch))
