"""Reading sbatch's options: those of a script, of `directives`, and of SBATCH_* variables."""

import itertools
import math
import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from tyndall.core.errors import UserError

SIZE_VARIABLES = (
    "SBATCH_CPUS_PER_GPU",
    "SBATCH_EXCLUSIVE",
    "SBATCH_GPU_BIND",
    "SBATCH_GPUS",
    "SBATCH_GPUS_PER_NODE",
    "SBATCH_GPUS_PER_SOCKET",
    "SBATCH_GPUS_PER_TASK",
    "SBATCH_GRES",
    "SBATCH_MEM_PER_CPU",
    "SBATCH_MEM_PER_GPU",
    "SBATCH_MEM_PER_NODE",
    "SBATCH_TIMELIMIT",
)
"""The variables that say how much a job gets."""

_SIZE_PREFIXES = (
    "--cpus-per-",
    "--exclusive",
    "--gpu",
    "--gres",
    "--licenses",
    "--mem",
    "--mincpus",
    "--nodes",
    "--ntasks",
    "--time",
    "--tmp",
)
_LONG_NAMES = {
    "-a": "--array",
    "-c": "--cpus-per-task",
    "-G": "--gpus",
    "-J": "--job-name",
    "-L": "--licenses",
    "-M": "--clusters",
    "-N": "--nodes",
    "-n": "--ntasks",
    "-p": "--partition",
    "-t": "--time",
    "-W": "--wait",
}
_VARIABLES = {
    "--exclusive": "SBATCH_EXCLUSIVE",
    "--partition": "SBATCH_PARTITION",
    "--time": "SBATCH_TIMELIMIT",
}
_DIRECTIVE_START = "#SBATCH "


@dataclass(frozen=True)
class Option:
    """One option of sbatch.

    Attributes:
        name: its long name, such as "--time".
        value: empty if it has none.
        words: the option as it was written, for a command line.
    """

    name: str
    value: str
    words: tuple[str, ...]

    @property
    def sets_size(self) -> bool:
        """Whether it says how much a job gets, and not where it runs or who pays."""
        return self.name.startswith(_SIZE_PREFIXES)

    def __str__(self) -> str:
        return shlex.join(self.words)


def parse(directives: Iterable[str]) -> list[Option]:
    """The options in lines such as "--exclusive --mem=0" and "-t 30"."""
    groups: list[list[str]] = []
    for directive in directives:
        try:
            words = shlex.split(directive, comments=True)
        except ValueError as error:
            raise UserError(f"cluster.directives: {directive}: {error}.") from None
        for word in words:
            if word.startswith("-"):
                groups.append([word])
            else:
                groups[-1].append(word)
    return [_option(words) for words in groups]


def _option(words: list[str]) -> Option:
    first = words[0]
    if first.startswith("--"):
        name, _, attached = first.partition("=")
    else:
        name = _LONG_NAMES.get(first[:2], first[:2])
        attached = first[2:]
    return Option(name, attached or " ".join(words[1:]), tuple(words))


def of_script(script: str) -> list[Option]:
    """The options in the #SBATCH lines at the head of a script."""
    head = itertools.takewhile(lambda line: line.startswith("#"), script.splitlines())
    lines = [line for line in head if line.startswith(_DIRECTIVE_START)]
    return parse(line.removeprefix(_DIRECTIVE_START) for line in lines)


def command_line(script: str) -> list[str]:
    """A script's options for the command line, the only place where they beat SBATCH_* variables."""
    return [word for option in of_script(script) for word in option.words]


def value_of(name: str, options: Iterable[Option]) -> str | None:
    """The last value that an option is given, or else that of its SBATCH_* variable, if any."""
    values = [option.value for option in options if option.name == name]
    if values:
        return values[-1]
    if name in _VARIABLES:
        return os.environ.get(_VARIABLES[name])
    return None


def seconds(time: str) -> float:
    """A time in any of Slurm's forms: "M", "M:S", "H:M:S", "D-H", "D-H:M" or "D-H:M:S".

    A word such as "infinite" is no limit.
    """
    days, _, clock = time.rpartition("-")
    fields = clock.split(":")
    if not all(field.isdigit() for field in [days or "0", *fields]):
        return math.inf
    units_s = [3600, 60, 1]
    if not days and len(fields) < 3:
        units_s = [60, 1]
    within_day_s = sum(int(field) * unit for field, unit in zip(fields, units_s, strict=False))
    return 86_400 * int(days or 0) + within_day_s


def memory_bytes(memory: str) -> int:
    """The bytes in a size such as "16G" or "600 MB". As in Slurm, a kilobyte has 1,024."""
    number, unit = re.findall(r"\d+|[KMGT]", memory.upper())
    return int(number) * 1024 ** (1 + "KMGT".index(unit))
