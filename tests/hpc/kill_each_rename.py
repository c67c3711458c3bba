"""Kill a job just before its first rename, then a copy of it before its second, and so on. Then run each again.

Usage: kill_each_rename.py FOLDER. Copy N is left in FOLDER/../killed-N. Each run is a fork, which spares the imports.
"""

import itertools
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import tyndall.workflows.report  # noqa: F401
from tests import toy  # noqa: F401
from tyndall.hpc import cluster, layout, simulated  # noqa: F401
from tyndall.workflows import pipeline
from tyndall.workflows.status import job_status

simulated.MAX_CHUNKS = 2
layout._CHUNK_ROWS = 16


def in_a_fork(work, *arguments):
    """The exit status of `work`, which is negative if it was killed."""
    if os.fork() == 0:
        work(*arguments)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.wait()[1])


def run_until_rename(folder, fatal):
    renames = itertools.count(1)

    def hook(event, arguments):
        if event == "os.rename" and str(arguments[1]).startswith(str(folder)) and next(renames) == fatal:
            (folder / "fatal.txt").write_text(str(Path(arguments[1]).relative_to(folder)))
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    pipeline.run(folder / "job.toml")


def run_again(folder):
    done = job_status(folder / "job.toml").done
    (folder / "done.json").write_text(json.dumps(done))
    pipeline.run(folder / "job.toml")


def main(original):
    for fatal in itertools.count(1):
        folder = shutil.copytree(original, original.with_name(f"killed-{fatal}"))
        (folder / "started").mkdir()
        os.environ["TOY_CONTROL"] = str(folder)
        status = in_a_fork(run_until_rename, folder, fatal)
        if status == 0:
            folder.rename(original.with_name("undisturbed"))
            return
        assert status == -signal.SIGKILL
        assert in_a_fork(run_again, folder) == 0


if __name__ == "__main__":
    main(Path(sys.argv[1]))
