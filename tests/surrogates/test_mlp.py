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
from tyndall.surrogates.data.blocks import Blocks
from tyndall.surrogates.mlp import MLPSettings
from tyndall.surrogates.training import stream
from tyndall.surrogates.training.mlp import Network, fit_mlp
from tyndall.surrogates.training.schedule import learning_rate_at

SMALL = MLPSettings(hidden=[24, 24], epochs=40, batch_size=100, learning_rate=0.02)

TRAIN = """
import logging, sys, time
from pathlib import Path
import jax, numpy as np
from tyndall.surrogates.mlp import MLPSettings
from tyndall.surrogates.training import checkpoint
from tyndall.surrogates.training.mlp import fit_mlp

settings = MLPSettings.model_validate_json(sys.argv[1])
logging.basicConfig(stream=sys.stdout)
logging.getLogger("tyndall").setLevel("INFO")
checkpoint.INTERVAL_S = 0
put = jax.make_array_from_callback

def watched_put(shape, sharding, callback):
    placed = put(shape, sharding, callback)
    if len(shape) == 3:
        print("shards", [shard.data.shape[1] for shard in placed.addressable_shards])
    return placed

def progress(stage, step, steps):
    if "--hang" in sys.argv and step > 100:
        Path("hanging").touch()
        time.sleep(100)

jax.make_array_from_callback = watched_put
x, y = np.load("rows.npz").values()
fit_mlp(x, y, settings, checkpoints=Path("state"), progress=progress).save("model")
"""


@pytest.fixture
def start_training(smooth, tmp_path):
    """Starts a process that fits `smooth`, and saves the result as `tmp_path / "model"`."""
    np.savez(tmp_path / "rows.npz", *smooth)

    def start(settings, *flags, **variables):
        command = [sys.executable, "-c", TRAIN, settings.model_dump_json(), *flags]
        environment = os.environ | variables | {"PYTHONPATH": str(ROOT)}
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True)

    return start


def small(**changes):
    return SMALL.model_copy(update=changes)


def mean_error(model, x, y):
    return abs(model.predict(x) - y).mean()


@pytest.mark.slow
def test_numpy_prediction_is_the_flax_network_and_a_softmax_sums_to_one(smooth):
    x, y = smooth
    fractions = np.asarray(jax.nn.softmax(y * [4, 0.1]))
    model = fit_mlp(x, fractions, SMALL, softmax=True)

    parameters = {f"Dense_{number}": layer._asdict() for number, layer in enumerate(model.layers)}
    standardised = (x - model.shift[:3]) / model.scale[:3]
    from_flax = Network(SMALL.hidden, 2, softmax=True).apply({"params": parameters}, standardised)
    assert_allclose(model.predict(x), from_flax, atol=2e-6)

    far_outside = model.predict(1e4 * np.random.default_rng(0).normal(size=(100, 3)))
    assert far_outside.min() >= 0
    assert_allclose(far_outside.sum(axis=1), 1, atol=1e-12)


@pytest.mark.slow
def test_soap_beats_adam(smooth):
    soap = fit_mlp(*smooth, SMALL)
    adam = fit_mlp(*smooth, small(optimizer="adam"))
    assert mean_error(soap, *smooth) < 0.3 * mean_error(adam, *smooth)


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_weights(smooth, start_training, tmp_path):
    with start_training(SMALL, "--hang") as first:
        wait_until((tmp_path / "hanging").exists)
        first.kill()
    printed, _ = start_training(SMALL).communicate()
    assert "Resuming training at step" in printed

    x, y = smooth
    unbroken = fit_mlp(x, y, SMALL)
    assert_array_equal(load_model(tmp_path / "model").predict(x), unbroken.predict(x))


@pytest.mark.slow
def test_two_devices_split_each_batch_and_learn_the_same(smooth, start_training, tmp_path):
    settings = small(optimizer="adam", epochs=1)
    process = start_training(settings, XLA_FLAGS="--xla_force_host_platform_device_count=2")
    printed, _ = process.communicate()
    assert set(printed.splitlines()) == {"shards [50, 50]"}

    x, y = smooth
    on_one_device = fit_mlp(x, y, settings)
    assert_allclose(load_model(tmp_path / "model").predict(x), on_one_device.predict(x), atol=1e-4)


@pytest.mark.slow
def test_starting_from_an_earlier_model(smooth):
    x, y = smooth
    earlier = fit_mlp(x[::2], y[::2], SMALL)
    new_x = x[1::2]
    new_y = y[1::2] + 0.02
    brief = small(epochs=2, learning_rate=1e-3)
    retrained_error = mean_error(fit_mlp(new_x, new_y, brief, start_from=earlier), new_x, new_y)
    fresh_error = mean_error(fit_mlp(new_x, new_y, brief), new_x, new_y)
    assert retrained_error < 0.012
    assert retrained_error < 0.1 * fresh_error

    with pytest.raises(UserError, match=r"Set hidden = \[24, 24\]"):
        fit_mlp(x, y, MLPSettings(hidden=[8]), start_from=earlier)


def test_a_missing_gpu_is_an_error_and_not_a_cpu_run(smooth):
    if jax.default_backend() != "cpu":
        pytest.skip("this machine has a GPU")
    with pytest.raises(UserError, match="no such device"):
        fit_mlp(*smooth, MLPSettings(device="cuda"))


def test_the_learning_rate_warms_up_and_then_falls_to_zero():
    steps = np.array([0, 4, 9, 50, 100])
    rates = learning_rate_at(steps, peak=2.0, warm_up_steps=10, steps=100)
    assert_allclose(rates, [0.2, 1.0, 1.82, 1.0, 0.0])


def test_streaming_by_small_windows_shows_every_row_each_epoch_and_can_skip(monkeypatch):
    monkeypatch.setattr(stream, "WINDOW_BYTES", 1600)  # Four blocks, or 20 batches.
    rows = da.arange(1000.0, chunks=50)[:, None]
    blocks = Blocks(rows, rows)
    shift = blocks.summary.mean
    scale = blocks.summary.scale

    def row_numbers(windows, skip=0):
        groups = stream.stream_batches(blocks, shift, scale, batch_size=10, seed=0, skip=skip)
        batches = np.concatenate([next(groups) for _ in range(windows)])
        return np.round(batches[:, :, 0] * scale[0] + 499.5)

    two_epochs = row_numbers(windows=10)
    assert two_epochs.shape == (200, 10)
    for epoch in np.split(two_epochs, 2):
        assert_array_equal(np.sort(epoch, axis=None), np.arange(1000))
    assert np.ptp(two_epochs[0]) > 50  # A batch mixes blocks.
    assert_array_equal(row_numbers(windows=3, skip=113), two_epochs[113:160])
