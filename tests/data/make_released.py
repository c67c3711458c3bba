"""Make released_039646f.tar.xz: tiny jobs of every kind, as that release wrote them, with what it predicted.

Run it in an empty folder, with that commit first on PYTHONPATH. All inputs are simulated.
"""

import os
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
from tyndall.workflows.regimes.synthetic import write_inputs

from tyndall.surrogates.base import load_model
from tyndall.workflows import pipeline, sp2
from tyndall.workflows.npf.simulator import Instrument, simulate_day

SOOT = "samples = 128\nblock_size = 64\nbox = { monomers = [1, 6] }\n[train]\n"
JOBS = {
    "coating": 'samples = 256\nblock_size = 128\nsolver = "adding-doubling"\n[train]\nhidden = [8]\nepochs = 3\n',
    "soot-gp": SOOT + 'model = "gp"\n',
    "soot-krr": SOOT + 'model = "krr"\n',
    "sp2-simulated": "samples = 400\nblock_size = 200\n[train]\n{lightgbm}",
    "sp2-archive": 'files = ["raw/*.sp2b"]\n[train]\n{lightgbm}',
    "regimes": (
        'files = ["aeronet/*.all"]\npredictors = "direct-sun"\nk = 2\n'
        "[train]\nfolds = 2\ntrials = 1\nsearch = { trees = [5], max_depth = [3] }\n"
    ),
    "npf-simulated": "samples = 40\nblock_size = 20\n[train]\nepochs = 1\n",
    "npf-archive": 'files = ["station/*.csv"]\n[train]\nlabels = "labels.csv"\nmodel = "bands"\nfolds = 2\n',
}
LIGHTGBM = "repeats = 1\nfolds = 2\nsearch = { leaves = [4] }\nlightgbm = { trees = 10 }\n"


def write_station(folder):
    random = np.random.default_rng(1)
    instrument = Instrument(np.geomspace(3, 500, 14).round(1), minutes=60)
    dates = np.arange("2024-03-01", "2024-07-01", 4, dtype="M8[D]")
    days = [simulate_day(random, date, instrument) for date in dates]
    scans = pd.concat(pd.DataFrame(day.scans.dndlogdp, day.scans.time, instrument.diameter_nm) for day in days)
    (folder / "station").mkdir()
    scans.rename_axis("time").to_csv(folder / "station" / "scans.csv", float_format="%.2g")
    pd.DataFrame({"date": dates, "label": [day.label for day in days]}).to_csv(folder / "labels.csv", index=False)


def record_predictions(model_folder, target):
    """Each learner's outputs for seeded inputs."""
    predictions = {}
    for description in sorted(model_folder.rglob("model.json")):
        model = load_model(description.parent)
        x = np.random.default_rng(0).random((4, model.inputs))
        predictions[str(description.parent.relative_to(model_folder))] = model.predict(x)
    np.savez(target, **predictions)


def main():
    root = Path("released")
    if not root.exists():
        root.mkdir()
        write_inputs(root, days=8)
        shutil.rmtree(root / "merra2")
        write_station(root)
        sp2.simulate(root / "raw", files=1, particles=300)
        for path in root.rglob("*"):
            os.utime(path, (1_700_000_000, 1_700_000_000))  # A tar file keeps whole seconds, and keys hold the time.
    for name, tables in JOBS.items():
        job = root / f"{name}.toml"
        head = f'workflow = "{name.split("-")[0]}"\noutput = "{name}"\n[cluster]\nkind = "serial"\n[database]\n'
        job.write_text(head + tables.replace("{lightgbm}", LIGHTGBM))
        pipeline.run(job)
        record_predictions(root / name / "model", root / f"{name}.npz")
        (root / name / "report.html").unlink()  # It is made again, and its pictures are large.

    def anonymous(member):
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return member

    with tarfile.open("released_039646f.tar.xz", "w:xz") as archive:
        archive.add(root, filter=anonymous)


if __name__ == "__main__":
    main()
