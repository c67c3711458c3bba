"""A workflow that uses every stage and both kinds of block, and that can be told to misbehave.

The folder in TOY_CONTROL steers it from outside the job, so the job's identity stays the same. Each block logs
its start in `started/`. It then waits while `hold-N` exists, raises if `raise-N` does, and dies if `die-N` does.
"""

import json
import os
import signal
import time
import uuid
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from tyndall import UserError
from tyndall.hpc.layout import Layout, Variable
from tyndall.surrogates.base import load_model
from tyndall.surrogates.forest import ForestSettings, fit_forest
from tyndall.surrogates.krr import KRRSettings, fit_krr
from tyndall.workflows.workflow import DatabaseSettings, Workflow


class Settings(DatabaseSettings):
    gain: float = 2.0
    seconds: float = 0.0
    bins: int = 3
    calibration: Path | None = None


class Train(KRRSettings):
    labels: Path | None = None
    fans_out: bool = False


def obey(name):
    control = Path(os.environ["TOY_CONTROL"])
    (control / "started" / f"{name}.{os.getpid()}.{uuid.uuid4().hex}").write_text(json.dumps(dict(os.environ)))
    deadline = time.monotonic() + 300
    while (control / f"hold-{name}").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    if (control / f"raise-{name}").exists():
        raise ArithmeticError("told to fail")
    if (control / f"die-{name}").exists():
        os.kill(os.getpid(), signal.SIGKILL)


def prepare(job):
    obey("prepare")
    return {"offset": 0.5}


def layout(settings, prepared):
    variables = {
        "x": Variable("m", "input"),
        "y": Variable("m", "output"),
        "zero": Variable("1", "equal to the fill value", "int16"),
        "time": Variable("seconds since 2020-01-01", "time", "int64"),
        "kind": Variable("1", "sign", "str"),
        "spectrum": Variable("1", "powers of x", "float32", ("bin",)),
    }
    return Layout(variables, {"bin": (Variable("nm", "bin"), np.arange(settings.bins, dtype=float))})


def columns(settings, prepared, x):
    return {
        "x": x,
        "y": settings.gain * x + prepared["offset"],
        "zero": np.zeros(len(x)),
        "time": (86400 * abs(x)).astype(int),
        "kind": np.where(x < 0, "negative", "pösitive"),
        "spectrum": np.sin(x[:, None] * np.arange(settings.bins)),
    }


def simulate(settings, prepared, rows, seed):
    obey(rows.start // settings.block_size)
    time.sleep(settings.seconds)
    return columns(settings, prepared, np.random.default_rng(seed).normal(size=len(rows)))


def read(settings, prepared, path):
    obey(path.stem)
    try:
        return columns(settings, prepared, np.array(path.read_text().split(), float))
    except ValueError as error:
        raise UserError(f"not numbers: {error}") from None


def finalize(stage):
    obey("finalize")
    return {"summary": xr.Dataset({"mean_y": float(stage.rows["y"].mean())})}


def train(stage, folder):
    obey("train")
    x, y = (da.asarray(stage.rows[name].data)[:, None] for name in "xy")
    if stage.job.train.fans_out:
        train_on_workers(stage, x.rechunk(20), y.rechunk(20), folder)
        return
    with stage.cluster() as client:
        model = fit_krr(x, y, stage.job.train, client)
    model.save(folder / "first", {"mean_y": float(stage.products["summary"]["mean_y"]), "workers": bool(client)})
    model.save(folder / "second")


def train_on_workers(stage, x, y, folder):
    """A search, a pass over streamed blocks, and a forest."""
    from tyndall.surrogates.search import search

    rows = da.compute(x, y)
    found = search(*rows, stage.job.train, {"gamma": [0.1, 1.0]}, folds=2, client=stage.spread)
    fit_krr(x, y, found.best, stage.spread).save(folder / "first")
    fit_forest(*rows, ForestSettings(trees=30), stage.spread).save(folder / "forest")


def report(stage, folder):
    from tyndall.workflows.report import Section

    return [Section("Toy", table=pd.DataFrame([load_model(folder / "first").notes]))]


WORKFLOW = Workflow(
    physics_version=1,
    database_settings=Settings,
    train_settings=Train,
    example=Path(__file__).parent / "example",
    layout=layout,
    prepare=prepare,
    simulate=simulate,
    read=read,
    finalize=finalize,
    train=train,
    report=report,
    spreads=lambda job: True,
)
