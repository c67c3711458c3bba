"""The single-particle soot photometer: from raw records to the mixing state of black carbon."""

from typing import TYPE_CHECKING

from tyndall.core.lazy import exports

if TYPE_CHECKING:
    from tyndall.workflows.sp2.commands.calibrate import calibrate as calibrate
    from tyndall.workflows.sp2.commands.process import process as process
    from tyndall.workflows.sp2.commands.process import process_to_file as process_to_file
    from tyndall.workflows.sp2.commands.report import report as report
    from tyndall.workflows.sp2.commands.simulate import simulate as simulate
    from tyndall.workflows.sp2.commands.watch import watch as watch
    from tyndall.workflows.sp2.io.dataset import iter_sp2b as iter_sp2b
    from tyndall.workflows.sp2.io.dataset import read_sp2b as read_sp2b
    from tyndall.workflows.sp2.io.hk import read_hk as read_hk
    from tyndall.workflows.sp2.io.ini import read_ini as read_ini

_HOMES = {
    "calibrate": "calibrating",
    "iter_sp2b": "reading",
    "process": "processing",
    "process_to_file": "processing",
    "read_hk": "housekeeping",
    "read_ini": "acquisition",
    "read_sp2b": "reading",
    "report": "products",
    "simulate": "campaign",
    "watch": "watching",
}
__all__ = [*_HOMES]
__getattr__ = exports(__name__, _HOMES)
