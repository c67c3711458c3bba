import os
import subprocess
import sys

import dask.array as da
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.project import wait_until
from tests.reference import ROOT
from tyndall import UserError
from tyndall.surrogates.base import load_model
from tyndall.surrogates.data import batches
from tyndall.surrogates.data.blocks import Blocks
from tyndall.surrogates.mlp import MLPSettings
from tyndall.surrogates.training.mlp import Network, fit_mlp

SMALL = MLPSettings(hidden=[24, 24], epochs=40, batch_size=100, learning_rate=0.02)

SCRIPT = """
import logging, sys, time
from pathlib import Path
import jax, numpy as np
from tyndall.surrogates import checkpoint, mlp_training
from tyndall.surrogates.mlp import MLPSettings

logging.basicConfig(stream=sys.stdout)
mlp_training.log.setLevel("INFO")
checkpoint.INTERVAL_S = 0
put = jax.device_put

def watched_put(value, sharding):
    placed = put(value, sharding)
    if isinstance(value, np.ndarray):
        print("shards", [shard.data.shape[1] for shard in placed.addressable_shards])
    return placed

def progress(stage, step, steps):
    if sys.argv[1] == "killed" and step > 100:
        Path("halfway").touch()
        time.sleep(100)

jax.device_put = watched_put
settings = MLPSettings(hidden=[24, 24], epochs=sys.argv[2], batch_size=100, optimizer=sys.argv[3], learning_rate=0.02)
x, y = np.load("rows.npz").values()
mlp_training.fit_mlp(x, y, settings, checkpoints=Path("state"), progress=progress).save("model")
"""


@pytest.fixture
def script(smooth, tmp_path):
    np.savez(tmp_path / "rows.npz", *smooth)

    def start(*arguments, **environment):
        words = [sys.executable, "-c", SCRIPT, *arguments]
        environment = os.environ | environment | {"PYTHONPATH": str(ROOT)}
        return subprocess.Popen(words, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)

    return start


def error(model, x, y):
    return abs(model.predict(x) - y).mean()


def test_numpy_prediction_is_the_flax_network_and_shares_sum_to_one(smooth):
    x, y = smooth[0], jax.nn.softmax(smooth[1] * [4, 0.1])
    model = fit_mlp(x, np.asarray(y), SMALL, shares=True)
    parameters = {f"Dense_{i}": {"kernel": kernel, "bias": bias} for i, (kernel, bias) in enumerate(model.layers)}
    flax = Network(SMALL.hidden, 2, True).apply({"params": parameters}, (x - model.shift[:3]) / model.scale[:3])
    assert_allclose(model.predict(x), flax, atol=2e-6)
    wild = model.predict(1e4 * np.random.default_rng(0).normal(size=(100, 3)))
    assert wild.min() >= 0
    assert_allclose(wild.sum(axis=1), 1, atol=1e-12)


def test_soap_beats_adam(smooth):
    adam = fit_mlp(*smooth, SMALL.model_copy(update={"optimizer": "adam"}))
    assert error(fit_mlp(*smooth, SMALL), *smooth) < 0.3 * error(adam, *smooth)


def test_a_killed_run_resumes_to_the_same_weights(smooth, script, tmp_path):
    with script("killed", "40", "soap") as first:
        wait_until((tmp_path / "halfway").exists)
        first.kill()
    assert "Resuming training at step" in script("resumed", "40", "soap").communicate()[0]
    assert_array_equal(load_model(tmp_path / "model").predict(smooth[0]), fit_mlp(*smooth, SMALL).predict(smooth[0]))


def test_two_devices_split_each_batch_and_learn_the_same(smooth, script, tmp_path):
    printed = script("whole", "1", "adam", XLA_FLAGS="--xla_force_host_platform_device_count=2").communicate()[0]
    assert set(printed.splitlines()) == {"shards [50, 50]"}
    one = fit_mlp(*smooth, SMALL.model_copy(update={"optimizer": "adam", "epochs": 1}))
    assert_allclose(load_model(tmp_path / "model").predict(smooth[0]), one.predict(smooth[0]), atol=1e-4)


def test_starting_from_an_earlier_model(smooth):
    x, y = smooth
    earlier, brief = fit_mlp(x[::2], y[::2], SMALL), SMALL.model_copy(update={"epochs": 2, "learning_rate": 1e-3})
    new = x[1::2], y[1::2] + 0.02
    assert error(fit_mlp(*new, brief, start_from=earlier), *new) < min(0.1 * error(fit_mlp(*new, brief), *new), 0.012)
    with pytest.raises(UserError, match=r"Set hidden = \[24, 24\]"):
        fit_mlp(x, y, MLPSettings(hidden=[8]), start_from=earlier)


def test_a_missing_gpu_is_an_error_and_not_a_cpu_run(smooth):
    if jax.default_backend() != "cpu":
        pytest.skip("this machine has a GPU")
    with pytest.raises(UserError, match="no such device"):
        fit_mlp(*smooth, MLPSettings(device="cuda"))


def test_streaming_by_small_windows_shows_every_row_each_epoch_and_can_skip(monkeypatch):
    monkeypatch.setattr(batches, "WINDOW_BYTES", 1600)
    rows = da.arange(1000.0, chunks=50)[:, None]
    blocks = Blocks(rows, rows)

    def take(count, skip=0):
        stream = batches.shuffled(blocks, blocks.summary, 10, seed=0, skip=skip)
        return np.concatenate([next(stream) for _ in range(count)])[:, :, 0] * blocks.summary.scale[0] + 499.5

    two_epochs = take(10).round()
    assert two_epochs.shape == (200, 10)
    for epoch in np.split(two_epochs, 2):
        assert_array_equal(np.sort(epoch, axis=None), np.arange(1000))
    assert np.ptp(two_epochs[0]) > 50  # A batch mixes blocks.
    assert_array_equal(take(3, skip=113).round(), two_epochs[113:160])
