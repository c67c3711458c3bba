import os
import random
import shutil
import subprocess
import tempfile

import pytest

from tests.reference import ROOT
from tyndall.hpc.slurm import commands


@pytest.fixture
def wrap_sbatch(site, monkeypatch):
    """Puts shell lines before and after the real sbatch."""
    real = shutil.which("sbatch")
    wrapper = site.control / "bin" / "sbatch"
    wrapper.parent.mkdir()
    monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")
    monkeypatch.setenv("FOLDER_HASH", commands.job_name(site.output, "").rpartition("-")[2])

    def wrap(before="", after="", words=""):
        wrapper.write_text(f'#!/bin/bash\n{before}\n{real} "$@" {words} || exit\n{after}\n')
        wrapper.chmod(0o755)

    return wrap


@pytest.fixture
def own_site(site, monkeypatch):
    """A sandbox for this test alone, with one node of three cores. The ports lie below those that Linux deals out."""
    script = ROOT / ".ci" / "slurm-sandbox"
    with tempfile.TemporaryDirectory(dir="/tmp") as state, monkeypatch.context() as patch:
        patch.setenv("SANDBOX_NODES", "1")
        patch.setenv("SANDBOX_CPUS", "3")
        for port in random.SystemRandom().sample(range(20_000, 30_000, 2), 5):
            patch.setenv("SANDBOX_PORT", str(port))
            if subprocess.run([script, "start", state]).returncode == 0:
                break
        patch.setenv("SLURM_CONF", f"{state}/slurm.conf")
        yield site
        subprocess.run([script, "stop", state], check=True)
