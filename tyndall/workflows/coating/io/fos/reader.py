"""A FOS input file as one recipe for each Sim. docs/fos.md describes the format."""

import logging
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from tyndall.core.errors import UserError, suggestion
from tyndall.workflows.coating.io.inputs import Inputs, squeezed
from tyndall.workflows.coating.io.materials.files import SUFFIXES, holds_properties

log = logging.getLogger(__name__)

MAX_SIMS = 10_000
_SOLVERS = {"mc": "monte-carlo", "nn": "surrogate"}
_HEADER = ("output", "solar", "photons", "start", "end", "interval")
_BODY = ("sim", "upper", "lower", "layer", "matrix", "medium", "t", "particle", "d", "vf", "std", "c", "s")
_NUMBERED = ("sim", "layer", "matrix", "medium", "particle")


@dataclass(frozen=True)
class FosFile:
    """`lines` are its statements as FOS echoes them."""

    recipes: dict[int, dict[str, Any]]
    prefix: str
    lines: list[str]


@dataclass(frozen=True)
class _Line:
    """`Particle 2: a.txt` has the word "particle", the index 2 and the value "a.txt"."""

    place: str
    text: str
    word: str
    index: int | None
    value: str

    def fail(self, complaint: str) -> NoReturn:
        raise UserError(f'{self.place}: "{self.text[:80]}": {complaint}')

    def numbers(self, low: float, high: float = 1e7) -> list[float]:
        try:
            if re.search(r"\d\s+\d|_", self.value):
                raise ValueError
            values = [float(squeezed(item).removesuffix("%" * (self.word == "vf"))) for item in self.value.split(",")]
        except ValueError:
            self.fail("this needs numbers with a decimal point and no unit, parted by commas.")
        if not all(math.isfinite(value) and low <= value <= high for value in values):
            self.fail(
                f"each value must lie between {low:g} and {high:g}. A comma parts values, and is no decimal mark."
            )
        return values

    def number(self, low: float, high: float = 1e7) -> float:
        if "," in self.value:
            self.fail("this takes one number, with a decimal point and no comma.")
        return self.numbers(low, high)[0]


@dataclass
class _Block:
    """A Sim, a Layer or a Particle: the line that opens it, its own lines by word, and the blocks inside."""

    head: _Line
    own: dict[str, _Line] = field(default_factory=dict)
    inside: list["_Block"] = field(default_factory=list)

    def add(self, line: _Line, word: str | None = None) -> None:
        if (word := word or line.word) in self.own and squeezed(self.own[word].text) != squeezed(line.text):
            line.fail(f'"{self.own[word].text}" came before it. Keep one of the two.')
        self.own[word] = line

    def needs(self, word: str) -> _Line:
        return self.own.get(word) or self.head.fail(
            f"it has no {word.upper() if len(word) < 3 else word.title()} line."
        )


def _lines(path: Path, text: str) -> list[_Line]:
    lines = []
    for number, raw in enumerate(text.splitlines(), start=1):
        if statement := raw.partition("#")[0].strip(' \t\xa0,;"'):
            key, _, value = statement.partition(":")
            parts = re.fullmatch(r"([a-z]+)(\d{1,9})?", squeezed(key))
            word, index = (parts[1], int(parts[2]) if parts[2] else None) if parts else (key, None)
            lines.append(_Line(f"{path}, line {number}", statement, word, index, value.strip()))
    return lines


def is_fos(text: str) -> bool:
    return bool(re.search(r'(?im)^[ \t"]*(mc|nn|sim[ \t]*\d+)[ \t,;"]*(#.*)?$', "\n".join(text.splitlines())))


def _outline(path: Path, lines: list[_Line]) -> _Block:
    """The file as a block. Its head is the MC or NN line, and its own lines are the header."""
    first = next((i for i, line in enumerate(lines) if line.word in _SOLVERS), len(lines))
    if first == len(lines) or any(line.word in _HEADER + _BODY for line in lines[:first]):
        raise UserError(f"{path}: a FOS input file starts with a line that says MC or NN.")
    file = _Block(lines[first])
    opened = [file]
    owners = {"sim": 0, "upper": 1, "lower": 1, "layer": 1, "matrix": 2, "medium": 2, "t": 2, "particle": 2}
    for line in lines[first + 1 :]:
        if line.word not in _HEADER + _BODY:
            line.fail(f"FOS has no such line. {suggestion(line.word, _HEADER + _BODY)}")
        if (line.index is not None) != (line.word in _NUMBERED):
            line.fail("it needs a number before any colon." if line.index is None else "it needs a colon.")
        declares = line.word in ("particle", "matrix") and line.value
        if declares or line.word in _HEADER:
            file.add(line, f"{line.word} {line.index}" if declares else None)
            continue
        depth = owners.get(line.word, 3)
        if depth >= len(opened):
            line.fail(f"a {('Sim', 'Layer', 'Particle')[len(opened) - 1]} line must come before it.")
        if line.word in ("sim", "layer", "particle"):
            opened[depth:] = [opened[depth], _Block(line)]
            opened[depth].inside.append(opened[-1])
        else:
            opened[depth].add(line)
    return file


