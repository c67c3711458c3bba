"""A user's folder with a job in it, driven through the real command."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest
import xarray as xr


def require(present, reason):
    """Skip a test whose machine lacks something. CI must lack nothing."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def toml(table, prefix=""):
    """Enough of a TOML writer for job files. JSON's strings, numbers and lists are TOML too."""
    plain = "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items() if not isinstance(value, dict))
    nested = {key: value for key, value in table.items() if isinstance(value, dict)}
    return plain + "".join(f"[{prefix}{key}]\n{toml(value, f'{prefix}{key}.')}" for key, value in nested.items())


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)
    return value


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def _hear_ctrl_c():
    """Tests that a shell started in the background would pass their deafness on."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def command(*args):
    return [sys.executable, "-m", "tyndall", *map(str, args)]


def tyndall(*args, status=0, **options):
    done = subprocess.run(command(*args), capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def journalled(folder):
    """A `Spread` in this process, which keeps its results in `folder`."""
    from tyndall.hpc.journal import Journal
    from tyndall.hpc.pool import Pool
    from tyndall.hpc.settings import ClusterSettings
    from tyndall.hpc.spread import Spreader

    return Spreader(Pool(ClusterSettings(kind="serial"), folder), Journal(folder))


class Project:
    def __init__(self, folder, control):
        self.folder, self.control = folder, control
        self.job, self.output = folder / "job.toml", folder / "out"
        self.table = {"workflow": "toy", "output": "out", "database": {}, "train": {}, "cluster": {"kind": "serial"}}
        self.processes = []

    def write(self, **tables):
        """Change keys of the job's tables. None removes a key."""
        for name, changes in tables.items():
            self.table[name] = {key: value for key, value in (self.table[name] | changes).items() if value is not None}
        self.job.write_text(toml(self.table))
        return self.job

    def start(self, *args):
        process = subprocess.Popen(
            command(*args, self.job),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=_hear_ctrl_c,
        )
        self.processes.append(process)
        return process

    def tell(self, order):
        (self.control / order).touch()

    def revoke(self, order):
        (self.control / order).unlink()

    def starts(self, name="*"):
        """The logs of each time that a block or stage began."""
        return [path for path in (self.control / "started").glob(f"{name}.*") if path.stat().st_size]

    def take_starts(self):
        """How often each block and stage has begun since this was last asked."""
        logs = self.starts()
        for path in logs:
            path.unlink()
        return Counter(path.name.split(".")[0] for path in logs)

    def marked(self):
        return {int(path.stem) for path in (self.output / "done").glob("0*")}

    def dataset(self):
        return xr.open_zarr(self.output / "database.zarr").load()

    def assert_as_if_undisturbed(self):
        from tyndall.workflows import pipeline

        assert pipeline.verify(self.job) == []
        calm = self.folder / "calm.toml"
        database = self.table["database"] | ({"seconds": 0} if self.table["workflow"] == "toy" else {})
        output = f"calm-{time.monotonic_ns()}"
        calm.write_text(toml(self.table | {"output": output, "database": database, "cluster": {"kind": "serial"}}))
        pipeline.generate(calm)
        xr.testing.assert_equal(self.dataset(), xr.open_zarr(self.folder / output / "database.zarr").load())
