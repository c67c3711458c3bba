"""The `tyndall` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import gc
import logging
import sys
import warnings
from typing import Annotated

import typer

from tyndall.cli import coating, doctor, estimate, jobs, npf, regimes, slurm, soot, sp2
from tyndall.cli.console import Notices, say
from tyndall.core.errors import ResultWarning, RunError, UserError
from tyndall.core.probes import hide_cupy_from_probes
from tyndall.core.version import VERSION

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # Imports make many objects that last, and searching them is slow.
_MISTAKES = (UserError, PermissionError, FileNotFoundError, NotADirectoryError, FileExistsError)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(jobs.app)
app.add_typer(estimate.app)
app.add_typer(slurm.app)
app.add_typer(doctor.app)
app.add_typer(coating.app, name="coating")
app.add_typer(soot.app, name="soot")
app.add_typer(sp2.app, name="sp2")
app.add_typer(regimes.app, name="regimes")
app.add_typer(npf.app, name="npf")


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Particle optics and aerosol science at cluster scale."""
    if version:
        print(f"tyndall {VERSION}")
        raise typer.Exit


def main() -> None:
    """Exit with 2 after a user's mistake, 1 after failed work, and 130 after Ctrl-C."""
    hide_cupy_from_probes()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    log = logging.getLogger("tyndall")
    log.addHandler(Notices())
    log.setLevel(logging.INFO)
    log.propagate = False
    warnings.simplefilter("always", ResultWarning)
    warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
    try:
        app(prog_name="tyndall")
    except (UserError, RunError, OSError) as error:
        say(str(error))
        sys.exit(2 if isinstance(error, _MISTAKES) else 1)
    except MemoryError as error:
        say(f"The memory ran out. Finished work is safe: run the command again with more. {error}")
        sys.exit(1)
    finally:
        gc.freeze()  # Collecting the libraries' objects on the way out would take a sixth of a short command's time.
