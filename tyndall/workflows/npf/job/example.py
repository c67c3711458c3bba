"""The example job's inputs: a simulated station's files, and the simulator's classes as its labels."""

from pathlib import Path

import numpy as np
import pandas as pd

from tyndall.workflows.npf.simulator import Instrument, simulate_day


def write_inputs(folder: Path) -> None:
    """station/ with a table a month, and labels.csv."""
    random, instrument = np.random.default_rng(2024), Instrument(np.geomspace(3, 900, 36).round(2), minutes=20)
    dates = np.arange("2024-03-01", "2024-07-01", dtype="M8[D]")
    days = [simulate_day(random, date, instrument) for date in dates]
    table = pd.concat(
        pd.DataFrame(day.scans.dndlogdp, day.scans.time, instrument.diameter_nm) for day in days
    ).rename_axis("time")
    (folder / "station").mkdir()
    for month, scans in table.groupby(pd.DatetimeIndex(table.index).strftime("%Y-%m")):
        scans.to_csv(folder / "station" / f"simulated_{month}.csv", float_format="%.4g")
    pd.DataFrame({"date": dates, "label": [day.label for day in days], "source": "simulator"}).to_csv(
        folder / "labels.csv", index=False
    )
