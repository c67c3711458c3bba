"""The YAML files of refractiveindex.info."""

import re
from pathlib import Path

import numpy as np
import yaml

from tyndall.core.errors import UserError
from tyndall.io.table import MAX_MEGABYTES, Table
from tyndall.io.text import read_text
from tyndall.workflows.coating.io.materials.dispersion import Curve, Sampled, formula
from tyndall.workflows.coating.io.materials.tabulated import sampled_curves

_TABULATED_PARTS = {"tabulated nk": ["n", "k"], "tabulated n": ["n"], "tabulated k": ["k"]}
_ENTRIES_READ = 3  # n and k take two at most, so a third is already one too many.


def read_yaml_curves(path: Path) -> list[dict[str, Curve]]:
    """The curves "n" and "k" that each entry of the file's DATA has."""
    try:
        # Unlike loaded values, nodes know their lines.
        root = yaml.compose(read_text(path, MAX_MEGABYTES), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from None
    entries = _fields(root).get("data")
    if not isinstance(entries, yaml.SequenceNode):
        raise UserError(f"{path} has no DATA list, as the files of refractiveindex.info do.")
    blocks = [_entry_curves(path, entry) for entry in entries.value[:_ENTRIES_READ]]
    has_formula = any(not isinstance(curve, Sampled) for block in blocks for curve in block.values())
    for block in blocks:
        if has_formula and "k" in block:
            block.pop("n", None)  # A page may tabulate its formula's n beside its k.
    return blocks


def _fields(node: yaml.Node | None) -> dict[str, yaml.Node]:
    """A mapping's values, by their keys in lower case. Any other node has none."""
    if not isinstance(node, yaml.MappingNode):
        return {}
    return {key.value.lower(): value for key, value in node.value if isinstance(key, yaml.ScalarNode)}


def _entry_curves(path: Path, entry: yaml.Node) -> dict[str, Curve]:
    fields = _fields(entry)
    text = {key: node.value for key, node in fields.items() if isinstance(node, yaml.ScalarNode)}
    place = f"{path}, line {entry.start_mark.line + 1}"
    kind = " ".join(text.get("type", "").lower().split())

    if kind in _TABULATED_PARTS and text.get("data", "").strip():
        parts = _TABULATED_PARTS[kind]
        table = Table(path, ["um", *parts], _rows(fields["data"]))
        width = 1 + len(parts)
        if table.width != width:
            raise UserError(f"{place}: {kind} needs {width} columns of data, not {table.width}.")
        return sampled_curves(table, parts, list(range(width)), published=True)

    numbered = re.fullmatch("formula ([1-9])", kind)
    if not numbered:
        kinds = '"formula 1" to "formula 9", or "tabulated" n, k or nk with data'
        raise UserError(f"{place}: the type must be {kinds}.")
    try:
        return {"n": _formula(int(numbered[1]), text)}
    except ValueError:
        needs = "its own numbers as coefficients, and two as wavelength_range"
        raise UserError(f"{place}: {kind} needs {needs}.") from None


def _rows(data: yaml.Node) -> dict[int, list[str]]:
    """The cells of a block of text, by their line in the file."""
    first_line = data.start_mark.line + 2  # Marks count from 0, and the text starts below `data: |`.
    lines = enumerate(data.value.splitlines(), start=first_line)
    return {number: line.split() for number, line in lines if line.strip()}


def _formula(number: int, text: dict[str, str]) -> Curve:
    span = text.get("wavelength_range", text.get("range", ""))
    low, high = map(float, span.split())
    coefficients = [float(word) for word in text.get("coefficients", "").split()]
    if not coefficients or not np.isfinite([low, high, *coefficients]).all():
        raise ValueError("a formula needs finite numbers")
    return formula(number, coefficients, (low, high))
