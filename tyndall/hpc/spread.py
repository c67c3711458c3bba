"""`map` on the runner: calls that return something, with their results in order."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import cloudpickle

from tyndall.core.errors import RunError, UserError
from tyndall.core.spread import Item, Result
from tyndall.hpc.journal import Journal, fingerprint
from tyndall.hpc.pool import Pool
from tyndall.hpc.runner import outcomes
from tyndall.hpc.task import Failure, Task

_AHEAD_PER_SLOT = 4  # Enough to keep workers busy, and few enough that results do not pile up.


@dataclass(frozen=True)
class Spreader:
    """The `Spread` of a pool's workers. The first call that fails for good stops it.

    With a `journal`, a later run makes only the calls that this one did not finish.
    """

    pool: Pool
    journal: Journal | None = None

    def __call__(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        name: Callable[[Item], str] = str,
    ) -> Iterator[Result]:
        return _Calls(self.pool, self.journal, function, name).results(items)


class _Call(NamedTuple):
    place: int
    item: Any


class _Calls:
    """One function, called on each of some items."""

    def __init__(
        self,
        pool: Pool,
        journal: Journal | None,
        function: Callable[[Any], Any],
        name: Callable[[Any], str],
    ) -> None:
        self.pool = pool
        self.journal = journal
        self.function = function
        self.name = name
        self.next_place = 0
        self.keys: dict[int, str] = {}  # By place, until the result is handed on.
        self.ready: dict[int, bytes | None] = {}  # Likewise. None for a result that waits in the journal.

    def results(self, items: Iterable[Any]) -> Iterator[Any]:
        """Each item's result, in order. No worker starts if the journal has them all."""
        calls = self._calls_to_make(items)
        first = next(calls, None)
        yield from self._next_in_order()
        if first is None:
            return
        with ExitStack() as stack:
            workers = self.pool.workers()
            function = self.function
            if workers is not None:
                function = stack.enter_context(workers.sharing(function))
            tasks = (self._task(function, call) for call in chain([first], calls))
            for outcome in stack.enter_context(closing(outcomes(tasks, workers, _AHEAD_PER_SLOT))):
                if isinstance(outcome, Failure):
                    raise self._error(outcome)
                assert isinstance(outcome.value, bytes)
                self._keep(int(outcome.name), outcome.value)
                yield from self._next_in_order()

    def _calls_to_make(self, items: Iterable[Any]) -> Iterator[_Call]:
        """Those that the journal lacks. The others are noted as ready on the way."""
        calls = (_Call(place, item) for place, item in enumerate(items))
        if self.journal is None:
            yield from calls
            return
        function_fingerprint = fingerprint(self.function)
        for call in calls:
            key = self.journal.key(function_fingerprint, call.item)
            self.keys[call.place] = key
            if self.journal.read(key) is None:
                yield call
            else:
                self.ready[call.place] = None

    def _task(self, function: Callable[[Any], Any], call: _Call) -> Task:
        return Task(str(call.place), self.name(call.item), partial(_pickled_result, function, call.item))

    def _keep(self, place: int, result: bytes) -> None:
        self.ready[place] = result
        if self.journal is not None:
            self.journal.write(self.keys[place], result)

    def _next_in_order(self) -> Iterator[Any]:
        while self.next_place in self.ready:
            result = self.ready.pop(self.next_place)
            if self.journal is not None:
                key = self.keys.pop(self.next_place)
                result = result or self.journal.read(key)
            if result is None:
                raise RunError("A finished result vanished from the disk. Run the command again.")
            self.next_place += 1
            yield pickle.loads(result)

    def _error(self, failure: Failure) -> Exception:
        if failure.mistake is not None:
            return UserError(failure.mistake)
        message = f"The work on {failure.inputs} failed. {failure.error}"
        if self.journal is not None and failure.traceback:
            message += f"\nThe details are in {self.journal.note_traceback(failure.traceback)}."
        error = RunError(message)
        error.add_note(failure.traceback)
        return error


def _pickled_result(function: Callable[[Any], Any], item: Any) -> bytes:
    return cloudpickle.dumps(function(item))
