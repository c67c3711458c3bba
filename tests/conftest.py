import gc
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from tests.project import Project, require
from tests.reference import ROOT
from tyndall.hpc.slurm import commands

gc.set_threshold(50_000)  # Compiling and importing make many objects that last, and searching them is slow.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of outside data. CI must have it."""
    folder = Path(os.environ.get("TYNDALL_DATA", ROOT.parent / "shared" / "data")).resolve()
    require(folder.is_dir(), f"no real data in {folder}: set TYNDALL_DATA")
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A toy job of six blocks, in a folder whose name a careless script would trip on."""
    folder, control = tmp_path / "my runs $HOME 100%j 'a' \"b\"", tmp_path / "control"
    folder.mkdir()
    (control / "started").mkdir(parents=True)
    plugin = ROOT / "tests" / "toy" / "plugin"
    monkeypatch.syspath_prepend(plugin)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(plugin), str(ROOT)]))
    monkeypatch.setenv("TOY_CONTROL", str(control))
    made = Project(folder, control)
    made.write(database={"samples": 55, "block_size": 10, "seed": 3})
    yield made
    for process in made.processes:
        process.kill()
    for order in control.glob("hold-*"):
        order.unlink()


@pytest.fixture
def site(project):
    """The toy job, on the Slurm sandbox that all tests share."""
    is_set = shutil.which("scontrol") and "SLURM_CONF" in os.environ
    config = (
        is_set and subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True, timeout=60).stdout
    )
    require(config and "= sandbox" in config, "needs the Slurm sandbox: see .ci/slurm-sandbox")
    project.write(cluster={"kind": "slurm", "workers": 2, "interface": "lo"})
    yield project
    for ticket in project.output.glob("slurm/ticket-*.json"):
        ticket.unlink()
    commands.scancel(project.output, commands.ROLES)


@pytest.fixture(scope="session")
def private_namespace():
    """A command prefix that gives a process its own mounts, and a network with nothing but loopback."""
    prefix = ["unshare", "--map-root-user", "--mount", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    require(shutil.which("unshare") and subprocess.run([*prefix, "true"]).returncode == 0, "needs unshare and ip")
    return prefix


MARKS_BY_FIXTURE = {"data": "realdata", "site": "slurm", "browser": "browser"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark each test by what its fixtures need, so that `-m` can leave it out."""
    for item in items:
        for fixture, mark in MARKS_BY_FIXTURE.items():
            if fixture in item.fixturenames:
                item.add_marker(mark)
