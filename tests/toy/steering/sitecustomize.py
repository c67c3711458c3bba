"""On the PYTHONPATH, this lets a test steer any real task that passes through the runner, in any process.

Each task logs what it was given in `tasks.log` of the folder TOY_CONTROL. A file there that is named
`ACTION.HOW_OFTEN.NUMBER` holds some words, and a task that has them in its `inputs` does that action first.
"""

import errno
import os
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

from tyndall.hpc import task as tasks

CONTROL = Path(os.environ["TOY_CONTROL"])
attempt = tasks.attempt


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def hold():
    time.sleep(300)


def fault():
    raise OSError(errno.EIO, "told to meet a fault")


def scancel():
    subprocess.run(["scancel", os.environ["SLURM_JOB_ID"]], check=True)
    hold()


ACTIONS = {"die": die, "hold": hold, "fault": fault, "scancel": scancel}


def obey(inputs):
    with (CONTROL / "tasks.log").open("a") as log:
        log.write(f"{os.environ.get('SLURM_JOB_ID', os.getpid())} {inputs}\n")
    for order in sorted((CONTROL / "orders").iterdir()):
        action, how_often, _ = order.name.split(".")
        if order.read_text() in inputs:
            if how_often == "once":
                order.unlink()
            ACTIONS[action]()


def steered_attempt(task):
    def run():
        obey(task.inputs)
        return task.run()

    return attempt(replace(task, run=run))


tasks.attempt = steered_attempt
