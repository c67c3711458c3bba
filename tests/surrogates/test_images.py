import dask.array as da
import numpy as np
import pytest

from tests.project import require
from tyndall import UserError
from tyndall.surrogates.base import load_model
from tyndall.surrogates.cnn import CNN, fit_cnn
from tyndall.surrogates.resnet import ResNet, fit_resnet, read_weights
from tyndall.surrogates.training import checkpoint
from tyndall.surrogates.training.schedule import Schedule
from tyndall.workflows.npf.job import TrainSettings, imagenet_weights


@pytest.fixture(scope="module")
def weights():
    try:
        return read_weights(imagenet_weights(TrainSettings()))
    except UserError as error:
        require(False, str(error))


def stripes(count, size):
    """Upright or level, at random phases."""
    random = np.random.default_rng(0)
    y = np.arange(count) % 2
    waves = 0.5 + 0.3 * np.sin(np.arange(size) + random.uniform(0, 7, (count, 1)))
    images = np.where(y[:, None, None], waves[:, None, :], waves[:, :, None])[..., None]
    return (images + random.normal(0, 0.1, (count, size, size, 3))).astype("f4"), y


def test_resnet_matches_an_independent_implementation(weights):
    """The logits are those of ResNetForImageClassification in transformers 5.27, with the same weights."""
    i, j, channel = np.meshgrid(np.arange(224), np.arange(224), np.arange(3), indexing="ij")
    images = np.array([0.5 + 0.5 * np.sin(0.07 * i * (channel + 1) + k * 0.0009 * j * j) for k in (1, 2)], "f4")
    model = ResNet(weights, images.shape[1:], 224)
    logits = model.logits(model.body(images))
    expected = [[-11.5362, -8.3309, -5.7914, -5.5838, -8.732], [-11.5523, -9.9166, -5.9183, -6.3047, -8.5649]]
    assert logits[:, ::200] == pytest.approx(np.array(expected), abs=3e-4)
    assert logits.argmax(axis=1).tolist() == [
        506,
        854,
    ]


def test_only_the_last_block_is_retrained(weights, tmp_path):
    (images, y), start = stripes(48, 16), ResNet(weights, (16, 16, 3), 32)
    body = start.body(images[:32])
    fit_resnet(start, body, start.pooled(body), y[:32], 2, Schedule(epochs=2, batch_size=16, optimizer="sgd")).save(
        tmp_path / "model"
    )
    model = load_model(tmp_path / "model")
    assert (model.predict(images[32:].reshape(16, -1)).argmax(axis=1) == y[32:]).all()
    changed = {name.split("/")[0] for name, array in model.arrays.items() if not np.array_equal(array, weights[name])}
    assert changed == {"layer4_1", "head"}


def test_the_cnn_learns_from_dask_and_resumes_exactly(tmp_path, monkeypatch):
    (images, y), start, schedule = stripes(320, 8), CNN.untrained((8, 8, 3), 2, 0), Schedule(epochs=4, batch_size=16)

    def fitted(x, progress, folder=None):
        return fit_cnn(
            start, x[:256], y[:256], lambda rows, random: rows + random.normal(0, 0.01), schedule, folder, progress
        )

    def interrupt(_, done, total):
        if done == total // 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "INTERVAL_S", 0.0)
    monkeypatch.setattr(checkpoint, "_SHARE_OF_TIME", 1e9)
    with pytest.raises(KeyboardInterrupt):
        fitted(images, interrupt, tmp_path)
    steps = []
    resumed = fitted(da.from_array(images, 100), lambda *told: steps.append(told[1]), tmp_path)
    whole = fitted(images, lambda *_: None)
    assert steps == [48, 64] and all(np.array_equal(resumed.arrays[name], whole.arrays[name]) for name in whole.arrays)
    assert (resumed.predict(images[256:].reshape(64, -1)).argmax(axis=1) == y[256:]).mean() > 0.95
