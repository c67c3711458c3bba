"""What a report shows of a set of regimes."""

import calendar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tyndall.workflows.regimes.commands.cluster import TESTS, Clustering
from tyndall.workflows.regimes.io.aeronet import RADII_UM, VOLUMES, WAVELENGTHS_NM
from tyndall.workflows.regimes.science.catalogue import features_of
from tyndall.workflows.report import Section

_SHOWN = {
    "angstrom": 2,
    "ssa_440": 3,
    "asymmetry_440": 2,
    "real_index_440": 2,
    "imaginary_index_440": 4,
    "depolarisation_1020": 2,
}
_SITES = 40


def regime_table(regimes: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame({"regime": regimes.index, "name": regimes["name"], "count": regimes["count"].astype(int)})
    for name, digits in _SHOWN.items():
        if f"{name}_std" in regimes:
            table[name.replace("_", " ")] = [
                f"{mean:.{digits}f}±{std:.{digits}f}" for mean, std in regimes[[name, f"{name}_std"]].to_numpy()
            ]
    return table


def sections(found: Clustering) -> list[Section]:
    rows, regimes = found.retrievals, found.regimes
    text = (
        f"{len(rows):,} rows from {rows['site'].nunique()} sites, {rows['time'].min():%Y-%m-%d} to "
        f"{rows['time'].max():%Y-%m-%d}, by {len(features_of(regimes))} standardised features. Means and standard "
        "deviations. The names are descriptions that follow from the means, and not known sources."
    )
    screened = pd.DataFrame(found.left_out.items(), columns=["Reason", "Rows"])
    shown = [
        Section("Regimes", text, regime_table(regimes), properties_figure(regimes)),
        Section(
            "Left out",
            "Level 2.0 has absorption only where AOD at 440 nm is 0.4 or more, so such regimes describe hazy days.",
            screened,
        ),
        Section(
            "Occurrence",
            f"Shares by month, and at the {min(_SITES, rows['site'].nunique())} sites with the most rows.",
            figure=_occurrence(rows, regimes),
        ),
    ]
    if found.tests:
        text = (
            f"The elbow is at k = {found.elbow}. Each test is {found.runs} runs on all rows. "
            "A Rand index above 0.8 is stable. The table has the share of "
            "each regime that stays together, and the matrix how often two rows do under the bootstrap."
        )
        kept = pd.DataFrame(
            {"regime": regimes["name"].to_numpy(), **{name: test.retention for name, test in found.tests.items()}}
        )
        shown.append(Section("How many regimes?", text, kept, _scan(found)))
    return shown


def properties_figure(regimes: pd.DataFrame) -> Figure:
    figure = Figure((11, 6.5), layout="constrained")
    panels, known = figure.subplots(2, 3).ravel(), regimes.reindex
    for axes, name in zip(panels, ("ssa", "asymmetry", "real_index", "imaginary_index", "lidar_ratio"), strict=False):
        means, spreads = (
            known(columns=[f"{name}_{nm}{end}" for nm in WAVELENGTHS_NM]).to_numpy() for end in ("", "_std")
        )
        for shift, (mean, spread) in enumerate(zip(means, spreads, strict=True)):
            axes.errorbar(np.add(WAVELENGTHS_NM, 6 * shift), mean, spread, marker="o", markersize=3, elinewidth=0.7)
        axes.set(xlabel="wavelength (nm)", ylabel=name)
    lines = panels[5].semilogx(RADII_UM, known(columns=VOLUMES).to_numpy().T)
    panels[5].set(xlabel="radius (µm)", ylabel="dV/dln r (µm³/µm²)", xlim=RADII_UM[[0, -1]])
    figure.legend(lines, [name.replace("$", r"\$") for name in regimes["name"]], loc="outside upper center", ncols=5)
    return figure


def _shares(axes: Axes, groups: pd.Series, regime: pd.Series, names: pd.Series, order: list) -> None:
    counts = pd.crosstab(groups, regime).reindex(order, columns=names.index, fill_value=0)
    shares = counts.div(counts.sum(axis=1), axis=0).fillna(0)
    for number, name in names.items():
        axes.barh(range(len(order)), shares[number], left=shares.cumsum(axis=1)[number] - shares[number], label=name)
    axes.set_yticks(
        range(len(order)), [f"{key} ({total})" for key, total in counts.sum(axis=1).items()], parse_math=False
    )
    axes.set(xlim=(0, 1), ylim=(len(order) - 0.5, -0.5), xlabel="share")


def _occurrence(rows: pd.DataFrame, regimes: pd.DataFrame) -> Figure:
    sites, months = list(rows["site"].value_counts().index[:_SITES]), list(calendar.month_abbr[1:])
    figure = Figure((11, max(4, 1 + 0.2 * len(sites))), layout="constrained")
    by_month, by_site = figure.subplots(1, 2)
    _shares(
        by_month, rows["time"].dt.month.map(lambda month: months[month - 1]), rows["regime"], regimes["name"], months
    )
    _shares(by_site, rows["site"], rows["regime"], regimes["name"], sites)
    figure.legend(*by_site.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def _scan(found: Clustering) -> Figure:
    figure = Figure((11, 3.4), layout="constrained")
    elbow, rand, consensus = figure.subplots(1, 3)
    elbow.plot(found.scan["inertia"], "o-")
    elbow.set(xlabel="k", ylabel="within-cluster sum of squares")
    rand.plot(found.scan[list(TESTS)], "o-", label=[name.replace("_", " ") + "%" * ("_" in name) for name in TESTS])
    rand.axhline(0.8, color="grey", linewidth=0.8)
    rand.set(xlabel="k", ylabel="adjusted Rand index")
    rand.legend(fontsize="small")
    numbers = found.regimes.index
    mesh = consensus.pcolormesh(numbers, numbers, found.tests["bootstrap"].consensus, vmin=0, vmax=1, cmap="Blues")
    figure.colorbar(mesh, label="consensus")
    consensus.set(xticks=numbers, yticks=numbers, xlabel="regime", ylabel="regime")
    return figure
