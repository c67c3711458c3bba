"""Each kind of work that goes to a cluster, as a small real command whose tasks can be told to misbehave."""

import os
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from tests.project import command, toml
from tests.reference import ROOT
from tyndall.cli import app
from tyndall.surrogates.base import load_model
from tyndall.workflows import pipeline


def run_here(line):
    app(line.split(), standalone_mode=False)


def toy_job(project):
    project.write(train={"fans_out": True, "landmarks": 10})


def toy_database(project):
    toy_job(project)
    pipeline.generate(project.job)


def paint(project):
    sheet = "wavelengths = { step_um = 0.5 }\n[[layers]]\nthickness_um = 9\nhost = 1.5\n"
    (project.folder / "paint.toml").write_text(sheet)


def sp2_files(project):
    run_here("sp2 simulate raw --files 3 --particles 60")


def example_inputs(workflow, folder, kept):
    def write(project):
        pipeline.init(workflow, "example")
        Path("raw").mkdir()
        for number, path in enumerate(sorted(Path("example", folder).iterdir())[:kept]):
            shutil.move(path, Path("raw", f"{number}-{path.name}"))

    return write


def read_result():
    return xr.load_dataset("result.nc")


def read_database():
    return xr.open_zarr("out/database.zarr").load()


def read_models():
    x = np.linspace(-1, 1, 9)[:, None]
    return xr.Dataset({name: ("x", load_model(f"out/model/{name}").predict(x)[:, 0]) for name in ("first", "forest")})


@dataclass(frozen=True)
class Kind:
    """`victims` has words from the inputs of one task of each sort, in the order of their starts."""

    prepare: Callable
    line: str
    victims: tuple[str, ...]
    read: Callable = read_result


KINDS = {
    "blocks": Kind(toy_job, "generate job.toml", ("block 4 ",), read_database),
    "sweep": Kind(paint, "coating sweep paint.toml --vary thickness_um=1:12:1 -o result.nc", ("block 2 ",)),
    "sp2 report": Kind(sp2_files, "sp2 report raw -o result.nc", ("x003.sp2b",)),
    "npf classify": Kind(example_inputs("npf", "station", 2), "npf classify raw -o result.nc", ("raw/1-", "scans of")),
    "regimes cluster": Kind(
        example_inputs("regimes", "aeronet", 2),
        "regimes cluster raw -k 3 --runs 2 -o result.nc",
        ("raw/1-", "k-means with k = 3", "stability test"),
    ),
    "training": Kind(
        toy_database,
        "train job.toml",
        ("fold 2 of the search's candidate 2", "block 1 of the training rows", "trees from number 21"),
        read_models,
    ),
}


class Work:
    """One kind, in the project's folder. All its paths are relative."""

    def __init__(self, kind, project, monkeypatch):
        self.kind = kind
        self.project = project
        self.victim = kind.victims[-1]
        self.orders = project.control / "orders"
        self.orders.mkdir()
        self.log = project.control / "tasks.log"
        self.log.touch()
        monkeypatch.chdir(project.folder)
        monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests" / "toy" / "steering"), prepend=os.pathsep)
        kind.prepare(project)

    def order(self, action, victim, how_often="once"):
        number = len(list(self.orders.iterdir()))
        (self.orders / f"{action}.{how_often}.{number}").write_text(victim)

    def line(self, cluster):
        Path("profile.toml").write_text(toml({"cluster": cluster}))
        return f"{self.kind.line} --cluster profile.toml"

    def run(self, cluster):
        """With this process as the driver."""
        run_here(self.line(cluster))

    def command(self, cluster):
        return command(*self.line(cluster).split())

    def take_starts(self):
        """How often a task with each `inputs` has begun in another process, since this was last asked."""
        lines = self.log.read_text().splitlines()
        self.log.write_text("")
        return Counter(line.partition(" ")[2] for line in lines)

    def places(self):
        """The Slurm jobs, or else the processes, that have begun a task."""
        return {line.partition(" ")[0] for line in self.log.read_text().splitlines()}

    def assert_as_if_undisturbed(self):
        found = self.kind.read()
        assert [path.name for path in Path().glob(".*")] == []
        assert not Path("out/.checkpoints/").exists() or self.kind.line.startswith("generate")
        Path("result.nc").unlink(missing_ok=True)
        shutil.rmtree("out", ignore_errors=True)
        if self.kind.line.startswith("train"):
            pipeline.generate("job.toml")
        run_here(self.kind.line)
        xr.testing.assert_allclose(found, self.kind.read(), rtol=1e-9)
