"""How tyndall tells a user that something is wrong."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy, and commands exit with 2."""


class RunError(RuntimeError):
    """Work failed or stalled through no mistake in the input. What finished is kept, and commands exit with 1."""


class ResultWarning(UserWarning):
    """Part of a result is missing or less exact than was asked. The result itself says which part."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or all of them if none is near."""
    options = list(choices)
    if nearest := get_close_matches(word, options, n=1):
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(options)}."
