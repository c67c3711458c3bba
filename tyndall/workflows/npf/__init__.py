"""New particle formation: classify days of size distributions, and measure each event."""

from typing import TYPE_CHECKING

from tyndall.core.lazy import exports

if TYPE_CHECKING:
    from tyndall.workflows.npf.commands.classify import classify as classify
    from tyndall.workflows.npf.io.files import read as read
    from tyndall.workflows.npf.io.labels import read_labels as read_labels

_HOMES = {"classify": "classifying", "read": "reading", "read_labels": "labels"}
__all__ = [*_HOMES]
__getattr__ = exports(__name__, _HOMES)
