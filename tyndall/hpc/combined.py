"""The database of a job that has none of its own: finished ones of other jobs, which it only reads."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import xarray as xr

from tyndall.core import digest
from tyndall.core.errors import RunError, UserError
from tyndall.hpc import joining, stored_products
from tyndall.hpc.database import Compute, Database, Definition, Fault, Packing
from tyndall.hpc.layout import Layout
from tyndall.hpc.runner import Task
from tyndall.hpc.source import Source
from tyndall.hpc.store import Header

_UNFINISHED = "it is unfinished. Let its own job end, and copy it again if this is a copy"


def in_order(sources: Sequence[Source]) -> list[Source]:
    """By what they hold, so that neither their order in a job nor their places change a model."""
    return sorted(sources, key=lambda source: (source.seed or 0, -source.rows, digest.of_value(source.header)))


class CombinedDatabase(Database):
    """The rows of some sources that fit together. Nothing is ever missing, computed or stored.

    Args:
        folder: the job's output folder.
        sources: all simulated, or all read from files.
        row_identity: the variables that tell an archive's rows apart, if two copies must be refused.
        uses_products: whether the job reads the products that the sources hold.

    Attributes:
        sources: in the order of their rows.
        used: those whose rows count. Any other adds none.
    """

    def __init__(
        self,
        folder: Path,
        sources: Sequence[Source],
        row_identity: Sequence[str] = (),
        uses_products: bool = False,
    ) -> None:
        self.sources = in_order(sources)
        self.used = [source for source in self.sources if self.holder_of(source) is source]
        self._row_identity = row_identity
        self._uses_products = uses_products
        super().__init__(folder, blocks=sum(map(_blocks_of, self.used)))

    def holder_of(self, source: Source) -> Source:
        """The source whose rows stand for this one's: the longest of its seed, or the first of equal archives."""
        if source.seed is None:
            return next(other for other in self.sources if other.root == source.root)
        return next(other for other in self.sources if other.seed == source.seed)

    def is_finished(self, definition: Definition) -> bool:
        return all(source.is_finished for source in self.sources)

    def check_finished_sources(self) -> None:
        for source in self.sources:
            if not source.is_finished:
                raise UserError(f"{source.location}: {_UNFINISHED}.")

    def check_unchanged(self) -> None:
        for source in self.used:
            if source.has_changed():
                raise RunError(f"{source.location} changed while it was read. Run again once its job has ended.")

    def faults(self) -> list[Fault]:
        return [
            Fault(f"{source.location}: {fault}", record=None)
            for source in self.sources
            for fault in self._faults_of(source)
        ]

    def _faults_of(self, source: Source) -> list[str]:
        if not source.is_finished:
            return [_UNFINISHED]
        if self._uses_products:
            return source.faults() + stored_products.faults(source.place)
        return source.faults()

    def fingerprint(self) -> str:
        parts: list[object] = [source.fingerprint for source in self.used]
        if self._uses_products:
            parts += [stored_products.listed(source.place) for source in self.used]
        return digest.of_value(parts)

    def open(self) -> xr.Dataset:
        """All rows, lazily. Simulated ones have the coordinate `row_seed`, and `row_key` repeats among them."""
        self.check_finished_sources()
        if self.used[0].seed is None:
            return joining.join_archives(self.used, self._row_identity)
        return joining.join_simulated(self.used)

    def products(self, name: str) -> list[xr.Dataset]:
        """The product of that name that each source holds."""
        return [stored_products.load(source.place, name) for source in self.used]

    # There is no work on blocks.

    def missing(self) -> list[int]:
        return []

    def begin(self, definition: Definition) -> None:
        self.check_finished_sources()

    def tasks(self, blocks: Sequence[int], definition: Definition, compute: Compute) -> Iterator[Task]:
        return iter(())

    def unseal(self, definition: Definition) -> None:
        return

    def finish(self, definition: Definition) -> None:
        return

    def block_name(self, block: int) -> str:
        return f"block {block}"

    def _chunk_name(self, chunk: int) -> str:
        return f"chunk {chunk}"

    def _sealed(self) -> dict[int, str]:
        return {}

    def _packings(self) -> Iterator[Packing]:
        return iter(())

    def _part_names(self) -> dict[Path, str]:
        return {}

    def _extent(self, layout: Layout) -> tuple[Layout, Header]:
        return layout, {}


def _blocks_of(source: Source) -> int:
    if source.seed is None:
        return source.arrays["file"]["shape"][0]
    return math.ceil(source.rows / source.settings["database"]["block_size"])
