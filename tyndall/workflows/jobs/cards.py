"""Whether a worker has a GPU that works."""

from collections.abc import Callable


def card_check(uses_gpu: bool) -> Callable[[], None] | None:
    """What a worker must pass to be given such work."""
    if uses_gpu:
        return check_card
    return None


def check_card() -> None:
    """Raise, with the reason, unless a number can go to this process's card and back."""
    from tyndall.kernels.backend.devices import check_device

    check_device("cuda")

    from tyndall.kernels.backend import gpu

    gpu.xp.asarray([1.0]).item()
