"""`tyndall estimate`."""

import json
import math
import time
from dataclasses import asdict, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from tyndall.cli.console import progress_bars, say
from tyndall.cli.jobs import JobDevice, JobFile
from tyndall.cli.options import Cluster

if TYPE_CHECKING:
    from tyndall.workflows.estimate import Estimate
    from tyndall.workflows.jobs.job import Job

app = typer.Typer()

Seconds = Annotated[float, typer.Option(help="How long to go on timing, if the blocks differ much.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON, for a script.")]


@app.command()
def estimate(
    job: JobFile,
    cluster: Cluster = None,
    device: JobDevice = None,
    seconds: Seconds = 60.0,
    as_json: AsJson = False,
) -> None:
    """Time a few blocks, and say what the database will cost. Nothing is written."""
    from tyndall.workflows import estimate as planning
    from tyndall.workflows import pipeline

    loaded = pipeline.load_job(job, cluster, database=device)
    start_up_s = time.process_time()  # `tyndall generate` takes as long to load.
    with progress_bars() as progress:
        cost = planning.estimate(loaded, progress, seconds=seconds)
    if cost:
        cost = replace(cost, wall_s=cost.wall_s + start_up_s, core_hours=cost.core_hours + start_up_s / 3600)
    if as_json:
        print(json.dumps(cost and asdict(cost), indent=2))
    elif loaded.sources:
        print("This job trains on finished databases, so it has no blocks to compute.")
    elif cost is None:
        print("No block is missing, so the database costs nothing more.")
    else:
        _print_cost(loaded, cost)


def _print_cost(job: "Job", cost: "Estimate") -> None:
    from rich.filesize import decimal

    place = f"the {job.cluster.kind} cluster's workers: {cost.workers}, with cores for each: {cost.threads}"
    if job.cluster.kind == "slurm":
        place += ", and any wait in the queue"
    print(f"Blocks:     {cost.blocks:,} to compute, of {cost.block_s:.3g} s each")
    print(f"Core-hours: {_rounded(cost.core_hours)}")
    print(f"Wall time:  {timedelta(seconds=round(cost.wall_s))} on {place}")
    print(f"Memory:     {decimal(int(cost.worker_bytes))} a worker, {decimal(int(cost.driver_bytes))} the command")
    print(f"Disk:       {decimal(int(cost.disk_bytes))} in {cost.files:,} files, for {cost.rows:,} rows")
    if cost.block_size:
        print(f"Suggested:  block_size = {cost.block_size}")
    where = "its workers" if job.cluster.kind == "scheduler" else "this machine"
    print(f"Timed:      {cost.timed_rows:,} rows on {where}, {_certainty(cost)}. Training comes on top.")
    if job.database.grow:
        print("Growth:     this is for the whole budget, at uniform points. Each round also trains the network.")
    for warning in cost.warnings:
        say(f"Warning: {warning}")


def _rounded(value: float) -> str:
    """Three digits, and no exponent."""
    decimals = max(2 - math.floor(math.log10(value)), 0)
    return f"{value:,.{decimals}f}"


def _certainty(cost: "Estimate") -> str:
    if cost.uncertainty is None:
        return "too few to say how well"
    return f"to within about {max(cost.uncertainty, 0.01):.0%}"
