"""What a workflow gives a search."""

from typing import NamedTuple

from tyndall.surrogates.base import LearnerSettings
from tyndall.workflows.jobs.problems import Problem


class Network(NamedTuple):
    """A network whose settings are to be found. `Workflow.networks` yields these.

    Attributes:
        name: unlike that of the job's other networks. `best_settings` takes it, and the report shows it.
        problem: its training and validation rows. No test row may be among them.
        settings: the values of the keys that are not searched.
    """

    name: str
    problem: Problem
    settings: LearnerSettings
