"""Which task starts next, and how often a task is tried."""

import time
from collections import Counter, deque
from collections.abc import Collection, Iterable, Sequence

from tyndall.hpc.task import Failure, Outcome, Task

_MAX_DEATHS = 4  # Workers that may die on one task before it counts as failed.


class Backlog:
    """The tasks that have no final outcome yet. It is true while there are any.

    A task that meets a passing fault gets another try after each of `pauses_s`.
    """

    def __init__(self, tasks: Iterable[Task], pauses_s: Sequence[float]) -> None:
        self._tasks = iter(tasks)
        self._upcoming = next(self._tasks, None)
        self._pauses_s = pauses_s
        self._begun = 0
        self._places: dict[str, int] = {}  # Of the tasks that are begun but not settled, oldest first.
        self._orphans: list[Task] = []  # Their workers have gone.
        self._paused: deque[tuple[float, Task]] = deque()  # Each after the time when it is due.
        self._deaths: Counter[str] = Counter()
        self._faults: Counter[str] = Counter()

    def __bool__(self) -> bool:
        return self._upcoming is not None or bool(self._places)

    @property
    def has_suspects(self) -> bool:
        """Whether one of the tasks may have killed a worker."""
        return bool(self._deaths)

    def take(self, running: Collection[Task], most_ahead: float) -> Task | None:
        """The task to start beside those that are `running`, if any may start now.

        None starts that is `most_ahead` places or more past the oldest unsettled task.
        """
        if self._orphans and self._may_retry(self._orphans[-1], running):
            return self._orphans.pop()
        oldest = next(iter(self._places.values()), self._begun)
        if self._upcoming is not None and self._begun - oldest < most_ahead:
            return self._begin(self._upcoming)
        return self._take_paused(running)

    def settle(self, task: Task, outcome: Outcome) -> bool:
        """Note how a try ended. True if that is final, and False if the task gets another."""
        self._deaths.pop(task.name, None)
        is_passing = isinstance(outcome, Failure) and outcome.passing
        faults = self._faults[task.name]
        if is_passing and faults < len(self._pauses_s):
            self._faults[task.name] += 1
            self._paused.append((time.monotonic() + self._pauses_s[faults], task))
            return False
        self._faults.pop(task.name, None)
        del self._places[task.name]
        return True

    def note_death(self, task: Task) -> Failure | None:
        """Its worker died. Returns its failure if too many have, and otherwise it gets another try."""
        self._deaths[task.name] += 1
        if self._deaths[task.name] < _MAX_DEATHS:
            self.put_back(task)
            return None
        reason = f"{_MAX_DEATHS} workers died on it. It may need more memory or time than a worker has."
        return Failure(task.name, task.inputs, reason)

    def put_back(self, task: Task) -> None:
        """Give a task to the next worker, without holding this try against it."""
        self._orphans.append(task)

    def _begin(self, task: Task) -> Task:
        self._places[task.name] = self._begun
        self._begun += 1
        self._upcoming = next(self._tasks, None)
        return task

    def _take_paused(self, running: Collection[Task]) -> Task | None:
        """It waits for the first tries to end, as they may hold the memory that it lacked."""
        if not self._paused:
            return None
        due, task = self._paused[0]
        first_tries_run = any(other.name not in self._faults for other in running)
        if first_tries_run or time.monotonic() < due:
            return None
        self._paused.popleft()
        return task

    def _may_retry(self, task: Task, running: Collection[Task]) -> bool:
        """A last try has no other retry beside it, or it could fail for that one's crash."""
        running_retries = [other for other in running if other.name in self._deaths]
        if not running_retries:
            return True
        most_deaths = max(self._deaths[each.name] for each in [task, *running_retries])
        return most_deaths < _MAX_DEATHS - 1
