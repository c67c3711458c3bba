"""Files of optical data: n,k tables, refractiveindex.info's YAML and CSV, and precomputed layer properties."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from tyndall.core.errors import UserError
from tyndall.io.columns import WAVELENGTH, by_wavelength
from tyndall.io.table import MAX_MEGABYTES, Table, read_table
from tyndall.io.text import read_text
from tyndall.kernels.arrays import Array
from tyndall.workflows.coating.io.materials.dispersion import Curve, Sampled, formula
from tyndall.workflows.coating.io.materials.source import Source

SUFFIXES = (".txt", ".csv", ".tsv", ".dat", ".nk", ".yml", ".yaml")
_N, _K = r"(?<![a-z])n(?![a-z])", r"(?<![a-z])k(?![a-z])"
_WRONG_SIGN = "k has the wrong sign. An index is n + ik here, so k >= 0 absorbs"


def read_source(path: Path) -> Source:
    curves: dict[str, Curve] = {}
    blocks = _yaml_curves(path) if _is_yaml(path) else [_table_curves(block) for block in _blocks(read_table(path))]
    for block in blocks:
        if twice := curves.keys() & block.keys():
            raise UserError(f"{path} gives {min(twice)} twice. Keep one.")
        curves |= block
    if "n" not in curves:
        raise UserError(f"{path} has no n. It needs wavelength, n and k: head them so.")
    return Source(path.name, curves["n"], curves.get("k"))


def holds_properties(path: Path) -> bool:
    """Whether this is FOS's file of four columns, and not an n,k table with a column to spare."""
    return not _is_yaml(path) and (table := read_table(path)).width == 4 and not table.named(_K)


def read_properties(path: Path) -> Array:
    """Rows of wavelength, mu_a and mu_s per um, and g."""
    table = read_table(path)
    columns = table.pick(
        wavelength=WAVELENGTH, mu_a=r"[uµμ]_?a\b|[uµμ]_a|abs", mu_s=r"[uµμ]_?s\b|[uµμ]_s|sca", g=r"\bg\b|asym"
    )
    headings = " ".join(table.names[place] for place in columns[1:3] if len(table.names) == table.width)
    if other := re.search(r"(?<![a-zµμ])[cmn]?m(?![a-z])", headings):
        raise UserError(f'{path} has "{other[0]}" above its coefficients. They must be per um.')
    _, absorption, scattering, g = table.numbers(columns).T
    table.require((absorption >= 0) & (scattering >= 0), "mu_a and mu_s cannot be negative")
    table.require(abs(g) <= 1, "g must lie between -1 and 1")
    return by_wavelength(table, columns)


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in (".yml", ".yaml")


def _blocks(table: Table) -> list[Table]:
    """refractiveindex.info's CSV has a block of n, and then one of k under a header of its own."""
    for line, cells in table.rows.items():
        second = Table(table.path, [cell.lower() for cell in cells], {})
        if second.named(WAVELENGTH) and second.named(f"{_N}|{_K}"):
            above, below = ({at: row for at, row in table.rows.items() if side * (at - line) > 0} for side in (-1, 1))
            return [
                Table(table.path, head, rows) for head, rows in ((table.header, above), (second.header, below)) if rows
            ]
    return [table]


def _table_curves(table: Table) -> dict[str, Curve]:
    if other := re.search(r"\beps|permittivity|ε", " ".join(table.header)):
        raise UserError(f'{table.path} has "{other[0]}" above its numbers. Convert them to n and k, and head them so.')
    patterns = {"n": _N, "k": _K}
    headed = "".join(kind for kind, pattern in patterns.items() if table.named(pattern))
    kinds = ("k" if headed == "k" else "n") if table.width == 2 else "nk"
    columns = table.pick(wavelength=WAVELENGTH, **{kind: patterns[kind] for kind in kinds})
    return _sampled(table, kinds, columns, published=table.header in (["wl", "n"], ["wl", "k"]))


def _sampled(table: Table, kinds: str, columns: list[int], published: bool = False) -> dict[str, Curve]:
    wavelength, *values = by_wavelength(table, columns, published)
    for kind, column in zip(kinds, table.numbers(columns[1:]).T, strict=True):
        valid, rule = (column > 0, "n must be above 0") if kind == "n" else (column >= 0, _WRONG_SIGN)
        table.require(valid | published, rule)  # A page's few noisy rows are refused only where they are used.
    return {kind: Sampled(wavelength, column) for kind, column in zip(kinds, values, strict=True)}


def _yaml_curves(path: Path) -> list[dict[str, Curve]]:
    try:
        root = yaml.compose(read_text(path, MAX_MEGABYTES), yaml.BaseLoader)  # Nodes know their lines.
    except (yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from None
    entries = _fields(root).get("data")
    if not isinstance(entries, yaml.SequenceNode):
        raise UserError(f"{path} has no DATA list, as the files of refractiveindex.info do.")
    return [_yaml_entry(path, entry) for entry in entries.value[:3]]  # A third can only be one too many.


def _fields(node: Any) -> dict[str, Any]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else []
    return {key.value.lower(): value for key, value in pairs if isinstance(key, yaml.ScalarNode)}


def _yaml_entry(path: Path, entry: Any) -> dict[str, Curve]:
    nodes = {key: node for key, node in _fields(entry).items() if isinstance(node, yaml.ScalarNode)}
    text = {key: node.value for key, node in nodes.items()}
    place, kind = f"{path}, line {entry.start_mark.line + 1}", " ".join(text.get("type", "").lower().split())
    if kind in ("tabulated nk", "tabulated n", "tabulated k") and text.get("data", "").strip():
        lines = enumerate(text["data"].splitlines(), start=nodes["data"].start_mark.line + 2)
        kinds = kind.split()[1]
        table = Table(path, ["um", *kinds], {number: line.split() for number, line in lines if line.strip()})
        if table.width != len(kinds) + 1:
            raise UserError(f"{place}: {kind} needs {len(kinds) + 1} columns of data, not {table.width}.")
        return _sampled(table, kinds, [*range(table.width)], published=True)
    if not re.fullmatch("formula [1-9]", kind):
        raise UserError(f'{place}: the type must be "formula 1" to "formula 9", or "tabulated" n, k or nk with data.')
    try:
        low, high = map(float, text.get("wavelength_range", text.get("range", "")).split())
        coefficients = [float(word) for word in text.get("coefficients", "").split()]
        if not coefficients or not np.isfinite([low, high, *coefficients]).all():
            raise ValueError
        return {"n": formula(int(kind[-1]), coefficients, (low, high))}
    except ValueError:
        raise UserError(
            f"{place}: {kind} needs its own numbers as coefficients, and two as wavelength_range."
        ) from None
