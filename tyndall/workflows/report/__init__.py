"""report.html: one self-contained page of text, tables and figures."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Section:
    """All text is shown as text. `markup` is a part of the page from a template of its own."""

    title: str
    text: str = ""
    table: pd.DataFrame | None = None
    figure: Figure | None = None
    markup: Markup | None = None


def job_sections(provenance: Mapping[str, Any], rejected: Mapping[str, str]) -> list[Section]:
    """What every report ends with: how the model was made, and any files that were left out."""
    sections = []
    if rejected:
        table = pd.DataFrame(rejected.items(), columns=["File", "Reason"])
        sections.append(Section("Files left out", "These could not be read.", table))
    flat = pd.json_normalize({key: provenance[key] for key in ("database", "train")}).iloc[0].dropna()
    text = "A database of {rows:,} rows, and {training_s:,.0f} s of training by tyndall {tyndall_version}.".format_map(
        provenance
    )
    if not provenance["database_finished"]:
        text += " The database was unfinished: these are the rows that it had."
    return [*sections, Section("Settings", text, pd.DataFrame({"Key": flat.index, "Value": [*map(str, flat)]}))]


def _png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=120)
    return base64.b64encode(buffer.getvalue()).decode()


def render(title: str, sections: Sequence[Section]) -> str:
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    environment.filters["png"] = _png
    environment.filters["cell"] = lambda value: f"{value:.2g}" if isinstance(value, float) else value
    return environment.get_template("report.html").render(title=title, sections=sections)
