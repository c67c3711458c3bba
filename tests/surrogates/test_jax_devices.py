"""Which devices JAX starts and uses. It starts once in a process, hence the subprocesses."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.project import toml, tyndall
from tests.reference import ROOT
from tyndall import UserError
from tyndall.surrogates import jax_devices

pytestmark = pytest.mark.slow

NETWORKS = """
import jax
import numpy as np
from tyndall.surrogates import resnet
from tyndall.surrogates.cnn import CNN, as_arrays, fit_cnn
from tyndall.surrogates.jax_devices import local_devices
from tyndall.surrogates.mlp import MLPSettings
from tyndall.surrogates.training.mlp import fit_mlp
from tyndall.surrogates.training.schedule import Schedule

images = np.ones((2, 4, 4, 3), np.float32)
rows = images.reshape(2, -1)
labels = np.arange(2)

def zeros_for(network, shape):
    shapes = jax.eval_shape(lambda: network.init(jax.random.key(0), jax.numpy.zeros(shape)))
    return as_arrays(jax.tree.map(lambda leaf: np.zeros(leaf.shape, np.float32), shapes["params"]))

def blank_resnet():
    arrays = zeros_for(resnet.Body(4), images.shape) | zeros_for(resnet.Top(2), (2, 1, 1, 512))
    return resnet.ResNet(arrays, (4, 4, 3), 4)

def train_mlp(device):
    x = np.linspace(0, 1, 8)[:, None]
    fit_mlp(x, x, MLPSettings(hidden=[2], epochs=1, optimizer="adam", device=device))

def card_has_worked():
    return bool(jax.devices("cuda")[0].client.live_executables())
"""


@pytest.fixture
def environment():
    """A login node with JAX's CUDA plugin installed, whose user has set nothing."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("JAX_", "XLA_"))}
    plugin = ROOT / "tests" / "surrogates" / "fake_card"
    return variables | {"PYTHONPATH": os.pathsep.join([str(plugin), str(ROOT)])}


@pytest.fixture
def python(environment):
    """Runs a program on a GPU node, and gives the lines that it printed and what happened to the card."""

    def run(program, **variables):
        command = [sys.executable, "-c", NETWORKS + program]
        on_gpu_node = environment | {"FAKE_CARD": "1"} | variables
        done = subprocess.run(command, env=on_gpu_node, capture_output=True, text=True, timeout=400)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines(), done.stderr

    return run


CPU_AND_THEN_CARD = """
import sys
train_mlp("cpu")
print("asking for the card", file=sys.stderr)
train_mlp("cuda")
print(jax.devices("cuda")[0].client is jax.devices()[0].client)
"""


def test_the_cpu_leaves_the_card_alone_and_a_later_run_shares_it(python):
    printed, card = python(CPU_AND_THEN_CARD)
    assert card.splitlines() == ["asking for the card", "CARD started, preallocating: False"]
    assert printed == ["True"]


NETWORKS_BESIDE_THE_PROGRAMS_OWN_JAX = """
own_device = jax.devices()[0]
train_mlp("cpu")
cnn = CNN.untrained((4, 4, 3), classes=2, seed=0)
fit_cnn(cnn, images, labels, lambda rows, random: rows, Schedule(epochs=1)).predict(rows)
model = blank_resnet()
model.predict(rows)
print(card_has_worked())
model.logits(model.body(images), device="cuda")
print(card_has_worked())
print(jax.config.jax_platforms, jax.devices()[0] is own_device)
"""


def test_where_a_program_has_started_jax_on_its_card_the_cpu_is_still_the_cpu(python):
    printed, _ = python(NETWORKS_BESIDE_THE_PROGRAMS_OWN_JAX)
    assert printed == ["False", "True", "None True"]


@pytest.mark.parametrize(
    "variables",
    [
        {"JAX_PLATFORMS": "cuda,cpu", "XLA_PYTHON_CLIENT_PREALLOCATE": "true"},
        {"JAX_PLATFORM_NAME": "gpu", "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.5"},
    ],
)
def test_what_the_user_has_set_is_kept(python, variables):
    printed, card = python('local_devices("cpu"); print(jax.config.jax_platforms)', **variables)
    assert printed == [variables.get("JAX_PLATFORMS", "None")]
    assert "CARD started, preallocating: True" in card


