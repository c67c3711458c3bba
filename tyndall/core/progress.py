"""How long work reports its progress, without knowing who is watching."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the name of a stage, the amount done and the total."""


def silent(stage: str, done: int, total: int) -> None:
    """The default `Progress`."""
