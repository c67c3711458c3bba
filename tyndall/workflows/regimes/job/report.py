"""The report of the regimes job."""

from collections import Counter, defaultdict
from pathlib import Path

import pandas as pd
import xarray as xr

from tyndall.workflows.regimes.commands.cluster_report import daily_means_section, regimes_section
from tyndall.workflows.regimes.io.saved_regimes import load_regimes
from tyndall.workflows.regimes.job.pairs import slices
from tyndall.workflows.regimes.job.settings import RegimesStage
from tyndall.workflows.regimes.plots import classifier_figure
from tyndall.workflows.regimes.predictor import ClassifierNotes, load_classifier
from tyndall.workflows.regimes.science.daily_means import AVERAGED_SHARE, describe_mixing
from tyndall.workflows.regimes.science.quantities import WAVELENGTHS_NM
from tyndall.workflows.report import Section
from tyndall.workflows.report.confusion import class_table

_TITLES = {
    "day": "Blocked by day",
    "site": "Blocked by site",
    "random": "Random, as in the paper",
    "majority": "Always the commonest regime",
}
_REMARKS = {
    "day": "The headline. Each fold has its own search, also blocked by day.",
    "site": "For a place with no photometer. Neighbouring sites still share their days.",
    "random": "It can be far too high: retrievals of one day fall on both sides.",
    "majority": "The score to beat.",
}
_MAX_LISTED = 30


def sections(stage: RegimesStage, folder: Path) -> list[Section]:
    """The classifier's scores, the regimes, and the retrievals that it could not learn from."""
    notes = load_classifier(folder).notes
    regimes = load_regimes(folder)
    pairs = stage.products["pairs"]
    sites: set[str] = set()
    for piece in slices(pairs, ["site"]):
        sites.update(piece["site"].unique())

    report = [
        _accuracy_section(notes, stage.job.train.folds, sites),
        _by_regime_section(notes, list(regimes["name"])),
    ]
    if notes.ssa_rms:
        report.append(_ssa_section(notes))
    screening = f"{pairs.sizes['row']:,} of the {pairs.attrs['retrievals_read']:,} retrievals pass the screening."
    report.append(regimes_section(regimes, screening))
    mixed_days = _mixed_days(pairs)
    if mixed_days:
        report.append(daily_means_section(mixed_days))
    unpaired = _unpaired_table(pairs)
    if not unpaired.empty:
        report.append(Section("Retrievals without a pair", table=unpaired))
    return report


def _mixed_days(pairs: xr.Dataset) -> str:
    if AVERAGED_SHARE not in pairs:  # An earlier release made them.
        return ""
    daily_means = [piece[AVERAGED_SHARE].dropna() for piece in slices(pairs, [AVERAGED_SHARE])]
    return describe_mixing(pd.concat(daily_means))


def _accuracy_section(notes: ClassifierNotes, folds: int, sites: set[str]) -> Section:
    low, high = notes.interval
    settings = ", ".join(f"{key} {value}" for key, value in notes.settings.items())
    text = (
        f"{notes.accuracy['day']:.2f} (95%: {low:.2f} to {high:.2f}) by {folds} folds of "
        f"{notes.pairs:,} retrievals of {notes.days:,} days, at {_listed(sites)}. "
        f"The predictors are {', '.join(notes.inputs)}. "
        f"The stored model is fitted to {_fitted_rows(notes)}, with {settings}."
    )
    if notes.workers:
        text += f" Workers that shared them: {notes.workers}."
    rows = []
    for split, title in _TITLES.items():
        if split in notes.accuracy:
            rows.append((title, f"{notes.accuracy[split]:.3f}", _REMARKS[split]))
    return Section("Accuracy", text, pd.DataFrame(rows, columns=["Split", "Accuracy", ""]))


def _fitted_rows(notes: ClassifierNotes) -> str:
    if notes.all_pairs is None:
        return "all of them"
    if notes.workers:
        return f"all {notes.all_pairs:,} retrievals that those are a sample of"
    return f"those, which are a sample of {notes.all_pairs:,}"


def _by_regime_section(notes: ClassifierNotes, names: list[str]) -> Section:
    table = class_table(notes.confusion, names)
    return Section("By regime", "Blocked by day.", table, classifier_figure(notes, names))


def _ssa_section(notes: ClassifierNotes) -> Section:
    channels = [f"{nm} nm" for nm in WAVELENGTHS_NM]
    errors = pd.DataFrame.from_dict(notes.ssa_rms, orient="index", columns=channels)
    table = errors.map("{:.4f}".format).reset_index(names="Estimate")
    text = "Root-mean-square against each retrieval, blocked by day."
    return Section("Error in SSA", text, table)


def _unpaired_table(pairs: xr.Dataset) -> pd.DataFrame:
    """A row for each reason why retrievals have no pair."""
    counts: Counter[str] = Counter()
    sites: dict[str, set[str]] = defaultdict(set)
    months: dict[str, set[str]] = defaultdict(set)
    for piece in slices(pairs, ["site", "time", "gap"]):
        for gap, retrievals in piece[piece["gap"] != ""].groupby("gap"):
            reason = str(gap)
            counts[reason] += len(retrievals)
            sites[reason].update(retrievals["site"].unique())
            months[reason].update(map(str, retrievals["time"].dt.to_period("M").unique()))
    rows = [(reason, counts[reason], _listed(sites[reason]), _listed(months[reason])) for reason in sorted(counts)]
    return pd.DataFrame(rows, columns=["Reason", "Retrievals", "Sites", "Months"])


def _listed(values: set[str]) -> str:
    """The first few values, and how many more there are."""
    distinct = sorted(values)
    text = ", ".join(distinct[:_MAX_LISTED])
    if len(distinct) > _MAX_LISTED:
        text += f" and {len(distinct) - _MAX_LISTED} more"
    return text