PREDICT_ON_A_WORKER = """
import dask.array
from distributed import Client

with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
    cnn = CNN.untrained((4, 4, 3), classes=2, seed=0)
    print(cnn.predict(dask.array.from_array(rows, chunks=1)).compute().shape)
    print(*client.run(lambda: jax.config.jax_platforms).values())
"""


def test_a_dask_worker_that_we_did_not_start_leaves_its_card_alone(python):
    printed, card = python(PREDICT_ON_A_WORKER)
    assert printed == ["(2, 2)", "cpu"]
    assert "CARD" not in card


def test_commands_on_a_login_node_print_no_traceback(environment, tmp_path):
    tyndall("init", "npf", cwd=tmp_path)
    days = sorted((tmp_path / "station").glob("*.csv"))
    classified = tyndall("npf", "classify", days[0], "-o", tmp_path / "days.csv", env=environment)
    assert "CARD" not in classified.stderr

    job = {"workflow": "coating", "output": "out", "cluster": {"kind": "serial"}, "train": {"device": "cuda"}}
    (tmp_path / "job.toml").write_text(toml(job | {"database": {"samples": 50, "solver": "adding-doubling"}}))
    refused = tyndall("run", tmp_path / "job.toml", env=environment, status=2)
    assert "JAX finds no such device here (cuInit(0) failed)" in refused.stderr


def test_a_login_node_prints_no_traceback_when_the_user_has_listed_cuda_too(environment):
    program = 'from tyndall.surrogates.jax_devices import local_devices; local_devices("cpu")'
    variables = environment | {"JAX_PLATFORMS": "cuda,cpu"}
    done = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, text=True, check=True)
    assert done.stderr.splitlines() == ["CARD looked for", "JAX is set to use a GPU too, but cannot: cuInit(0) failed"]


@pytest.fixture
def cuda_13(monkeypatch):
    """JAX's plugin for CUDA 13, a driver that runs it, and a V100, in this process."""
    monkeypatch.setattr(jax_devices, "_cuda_release", lambda: 13)
    monkeypatch.setattr(jax_devices, "_driver_version", lambda: 13000)
    monkeypatch.setattr(jax_devices, "_start_cards", lambda: [SimpleNamespace(compute_capability="7.0")])
    monkeypatch.setattr(jax_devices, "_we_hid_the_cards", False)
    monkeypatch.setattr(jax_devices, "jax", SimpleNamespace(config=SimpleNamespace(values={"jax_platforms": None})))


def test_training_names_an_old_card(cuda_13):
    with pytest.raises(UserError, match=r"GPU is too old.* 7\.0.*\[cuda12\]"):
        jax_devices.local_devices("cuda")


def test_training_names_an_old_driver(cuda_13, monkeypatch):
    monkeypatch.setattr(jax_devices, "_driver_version", lambda: 12040)
    with pytest.raises(UserError, match=r"driver is too old.* 12\.4.*\[cuda12\]"):
        jax_devices.local_devices("cuda")


def test_a_list_of_platforms_without_the_cpu_is_named(cuda_13):
    jax_devices.jax.config.values["jax_platforms"] = "cuda"
    with pytest.raises(UserError, match='set it to "cuda,cpu"'):
        jax_devices.local_devices("cpu")


def test_cupy_gives_back_its_spare_memory_before_training(cuda_13, monkeypatch):
    spare_blocks = [2**33]
    pool = SimpleNamespace(free_all_blocks=spare_blocks.clear)
    cupy = SimpleNamespace(get_default_memory_pool=lambda: pool, cuda=SimpleNamespace(is_available=lambda: True))
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(jax_devices, "_start_cards", lambda: [SimpleNamespace(compute_capability="9.0")])
    jax_devices.local_devices("cuda")
    assert spare_blocks == []
