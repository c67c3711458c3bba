"""Small inputs in several formats, of made-up days."""

import numpy as np
import pandas as pd

SIZES = [10.0, 20.0, 40.0, 80.0]


def ebas_header():
    """Each size has a mean and a percentile, and the first mean has a scale factor of 2."""
    descriptions = [
        f"particle_number_size_distribution, 1/cm3, D={size} nm, Statistics={statistic}"
        for size in SIZES
        for statistic in ("arithmetic mean", "percentile:15.87")
    ]
    lines = [
        *("A", "B", "C", "D", "1 1"),
        "2020 01 01 2021 02 03",
        "0.041667",
        "days from file reference point",
        "10",
        "1 2 1 1 1 1 1 1 1 1",
        "999.999999 " + "9999.99 " * 8 + "9.999",
        "end_time of measurement",
        *descriptions,
        "numflag, no unit",
        "0",
        "3",
        "Timezone: UTC",
        "Station longitude: 24.3",
        "starttime endtime ...",
    ]
    return [f"{len(lines) + 1} 1001", *lines]


def ebas(rows=24):
    """Hourly rows from 1 February. Hours 1 to 4 have flags, and hour 5 has a fill value."""
    flags = {1: "0.999", 2: "0.640456", 3: "0.640", 4: "0.456100"}
    lines = ebas_header()
    for hour in range(rows):
        times = f"{31 + hour / 24:.6f} {31 + (hour + 1) / 24:.6f}"
        second_mean = 9999.99 if hour == 5 else 200
        flag = flags.get(hour, "0.000")
        lines.append(f"{times} 50 1 {second_mean} 2 {300 + hour} 3 400 4 {flag}")
    return "\n".join(lines) + "\n"


def quiet_days(start="2020-02-01", days=1, minutes=10):
    """A table by time and diameter of one steady mode, with counting noise."""
    time = pd.date_range(start, periods=days * 1440 // minutes, freq=f"{minutes}min", name="time")
    sizes = np.geomspace(3, 900, 30).round(2)
    mode = 1000 * np.exp(-0.5 * (np.log(sizes / 80) / 0.6) ** 2)
    counts = np.random.default_rng(0).poisson(mode, (len(time), len(sizes)))
    return pd.DataFrame(counts.astype(float), time, sizes)
