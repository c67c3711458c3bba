"""The rounds of a job and why they stopped, in words, for `status` and the report."""

from dataclasses import dataclass

from tyndall.hpc.database import Database
from tyndall.hpc.grown import GrownDatabase, Round
from tyndall.workflows.growth import FEWEST_VALIDATION_ROWS, MEASURE_NAMES, GrowSettings
from tyndall.workflows.jobs.job import Job


@dataclass(frozen=True)
class GrowthStatus:
    """How far a database has grown.

    Attributes:
        rounds: those that are chosen, each with its rows and the errors after it.
        stopped_by: "error" or "budget" if no round follows these, and otherwise "".
        settings: the table `[database.grow]`.
        budget: `samples`.
    """

    rounds: list[Round]
    stopped_by: str
    settings: GrowSettings
    budget: int

    @property
    def outcome(self) -> str:
        """A sentence that says why the growth stops, or how far it will go."""
        budget = f"the budget of {self.budget:,} rows"
        if self.settings.error is None:
            if self.stopped_by:
                return f"The last round reaches {budget}."
            return f"It grows on to {budget}."

        goal = f"{MEASURE_NAMES[self.settings.measure]} error of {self.settings.error:g}"
        if self.stopped_by == "error":
            return f"It stopped at {self.rounds[-1].rows.stop:,} rows, within the stated {goal} on the validation rows."
        if self.stopped_by == "budget":
            judged = f"on {FEWEST_VALIDATION_ROWS} validation rows or more"
            return f"The last round reaches {budget}. No round before it met the stated {goal} {judged}."
        return f"It grows on to the stated {goal}, or to {budget}."

    def lines(self) -> list[str]:
        """A line for each round, and then the outcome."""
        return [*map(describe_round, self.rounds), self.outcome]


def growth_of(job: Job, database: Database) -> GrowthStatus | None:
    """The rounds of the job's database, or None if it does not grow in rounds."""
    if not isinstance(database, GrownDatabase):
        return None
    return GrowthStatus(database.rounds, database.stopped_by, job.database.grow, database.budget)


def describe_round(one: Round) -> str:
    """Its rows, and the errors after it if they are known."""
    text = f"round {one.number}, to {one.rows.stop:,} rows"
    if not one.errors:
        return text
    errors = ", ".join(f"{name} {one.errors[measure]:.2g}" for measure, name in MEASURE_NAMES.items())
    return f"{text}: errors on {one.errors['rows']:,} validation rows: {errors}"
