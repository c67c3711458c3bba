"""How work is shared out, for code that must not know whether there is a cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Spread(Protocol):
    """A function like `map`, whose calls may run on workers. The results come in the order of the items.

    A call may be run twice, or its result be taken from a run that was cut short. So it must depend
    only on `function` and its item. `name` says which item that is, in a message about its failure.
    """

    def __call__(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        name: Callable[[Item], str] = str,
    ) -> Iterator[Result]: ...


def here(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    name: Callable[[Item], str] = str,
) -> Iterator[Result]:
    """The `Spread` that makes each call in this process, once."""
    return map(function, items)
