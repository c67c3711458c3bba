"""The page on which a scientist looks through the days, corrects their labels, and saves them."""

import base64
import calendar
import hashlib
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from tyndall.core import digest
from tyndall.workflows.npf.io import labels as names
from tyndall.workflows.npf.science.describe import LEVELS_PER_DECADE, LOWEST_DECADE
from tyndall.workflows.npf.science.scans import DIAMETERS_NM, EDGES
from tyndall.workflows.report import Section

_COLOURS = dict(
    zip(
        (*names.SIX, names.EVENT),
        ("#a50f15", "#ef3b2c", "#fca082", "#4a90c8", "#e0c341", "#8a8f98", "#d7301f"),
        strict=True,
    )
)
_SPARE_COLOURS = ("#2ca02c", "#9467bd", "#8c564b", "#e377c2", "#17becf")
_SHADES, _DECADES = 15, 3
_PALETTE = np.vstack([[255, 255, 255], colormaps["turbo"](np.linspace(0, 1, _SHADES), bytes=True)[:, :3]]).astype(
    np.uint8
)


def _png(shades: NDArray[np.uint8]) -> str:
    image, buffer = Image.fromarray(np.ascontiguousarray(shades.T[::-1])), io.BytesIO()
    image.putpalette(_PALETTE.tobytes())
    image.save(buffer, "png", bits=4)
    return base64.b64encode(buffer.getvalue()).decode()


def _mark(date: pd.Timestamp, plot: NDArray[np.uint8]) -> str | None:
    """A digest of a day's data alone, by which the page knows its station. An empty day could be any station's."""
    if not plot.any():
        return None
    return hashlib.sha256(f"{date:%Y-%m-%d}".encode() + plot.tobytes()).hexdigest()[:12]


def _facts(day: pd.Series) -> str:
    facts = [f"{name[2:]} {value:.2f}" for name, value in day.filter(regex="^p_").items() if value >= 0.05]
    facts += [f"bad: {day['bad_reason']}"] * bool(pd.notna(day["bad_reason"]) and day["bad_reason"])
    for name, text in (
        ("growth_rate_nm_per_h", "GR {:.1f} nm/h"),
        ("formation_rate_per_cm3_s", "J {:.2g} /cm³/s"),
        ("condensation_sink_per_s", "CS {:.2g} /s"),
    ):
        facts += [text.format(day[name])] * bool(pd.notna(day[name]))
    return " · ".join(facts)


def sections(
    table: pd.DataFrame, plots: NDArray[np.uint8], classes: Sequence[str], given: pd.Series | None, folder: Path
) -> list[Section]:
    """`table` is that of `classify`, with a plot for each row. The `given` labels are kept in the saved file.

    `folder` is where the days come from. It helps the page to tell stations apart: see review_labels.html.
    """
    known = {} if given is None else dict(zip(given.index.strftime("%Y-%m-%d"), given, strict=True))
    keyed = list(dict.fromkeys([*classes, names.UNDEFINED, names.BAD]))
    every = dict.fromkeys([*keyed, *known.values()])
    colours = {name: _COLOURS.get(name, _SPARE_COLOURS[i % len(_SPARE_COLOURS)]) for i, name in enumerate(every)}

    # One colour scale for all days: three decades below the half decade that few values exceed.
    counts = sum(np.bincount(plot.ravel(), minlength=256) for plot in plots)[1:].cumsum()  # type: ignore[index]
    top = np.ceil(2 * (1 + np.searchsorted(counts, 0.998 * counts[-1])) / LEVELS_PER_DECADE) / 2
    shade = (
        np.floor((np.arange(256) / LEVELS_PER_DECADE - top + _DECADES) * _SHADES / _DECADES).clip(0, _SHADES - 1) + 1
    )
    shade[0] = 0
    sizes = np.flatnonzero(plots.max(axis=(0, 1))) if plots.any() else np.arange(len(DIAMETERS_NM))
    low, high = EDGES[sizes[0]], EDGES[sizes[-1] + 1]
    days = [
        {
            "date": f"{date:%Y-%m-%d}",
            "mark": _mark(date, plot),
            "model": day["label"],
            "confidence": day["confidence"],
            "facts": _facts(day),
            "png": _png(shade[plot[:, sizes[0] : sizes[-1] + 1]].astype(np.uint8)),
        }
        for (date, day), plot in zip(table.iterrows(), plots, strict=True)
    ]
    days.sort(key=lambda day: day.pop("confidence"))
    page = (
        Environment(loader=PackageLoader(__package__, "."), autoescape=True)
        .get_template("review.html")
        .render(
            data={
                "days": days,
                "given": known,
                "keyed": keyed[:9],
                "colours": colours,
                "folder": digest.of_value(str(folder.resolve()))[:12],
            },
            sizes=[
                (nm, 100 * (np.log10(nm) - low) / (high - low))
                for nm in (1, 3, 10, 25, 50, 100, 300, 1000)
                if low <= np.log10(nm) <= high
            ],
            shades=[f"#{bytes(colour).hex()}" for colour in _PALETTE[1:]],
            scale=[
                f"{10 ** (top + LOWEST_DECADE - step):,.3g}"
                if top + LOWEST_DECADE - step < 3
                else f"{10 ** (top + LOWEST_DECADE - step):,.0f}"
                for step in range(_DECADES, -1, -1)
            ],
        )
    )
    text = (
        f"{len(days):,} days, the most doubtful first. Classes are {names.MODEL_LABELLED} until you give your own. The "
        "saved file has only yours and those given before: name it in the job's train.labels to train on it."
    )
    return [
        Section("Review", text, markup=Markup(page)),
        Section(
            "Monthly frequencies",
            f"Of the {names.MODEL_LABELLED} classes, over all years.",
            figure=_monthly(table, colours),
        ),
    ]


def _monthly(table: pd.DataFrame, colours: dict[str, str]) -> Figure:
    counts = pd.crosstab(pd.DatetimeIndex(table.index).month, table["label"].to_numpy()).reindex(
        range(1, 13), fill_value=0
    )
    shares = counts.div(counts.sum(axis=1), axis=0).fillna(0).filter(list(colours))
    figure = Figure((10, 3.4), layout="constrained")
    axes = figure.subplots()
    months = [f"{calendar.month_abbr[month]}\n{total}" for month, total in counts.sum(axis=1).items()]
    for name in shares:
        axes.bar(
            months,
            shares[name],
            bottom=shares.cumsum(axis=1)[name] - shares[name],
            color=colours[name],
            label=name.replace("$", r"\$"),
        )
    axes.set(ylabel="share of days", xlabel="month, and its days with data", ylim=(0, 1))
    figure.legend(loc="outside right upper")
    return figure