class _Translation:
    def __init__(self, file: _Block, inputs: Inputs) -> None:
        self.file, self.inputs = file, inputs
        self.matrix: int | None = None  # FOS keeps a layer's matrix until another is named.
        self.precomputed: dict[str, bool] = {}

    def declared(self, word: str, index: int | None, line: _Line) -> str:
        """The file, page or number that the header gives for a particle or matrix."""
        entry = self.file.own.get(f"{word} {index}") or line.fail(f'the header has no "{word.title()} {index}: FILE".')
        if entry.value not in self.precomputed:
            try:
                is_file = Path(entry.value).suffix.lower() in SUFFIXES or self.inputs.find(entry.value)
                self.precomputed[entry.value] = bool(is_file) and holds_properties(self.inputs.path(entry.value))
            except UserError as error:
                raise UserError(f"{entry.place}: {error}") from None
        if word == "matrix" and self.precomputed[entry.value]:
            entry.fail("a matrix needs wavelength, n and k, but this file has four columns.")
        return entry.value

    def sim(self, block: _Block) -> dict[str, Any]:
        numbers = [layer.head.index or 0 for layer in block.inside]
        if not numbers or numbers != sorted(set(numbers)):
            block.head.fail("it needs layers, with rising numbers from the top.")
        recipe: dict[str, Any] = {"layers": [self.layer(layer) for layer in block.inside]}
        for word, key in (("upper", "above"), ("lower", "below")):
            if line := block.own.get(word):
                if named := re.fullmatch(r"(?:matrix|medium)(\d{1,9})", squeezed(line.value)):
                    recipe[key] = self.declared("matrix", int(named[1]), line)
                elif re.search("[a-z]", line.value.lower()):
                    line.fail('this takes "Matrix" and its number, or a refractive index.')
                else:
                    recipe[key] = line.number(0.01, 100)
                    log.info('%s: "%s" is taken as a refractive index of %g.', line.place, line.text, recipe[key])
        return recipe

    def layer(self, block: _Block) -> dict[str, Any]:
        matrix, medium = block.own.get("matrix"), block.own.get("medium")
        if matrix or self.matrix is None:
            self.matrix = (matrix or medium or block.needs("matrix")).index
        if medium and medium.index != self.matrix:
            medium.fail(
                f'FOS skips this line and keeps Matrix {self.matrix}. Write "Matrix" and the one that you mean.'
            )
        particles, groups = [], iter(block.inside)
        for group in groups:
            shell = next(groups, None) if "c" in group.own else None
            particles += self.particles(group, shell)
        host = self.declared("matrix", self.matrix, matrix or block.head)
        return {"thickness_um": block.needs("t").number(0), "host": host, "particles": particles}

    def particles(self, block: _Block, shell: _Block | None) -> list[dict[str, Any]]:
        material = self.declared("particle", block.head.index, block.head)
        if "c" in block.own or "s" in block.own:
            if not shell or "s" not in shell.own or "s" in block.own or "d" in block.own | shell.own:
                block.head.fail("a core-shell particle is Particle, C, Particle, S and VF, with no D.")
            for line in shell.own.values():
                block.add(line)
        fractions = block.needs("vf").numbers(0, 100)
        if self.precomputed[material] and not shell:
            if sized := block.own.get("d"):
                log.info("%s: %s holds precomputed properties, so D has no effect.", sized.place, material)
            return [{"properties": material, "volume_fraction": block.needs("vf").number(0, 100) / 100}]

        def column(word: str, low: float) -> list[float]:
            values = block.needs(word).numbers(low, 1e4) if word != "std" or word in block.own else [0.0]
            if len(values) != len(fractions) and (word, values) != ("std", [0.0]):
                block.own[word].fail(f"it has {len(values)} values, and VF has {len(fractions)}. Commas part values.")
            return values * (len(fractions) // len(values))

        if shell:
            outer = self.declared("particle", shell.head.index, shell.head)
            kinds = [
                {"material": outer, "diameter_um": core + 2 * wall, "core": material, "core_diameter_um": core}
                for core, wall in zip(column("c", 2e-4), column("s", 0), strict=True)
            ]
        else:
            kinds = [{"material": material, "diameter_um": diameter} for diameter in column("d", 2e-4)]
        return [
            kind | {"volume_fraction": fraction / 100, "diameter_std_um": spread}
            for kind, fraction, spread in zip(kinds, fractions, column("std", 0), strict=True)
        ]


def read_fos(path: Path, text: str, inputs: Inputs) -> FosFile:
    lines = _lines(path, text)
    file = _outline(path, lines)
    if not 1 <= len(file.inside) <= MAX_SIMS:
        raise UserError(f"{path} has {len(file.inside):,} Sims. It needs 1 to {MAX_SIMS:,}.")
    if missing := [word.title() for word in ("start", "end", "interval") if word not in file.own]:
        raise UserError(f"{path}: the header has no {missing[0]} line.")
    span = {
        key: file.own[word].number(1e-9)
        for word, key in (("start", "start_um"), ("end", "stop_um"), ("interval", "step_um"))
    }
    common: dict[str, Any] = {"solver": _SOLVERS[file.head.word], "wavelengths": span}
    if (line := file.own.get("solar")) and line.value:
        common["sun"] = line.value
    if (line := file.own.get("photons")) and (file.head.word == "mc" or line.value not in ("", "0", "1")):
        grouped = re.fullmatch(r"\d{1,3}(,\d{3})+", line.value)
        common["photons"] = int(line.value.replace(",", "")) if grouped else line.number(2, 1e9)

    translation, recipes = _Translation(file, inputs), {}
    for sim in file.inside:
        if (number := sim.head.index or 0) in recipes:
            sim.head.fail("another Sim has this number.")
        recipes[number] = common | translation.sim(sim)
    prefix = re.split(r"[/\\]", file.own["output"].value)[-1] if "output" in file.own else ""
    return FosFile(recipes, prefix or "out", [squeezed(line.text) for line in lines])
