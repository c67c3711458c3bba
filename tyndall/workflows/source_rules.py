"""What a workflow says about training on finished databases, which a job names in `from`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SourceRules:
    """How a workflow's databases combine. By default, all of its own keys of `[database]` must be alike.

    Attributes:
        may_differ: the keys, of `[database]` or of what was prepared, that only served to make the rows.
        may_set: the keys that only `finalize` and `train` use, which a job may therefore set anew.
        row_identity: the variables that tell an archive's rows apart, if its test rows are drawn by `row_key`.
            Databases that hold one row under two keys are then refused.
        prepare: takes the job, where it is started. It stands in for the stage of that name, which does not run.
    """

    may_differ: tuple[str, ...] = ()
    may_set: tuple[str, ...] = ()
    row_identity: tuple[str, ...] = ()
    prepare: Callable[[Any], object] | None = None
