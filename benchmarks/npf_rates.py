"""Growth and formation rates against the simulator's truth, by what becomes of the mode."""

from copy import deepcopy

import numpy as np
import pandas as pd

from tyndall.workflows.npf.job.blocks import MEASURED_FATES, NpfSettings, measured_beside_truth
from tyndall.workflows.npf.simulator import Dice, Fate, simulate_day

DAYS = 12_000
SEED = 31_415  # The method was developed on other seeds.
DATE = np.datetime64("2020-01-01")


def events() -> pd.DataFrame:
    """Each clear event under each fate that leaves it clear, and once more as a mode that only jumps."""
    random, fate_random = np.random.default_rng(SEED).spawn(2)
    settings = NpfSettings(samples=DAYS)
    found = []
    for _ in range(DAYS):
        before = deepcopy(random)
        if not simulate_day(random, DATE).is_measurable:
            continue
        for kind in (*MEASURED_FATES, "jumps"):
            made = simulate_day(deepcopy(before), DATE, fate=Fate.draw(Dice(fate_random), kind))
            if not (made.is_measurable or kind == "jumps"):
                continue
            event = measured_beside_truth(made, settings)
            if event:
                found.append({"fate": kind, "smallest_nm": made.scans.diameter_nm[0], **event})
    return pd.DataFrame(found)


def summary(table: pd.DataFrame) -> pd.Series:
    figures = {"events": len(table), "declined": table["growth_rate_nm_per_h"].isna().mean()}
    for title, name in (("growth", "growth_rate_nm_per_h"), ("formation", "formation_rate_per_cm3_s")):
        truth = table[f"true_{name}"]
        ratio = table[name] / truth.where(truth > 0)
        figures[f"{title} ratio"] = ratio.median()
        figures[f"{title} error"] = abs(ratio - 1).median()
    miss = abs(table["growth_rate_nm_per_h"] - table["true_growth_rate_nm_per_h"]).dropna()
    figures["within stated error"] = (miss < table["growth_rate_error_nm_per_h"][miss.index]).mean()
    return pd.Series(figures)


def main() -> None:
    table = events()
    growing = table[table["fate"] != "jumps"]
    parts = [
        table.groupby("fate", sort=False).apply(summary),
        summary(growing).to_frame("all that grow").T,
        growing.groupby(pd.cut(growing["smallest_nm"], [0, 5, 9, 20])).apply(summary),
        growing.groupby(pd.cut(growing["true_growth_rate_nm_per_h"], [0, 3, 6, 13])).apply(summary),
    ]
    print("Medians: by fate, by the instrument's first size in nm, and by the true growth rate in nm/h.")
    print(pd.concat(parts).round(3).to_string())


if __name__ == "__main__":
    main()
