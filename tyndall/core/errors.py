"""How tyndall tells a user that something is wrong."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches

_PASSING_ERRNOS = {
    errno.EAGAIN,
    errno.EBUSY,
    errno.ECONNABORTED,
    errno.ECONNRESET,
    errno.EHOSTDOWN,
    errno.EHOSTUNREACH,
    errno.EINTR,
    errno.EIO,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOMEM,
    errno.ENOTCONN,
    errno.ESHUTDOWN,
    errno.ESTALE,
    errno.ETIMEDOUT,
}


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy, and commands exit with 2."""


class RunError(RuntimeError):
    """Work failed or stalled through no mistake in the input. What finished is kept, and commands exit with 1."""


class ResultWarning(UserWarning):
    """Part of a result is missing or less exact than was asked. The result itself says which part."""


def passing_fault(error: BaseException | None) -> BaseException | None:
    """The fault of the machine behind an error, such as a lack of memory or a lost mount, or None if there is none.

    Such an error says nothing about the input. It must never be stored as a result, and the work is worth a retry.
    """
    while error is not None:
        if isinstance(error, MemoryError):
            return error
        if isinstance(error, OSError) and error.errno in _PASSING_ERRNOS:
            return error
        error = error.__cause__ or error.__context__
    return None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or all of them if none is near."""
    options = list(choices)
    nearest = get_close_matches(word, options, n=1)
    if nearest:
        return f'Did you mean "{nearest[0]}"?'
    return f"Choose from: {', '.join(options)}."
