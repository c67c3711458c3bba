"""Opening the model that a job stored, with its notes checked against their type."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from tyndall.core.errors import UserError
from tyndall.surrogates.base import Model, load_model
from tyndall.surrogates.model_file import is_model


class Notes(BaseModel):
    """What a workflow remembers beside a model: its range, its settings, its scores.

    Models of every earlier release must still load. So a new field needs a default, and unknown keys are ignored.
    """

    model_config = ConfigDict(frozen=True)

    def stored(self) -> dict[str, Any]:
        """The notes as `Model.save` takes them. Nested settings are whole, so later defaults cannot reach them."""
        return self.model_dump(include=self.model_fields_set)


NotesT = TypeVar("NotesT", bound=Notes)


def open_model(folder: Path, part: str, notes_type: type[NotesT], workflow: str) -> tuple[Model, NotesT]:
    """The model in `folder / part` and its notes. `folder` is the `model/` of a job of that workflow.

    Args:
        folder: the folder that the user named.
        part: the subfolder of this model, or "" if the job stores only one.
        notes_type: what its notes must hold. Another workflow's model fails this check.
        workflow: the workflow's name, for the message.
    """
    refusal = UserError(f"{folder} is not the model/ folder of a finished {workflow} job.")
    if not is_model(folder / part):
        raise refusal
    model = load_model(folder / part)
    try:
        return model, notes_type.model_validate(model.notes)
    except ValidationError:
        raise refusal from None
