"""The rows of the job's database: the scans of a file, or simulated days."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from tyndall.hpc.layout import Layout, Variable
from tyndall.workflows.npf.io import labels
from tyndall.workflows.npf.io.files import local_rows
from tyndall.workflows.npf.science import events, pictures
from tyndall.workflows.npf.science.days import Day, cut
from tyndall.workflows.npf.science.describe import DaySettings
from tyndall.workflows.npf.science.scans import DIAMETERS_NM, SINKS, gridded
from tyndall.workflows.npf.simulator import Dice, Fate, FateKind, Simulated, simulate_day
from tyndall.workflows.workflow import DatabaseSettings, Prepared

FIRST_DATE, _DATES = np.datetime64("2000-01-01"), 36_524
RECOVERED = {"growth_rate_nm_per_h": "nm h-1", "formation_rate_per_cm3_s": "cm-3 s-1"}
MEASURED_FATES: tuple[FateKind, ...] = ("grows", "stalls", "shrinks", "is replaced")
SCAN_VARIABLES = {
    "time": Variable("nanoseconds since 1970-01-01", "local time", "int64"),
    "dndlogdp": Variable("cm-3", "dN/dlog10(Dp)", "float32", ("diameter_nm",)),
    **{name: Variable("s-1", name.removesuffix("_per_s").replace("_", " ")) for name in SINKS},
    "largest_nm": Variable("nm", "largest measured channel"),
    "flagged": Variable("1", "the instrument reported a fault", "bool"),
    "frozen": Variable("1", "the same as the scan before", "bool"),
}
_DAY_VARIABLES = {
    "date": Variable("days since 1970-01-01", "made up: simulated days have no season", "int64"),
    "picture": Variable("cm-3", "dN/dlog10(Dp)", "float32", ("hour", "diameter_nm")),
    "label": Variable("1", ", ".join(f"{code} {name}" for code, name in enumerate(labels.SIX)), "int8"),
    "ruled_bad": Variable("1", "the coverage rule calls the day bad", "bool"),
    **{
        prefix + name: Variable(unit, "of the clear event, run again with a fate")
        for name, unit in RECOVERED.items()
        for prefix in ("", "true_")
    },
}


class NpfSettings(DatabaseSettings, DaySettings):
    pass


def layout(settings: NpfSettings, _: Prepared) -> Layout:
    size = Variable("nm", "middle of the bin")
    if settings.files:
        return Layout(SCAN_VARIABLES, {"diameter_nm": (size, DIAMETERS_NM)})
    return Layout(
        _DAY_VARIABLES,
        {"hour": (Variable("1", "local hour"), pictures.PICTURE_HOURS), "diameter_nm": (size, pictures.PICTURE_NM)},
    )


def read(settings: NpfSettings, _: Prepared, path: Path) -> dict[str, Any]:
    pieces = list(local_rows(path, settings))
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in SCAN_VARIABLES}


def simulate(settings: NpfSettings, _: Prepared, rows: range, seed: np.random.SeedSequence) -> dict[str, Any]:
    """Each day goes through the code that measured days do.

    A clear event is also measured, beside its truth. For that its day is run again, and the mode meets each of
    `MEASURED_FATES` in turn, unless that leaves no clear event. The classifier's picture and label are of the first
    run, in which the mode grows on.
    """
    random = np.random.default_rng(seed)
    fate_dice = Dice(np.random.default_rng(seed.generate_state(8)))
    found = []
    for row in rows:
        date = FIRST_DATE + row % _DATES
        again = deepcopy(random)
        made = simulate_day(random, date)
        day = _day(made, settings)
        values = {
            "date": date,
            "picture": pictures.picture(day),
            "label": labels.SIX.index(made.label),
            "ruled_bad": bool(day.bad),
        }
        if made.is_measurable:
            fate = Fate.draw(fate_dice, MEASURED_FATES[row % len(MEASURED_FATES)])
            fated = simulate_day(again, date, fate=fate)
            values |= measured_beside_truth(fated if fated.is_measurable else made, settings)
        found.append(values)
    return {name: np.array([values.get(name, np.nan) for values in found]) for name in _DAY_VARIABLES}


def _day(made: Simulated, settings: DaySettings) -> Day:
    return next(cut(gridded(made.scans, settings.air)))


def measured_beside_truth(made: Simulated, settings: DaySettings) -> dict[str, Any]:
    """A simulated event's columns, with the true rates over the same sizes and hours. A bad day has none."""
    day = _day(made, settings)
    if day.bad:
        return {}
    event = events.measure(day, settings, settings.air)
    if "growth_from_nm" in event:
        event["true_growth_rate_nm_per_h"] = made.growth_rate(event["growth_from_nm"], event["growth_to_nm"])
    if "start_h" in event:
        event["true_formation_rate_per_cm3_s"] = made.formation_rate(
            event["start_h"], event["end_h"], event["formation_at_nm"]
        )
    return event
