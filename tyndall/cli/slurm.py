"""Commands that hand a job to Slurm."""

from pathlib import Path
from typing import Annotated

import typer

from tyndall.cli.console import progress_bars
from tyndall.cli.jobs import DropMissing, JobDevice, JobFile
from tyndall.cli.options import Cluster

app = typer.Typer()


@app.command()
def submit(
    job: JobFile,
    cluster: Cluster = None,
    device: JobDevice = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the batch scripts, and do nothing else.")] = False,
    drop_missing: DropMissing = False,
) -> None:
    """Do the work of `run` as Slurm batch jobs, and return at once."""
    from tyndall.workflows import submission
    from tyndall.workflows.jobs.file import load_job

    loaded = load_job(job, cluster, database=device, train=device)
    if dry_run:
        print("\n".join(submission.scripts(loaded).values()))
    else:
        print(submission.submit(loaded, drop_missing=drop_missing))


@app.command()
def cancel(job: JobFile) -> None:
    """End a job's Slurm jobs. Finished blocks and checkpoints stay."""
    from tyndall.workflows import submission

    count = submission.cancel(job)
    print(f"Cancelled {count} Slurm jobs. `tyndall submit {job}` continues.")


@app.command(hidden=True)
def step(name: str, ticket: Path) -> None:
    """What the batch scripts of `submit` run."""
    from tyndall.workflows import submission

    with progress_bars() as progress:
        submission.run_step(name, ticket, progress)
