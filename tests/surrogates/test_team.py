"""Two processes, on the two nodes of the Slurm sandbox, against one."""

import os
from functools import partial
from unittest.mock import patch

import dask.array as da
import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose

from tyndall.core.progress import silent
from tyndall.hpc.settings import ClusterSettings
from tyndall.hpc.slurm.step import call_on_nodes
from tyndall.surrogates.cnn import CNN, fit_cnn
from tyndall.surrogates.history import History
from tyndall.surrogates.mlp import MLPSettings
from tyndall.surrogates.training import image_stream, stream
from tyndall.surrogates.training.joining import join_team
from tyndall.surrogates.training.mlp import fit_mlp
from tyndall.surrogates.training.monitor import Monitor
from tyndall.surrogates.training.schedule import Schedule
from tyndall.surrogates.training.team import ALONE, on_every_device

RANDOM = np.random.default_rng(0)
X = np.sort(RANDOM.uniform(-1, 1, (700, 3)), axis=0)  # No block resembles another.
Y = np.sin(3 * X[:, :2]) + RANDOM.normal(0, 0.1, (700, 2))
IMAGES = RANDOM.normal(size=(50, 4, 4, 1)).astype(np.float32)
LABELS = (IMAGES.mean(axis=(1, 2, 3)) > 0.1).astype(int)

# Two processes cannot halve these batches.
SETTINGS = MLPSettings(hidden=[8], epochs=4, batch_size=33, optimizer="adam", learning_rate=0.02)
SCHEDULE = Schedule(epochs=2, batch_size=7, optimizer="sgd", learning_rate=0.02)


def noting_reads(rows, block_rows, notes):
    """`rows` in Dask blocks, each of which leaves a note in that folder when it is read."""

    def read(block, block_id=None):
        notes.mkdir(parents=True, exist_ok=True)
        (notes / str(block_id[0])).touch()
        return block

    chunks = (block_rows, *rows.shape[1:])
    return da.from_array(rows, chunks).map_blocks(read, meta=rows[:0])


def jitter(rows, random):
    if random is None:
        return rows
    return rows + random.normal(0, 0.3, rows.shape).astype(np.float32)


def train_both(start, folder, checkpoints, stop_at=1.0, team=ALONE):
    """An MLP and a CNN, each on rows that fill several windows."""
    x = noting_reads(X, 100, folder / "mlp reads")
    images = noting_reads(IMAGES, 12, folder / "cnn reads")
    with patch.object(stream, "WINDOW_BYTES", 7000), patch.object(image_stream, "WINDOW_ROWS", 30):
        monitor = Monitor((X[::9], Y[::9]), folder / "mlp.json", stop_at)
        mlp = fit_mlp(x, da.from_array(Y, (100, 2)), SETTINGS, checkpoints=checkpoints, monitor=monitor, team=team)
        monitor = Monitor((IMAGES[:9], LABELS[:9]), folder / "cnn.json", stop_at)
        cnn = fit_cnn(start, images, LABELS, jitter, SCHEDULE, checkpoints, monitor=monitor, team=team)
    return mlp, cnn


def on_a_node(start, folder, place, progress):
    """Each process gets folders of its own, to show what it reads and writes."""
    team = join_team(place.rank, place.size, place.meeting_point, "cpu", "lo")
    own_folder = folder / f"rank {place.rank}"
    train_both(start, own_folder, own_folder / "state", stop_at=0.7, team=team)
    drifted = on_every_device(np.full(3, 1.0 + place.rank, np.float32), team.mesh("cpu"))
    assert np.asarray(team.in_agreement(drifted)).tolist() == [1, 1, 1]
    sockets = psutil.Process(os.getpid()).net_connections()
    (own_folder / "addresses").write_text(" ".join(each.laddr.ip for each in sockets if each.status == "LISTEN"))


def names_in(folder):
    return {path.name for path in folder.iterdir()}


@pytest.mark.slow
def test_two_processes_read_their_own_rows_and_carry_on_the_training_of_one(site):
    folder = site.control
    leader = folder / "rank 0"
    other = folder / "rank 1"
    start = CNN.untrained((4, 4, 1), classes=2, seed=0)
    train_both(start, folder / "first", leader / "state", stop_at=0.2)
    cluster = ClusterSettings(interface="lo", train={"nodes": 2})
    call_on_nodes(partial(on_a_node, start, folder), cluster, site.output, site.output, silent)
    mlp, cnn = train_both(start, folder / "last", leader / "state")

    assert names_in(leader / "mlp reads") == {"0", "1", "2", "3"}
    assert names_in(other / "mlp reads") == {"4", "5", "6"}
    assert names_in(leader / "cnn reads") == {"0", "1", "2"}
    assert names_in(other / "cnn reads") == {"3", "4"}
    assert names_in(other) == {"mlp reads", "cnn reads", "addresses"}  # No checkpoint, and no history.
    assert len(names_in(leader / "state")) == 2  # All three calls took up the same two runs.
    for node in (leader, other):
        addresses = (node / "addresses").read_text().replace("::ffff:", "")
        assert set(addresses.split()) == {"127.0.0.1"}

    unbroken_mlp, unbroken_cnn = train_both(start, folder / "unbroken", checkpoints=None)
    assert_allclose(mlp.predict(X), unbroken_mlp.predict(X), atol=1e-5)
    for name, weights in unbroken_cnn.arrays.items():
        assert_allclose(cnn.arrays[name], weights, atol=1e-6)
    for name in ("mlp.json", "cnn.json"):
        on_two = History.read(leader / name)
        unbroken = History.read(folder / "unbroken" / name)
        assert on_two.points[-1].step == unbroken.point_at(0.7).step
        assert_allclose(History.read(folder / "last" / name).points, unbroken.points, rtol=1e-4)
