"""Timing one piece of a database's work, on the worker that does it. Nothing is stored."""

import resource
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from numpy.typing import ArrayLike

from tyndall.core.errors import UserError
from tyndall.hpc.layout import Arrays, Layout, row_count

_BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
_RETURNED_SHARE_OF_A_CHUNK = 0.25


@dataclass(frozen=True)
class Piece:
    """Some rows of one block to simulate, or one file to read.

    Attributes:
        name: how a message refers to it.
        size: what its time is taken to go with: its rows, or the file's bytes.
        compute: gives its arrays.
        may_be_rejected: whether a `UserError` means only that it has no rows.
    """

    name: str
    size: int
    compute: Callable[[], Mapping[str, ArrayLike]]
    may_be_rejected: bool = False


@dataclass(frozen=True)
class Timing:
    """What a piece took.

    Attributes:
        size: the piece's.
        seconds: of the clock, without any time in the compiler.
        loading_s: the time to load compiled kernels, which each process spends once.
        compiling_s: the time to compile kernels, which is spent once for good.
        peak_bytes: the most memory that its process has had.
        rows: how many it gave.
        sample: the first of them, or none.
    """

    size: int
    seconds: float
    loading_s: float
    compiling_s: float
    peak_bytes: int
    rows: int
    sample: Arrays


def time_piece(layout: Layout, piece: Piece) -> Timing:
    """Compute the piece. The time in the compiler is told apart."""
    from numba.core import event

    in_the_compiler: list[float] = []
    compiling: list[float] = []
    start = time.perf_counter()
    with (
        event.install_timer("numba:compiler_lock", in_the_compiler.append),
        event.install_timer("numba:compile", compiling.append),
    ):
        arrays = _arrays_of(piece, layout)
    elapsed_s = time.perf_counter() - start

    returned = slice(max(int(_RETURNED_SHARE_OF_A_CHUNK * layout.full_chunk_rows), 1))
    return Timing(
        size=piece.size,
        seconds=elapsed_s - sum(in_the_compiler),
        loading_s=sum(in_the_compiler) - sum(compiling),
        compiling_s=sum(compiling),
        peak_bytes=peak_bytes(),
        rows=row_count(arrays) if arrays else 0,
        sample={name: values[returned] for name, values in arrays.items()},
    )


def peak_bytes() -> int:
    """The most memory that this process has had."""
    return _BYTES_PER_RSS_UNIT * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _arrays_of(piece: Piece, layout: Layout) -> Arrays:
    try:
        return layout.conform(piece.compute())
    except UserError:
        if piece.may_be_rejected:
            return {}
        raise
