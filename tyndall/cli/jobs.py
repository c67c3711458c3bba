"""Commands on a job file."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from tyndall.cli.console import progress_bars
from tyndall.cli.options import Cluster

app = typer.Typer()

JobFile = Annotated[Path, typer.Argument(metavar="JOB", help="The job file.")]
Device = Annotated[str | None, typer.Option(help="cpu or cuda, for the stages that this command runs.")]
DropMissing = Annotated[
    bool, typer.Option("--drop-missing", help="Give up the data of input files that have vanished, and go on.")
]


@app.command()
def init(workflow: str) -> None:
    """Write a workflow's example job, and its inputs, in this folder."""
    from tyndall.workflows import pipeline

    print(f"Wrote {', '.join(map(str, pipeline.init(workflow)))}. Next: tyndall run job.toml")


@app.command()
def run(job: JobFile, cluster: Cluster = None, device: Device = None, drop_missing: DropMissing = False) -> None:
    """Generate, train and report. Only what is missing is done."""
    generate(job, cluster, device, drop_missing)
    train(job, cluster, device)


@app.command()
def generate(job: JobFile, cluster: Cluster = None, device: Device = None, drop_missing: DropMissing = False) -> None:
    """Compute the database's missing blocks."""
    from tyndall.workflows import pipeline

    loaded = pipeline.load_job(job, cluster, database=device)
    with progress_bars() as progress:
        computed = pipeline.generate(loaded, progress, drop_missing=drop_missing)
    print(
        f"Database: {loaded.output / 'database.zarr'} ({f'blocks computed: {computed}' if computed else 'up to date'})"
    )


@app.command()
def train(
    job: JobFile,
    cluster: Cluster = None,
    device: Device = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="Use the finished part of an unfinished database.")
    ] = False,
) -> None:
    """Train the model and write the report. Nothing is done if both are up to date."""
    from tyndall.workflows import pipeline

    loaded = pipeline.load_job(job, cluster, train=device)
    with progress_bars() as progress:
        trained = pipeline.train(loaded, progress, partial=partial)
    print(f"Model:    {loaded.model_folder} ({'trained' if trained else 'up to date'})")
    print(f"Report:   {loaded.output / 'report.html'}")


@app.command()
def status(job: JobFile) -> None:
    """Show how far a job has got."""
    from tyndall.workflows.status import job_status

    state = job_status(job)
    print(f"Blocks:   {state.done}/{state.blocks} done")
    if state.blocks_per_s:
        print(f"Rate:     {3600 * state.blocks_per_s:,.1f} blocks an hour in the latest run")
    if state.seconds_left:
        print(f"Left:     {timedelta(seconds=round(state.seconds_left))} at that rate")
    print(f"Database: {state.database}")
    if state.outdated:
        print("Physics:  of an earlier version, so the database can be trained on, but not added to")
    print(f"Model:    {state.model}")
    listed = {
        "Failed:  ": state.failures,
        "Vanished:": state.vanished,
        "Left out:": [f"{name}: {reason}" for name, reason in state.rejected.items()],
        "Slurm:   ": state.slurm,
    }
    for label, lines in listed.items():
        for line in lines[:20] + [f"and {len(lines) - 20} more"] * (len(lines) > 20):
            print(label, line)


@app.command()
def verify(
    job: JobFile,
    cluster: Cluster = None,
    repair: Annotated[bool, typer.Option("--repair", help="Redo damaged, missing and left-out blocks.")] = False,
) -> None:
    """Check the database's checksums. The exit status is 1 if anything is damaged or missing."""
    from tyndall.workflows import pipeline
    from tyndall.workflows.jobs import stages

    loaded = pipeline.load_job(job, cluster)
    problems = pipeline.verify(loaded)
    print("\n".join(problems) or "The database is complete, and every checksum matches.", flush=True)
    if problems and not repair:
        print(f"To compute what is damaged or missing: tyndall verify --repair {job}")
        raise typer.Exit(1)
    if repair and (problems or stages.database_of(loaded).rejected()):
        with progress_bars() as progress:
            pipeline.repair(loaded, progress)
        print("Repaired: every checksum now matches.")
