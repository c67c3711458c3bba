"""`regimes cluster` on real Iberian rows dealt out to 1,100 sites, and `regimes map` on made-up global days."""

import gzip
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.timing import DATA, command_cost
from tyndall.workflows import pipeline
from tyndall.workflows.regimes.job.example import write_merra2


def network() -> None:
    files = sorted((DATA / "regimes" / "aeronet" / "iberia_lev20_daily").glob("*.gz"))
    texts = [gzip.decompress(path.read_bytes()).decode("latin-1").splitlines() for path in files]
    texts, random = [lines for lines in texts if len(lines) > 400], np.random.default_rng(0)
    with TemporaryDirectory() as folder:
        for site in range(1100):
            lines = texts[site % len(texts)]
            rows = [f"Site_{site},{lines[i].partition(',')[2]}" for i in 7 + random.choice(len(lines) - 7, 300, False)]
            Path(folder, f"{site}.all").write_text("\n".join(lines[:7] + rows), encoding="latin-1")
        for title, options in (
            ("the paper's features", []),
            ("features that every row has", ["--features=asymmetry,modes"]),
        ):
            seconds, megabytes = command_cost(
                "regimes", "cluster", folder, "--report", Path(folder, "a.html"), *options
            )
            print(f"1,100 files and 330,000 rows, {title}: {seconds:.0f} s, {megabytes:.0f} MB")


def global_maps() -> None:
    lat, lon = np.arange(-90, 90.1, 0.5), np.arange(-180, 180, 0.625)
    with TemporaryDirectory() as name:
        pipeline.init("regimes", folder := Path(name))
        pipeline.run(folder / "job.toml")
        with xr.open_dataset(min(folder.glob("merra2/*"))) as small:
            fields = {
                str(key): np.tile(values, (1, 22, 27))[:, : len(lat), : len(lon)] for key, values in small.items()
            }
        for days in (1, 10):
            for day in pd.date_range("2022-01-01", periods=days):
                write_merra2(folder, day, fields, lat, lon)
            options = "--model", folder / "runs/regimes/model", "-o", folder / "map.nc"
            seconds, megabytes = command_cost("regimes", "map", folder / "MERRA2*", *options)
            print(f"A map of {days} global days: {seconds:.0f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    network()
    global_maps()
