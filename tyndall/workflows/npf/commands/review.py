"""The page on which a scientist looks through the days, corrects their labels, and saves them.

Its template and its scripts are in review_page/.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from tyndall.core import digest
from tyndall.core.atomic import write_text
from tyndall.workflows.npf.plots import SurfacePlots, class_colours, monthly_frequencies
from tyndall.workflows.npf.science.classes import BAD, MODEL_LABELLED, UNDEFINED
from tyndall.workflows.npf.science.pictures import Levels
from tyndall.workflows.report import Section, render

_NUMBER_KEYS = 9
_DIGEST_CHARACTERS = 12
_LEAST_SHOWN_PROBABILITY = 0.05
_SHOWN_COLUMNS = {
    "growth_rate_nm_per_h": "GR {:.1f} nm/h",
    "formation_rate_per_cm3_s": "J {:.2g} /cm³/s",
    "condensation_sink_per_s": "CS {:.2g} /s",
}


def write_page(review: Sequence[Section], path: Path) -> None:
    """Write the `sections` of a review as a page of their own."""
    write_text(path, render("New particle formation", review))


def sections(
    table: pd.DataFrame,
    plots: Levels,
    classes: Sequence[str],
    given: pd.Series | None,
    folder: Path,
) -> list[Section]:
    """The review and the monthly frequencies, as sections of a report.

    Args:
        table: the days, as `classify` gives them.
        plots: the `plot_levels` of each day.
        classes: the model's classes, each of which gets a number key.
        given: earlier labels by date, which are shown, and kept in the saved file.
        folder: where the days come from. It helps the page to tell stations apart.
    """
    given_by_date = {}
    if given is not None:
        given_by_date = {f"{date:%Y-%m-%d}": label for date, label in given.items()}
    choices = list(dict.fromkeys([*classes, UNDEFINED, BAD]))
    colours = class_colours([*choices, *given_by_date.values()])
    images = SurfacePlots(plots)
    data = {
        "days": _days_by_confidence(table, plots, images),
        "given": given_by_date,
        "keyed": choices[:_NUMBER_KEYS],
        "colours": colours,
        "folder": digest.of_value(str(folder.resolve()))[:_DIGEST_CHARACTERS],
    }
    templates = Environment(loader=PackageLoader(__package__, "review_page"), autoescape=True)
    page = templates.get_template("review.html").render(data=data, images=images)

    review_text = (
        f"{len(table):,} days, the most doubtful first. "
        f"Classes are {MODEL_LABELLED} until you give your own. "
        "The saved file has only yours and those given before: "
        "name it in the job's train.labels to train on it."
    )
    monthly_text = f"Of the {MODEL_LABELLED} classes, over all years."
    monthly_figure = monthly_frequencies(table["label"], colours)
    return [
        Section("Review", review_text, markup=Markup(page)),
        Section("Monthly frequencies", monthly_text, figure=monthly_figure),
    ]


def _days_by_confidence(
    table: pd.DataFrame,
    plots: Levels,
    images: SurfacePlots,
) -> list[dict[str, str | None]]:
    """What the page's script knows of each day, the most doubtful day first."""
    days = []
    for row in table["confidence"].to_numpy().argsort(kind="stable"):
        day = table.iloc[row]
        date = f"{table.index[row]:%Y-%m-%d}"
        days.append(
            {
                "date": date,
                "mark": _mark(date, plots[row]),
                "model": day["label"],
                "facts": _facts(day),
                "png": images.png(plots[row]),
            }
        )
    return days


def _mark(date: str, plot: Levels) -> str | None:
    """A digest of a day's data alone, by which the page knows its station."""
    if not plot.any():
        return None  # An empty day could be any station's.
    return hashlib.sha256(date.encode() + plot.tobytes()).hexdigest()[:_DIGEST_CHARACTERS]


def _facts(day: pd.Series) -> str:
    """One line of the day's probabilities and measurements."""
    facts = []
    for column, probability in day.filter(regex="^p_").items():
        if probability >= _LEAST_SHOWN_PROBABILITY:
            facts.append(f"{column.removeprefix('p_')} {probability:.2f}")
    if pd.notna(day["bad_reason"]) and day["bad_reason"]:
        facts.append(f"bad: {day['bad_reason']}")
    for column, template in _SHOWN_COLUMNS.items():
        if pd.notna(day[column]):
            facts.append(template.format(day[column]))
    return " · ".join(facts)
