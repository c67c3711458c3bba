"""Growth and formation rates against the simulator's truth, by what becomes of the mode."""

from copy import deepcopy

import numpy as np
import pandas as pd

from tyndall.workflows.npf.job.blocks import MEASURED_FATES, measured_beside_truth
from tyndall.workflows.npf.science.settings import DaySettings
from tyndall.workflows.npf.simulator import Fate, Sampler, simulate_day

DAYS = 12_000
SEED = 31_415  # The thresholds were fitted on other seeds.
DATE = np.datetime64("2020-01-01")
RATES = {"growth": "growth_rate_nm_per_h", "formation": "formation_rate_per_cm3_s"}


def measured_events() -> pd.DataFrame:
    """Each clear event under each fate that leaves it clear, and as a mode that only jumps."""
    random, fate_random = np.random.default_rng(SEED).spawn(2)
    fate_sampler = Sampler(fate_random)
    settings = DaySettings()
    rows = []
    for _ in range(DAYS):
        same_random = deepcopy(random)
        if not simulate_day(random, DATE).is_measurable:
            continue
        for kind in (*MEASURED_FATES, "jumps"):
            day = simulate_day(deepcopy(same_random), DATE, fate=Fate.draw(fate_sampler, kind))
            if kind != "jumps" and not day.is_measurable:
                continue
            event = measured_beside_truth(day, settings)
            if event:
                rows.append({"fate": kind, "smallest_nm": day.scans.diameter_nm[0], **event})
    return pd.DataFrame(rows)


def summary(events: pd.DataFrame) -> pd.Series:
    """The median ratio to the truth and the median error of each rate, over some events."""
    growth_rate = events["growth_rate_nm_per_h"]
    figures = {"events": len(events), "declined": growth_rate.isna().mean()}
    for title, column in RATES.items():
        truth = events[f"true_{column}"]
        ratio = events[column] / truth.where(truth > 0)
        figures[f"{title} ratio"] = ratio.median()
        figures[f"{title} error"] = abs(ratio - 1).median()

    actual_error = abs(growth_rate - events["true_growth_rate_nm_per_h"]).dropna()
    stated_error = events["growth_rate_error_nm_per_h"][actual_error.index]
    figures["within stated error"] = (actual_error < stated_error).mean()
    return pd.Series(figures)


def main() -> None:
    """Print the summary of each group of events."""
    events = measured_events()
    growing = events[events["fate"] != "jumps"]
    first_size = pd.cut(growing["smallest_nm"], [0, 5, 9, 20])
    true_rate = pd.cut(growing["true_growth_rate_nm_per_h"], [0, 3, 6, 13])
    tables = [
        events.groupby("fate", sort=False).apply(summary),
        summary(growing).to_frame("all that grow").T,
        growing.groupby(first_size).apply(summary),
        growing.groupby(true_rate).apply(summary),
    ]
    print("Medians: by fate, by the instrument's first size in nm, and by the true rate in nm/h.")
    print(pd.concat(tables).round(3).to_string())


if __name__ == "__main__":
    main()
