"""What only a new interpreter can show: which libraries get imported, and a loop's first call."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.reference import ROOT
from tyndall.surrogates.forest import ForestSettings, fit_forest
from tyndall.surrogates.mlp import MLP, Layer


def python(code, folder):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


PREDICT_WITH_AN_MLP = """
import sys
import numpy as np
from tyndall.surrogates.base import load_model

print(load_model("model").predict(np.ones((1, 2))).tolist())
print(sorted({"jax", "flax", "dask", "distributed", "sklearn", "numba"} & set(sys.modules)))
"""


def test_an_mlp_loads_and_predicts_without_the_training_libraries(tmp_path):
    layer = Layer(kernel=np.ones((2, 2), np.float32), bias=np.zeros(2, np.float32))
    MLP([layer, layer], np.zeros(4), np.ones(4), softmax=True).save(tmp_path / "model")
    predicted, imported = python(PREDICT_WITH_AN_MLP, tmp_path).splitlines()
    assert predicted == "[[0.5, 0.5]]"
    assert imported == "[]"


FIRST_CALL_BESIDE_A_KERNEL = """
import sys, threading, time
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
import numba, numpy as np
from numba.core.compiler_lock import global_compiler_lock
from tyndall.surrogates.base import load_model
from tyndall.surrogates.kmeans import nearest

forest = load_model("model")
x = np.array([[0.0], [1.0]])
reading_types = threading.Event()

def first_call():
    assert reading_types.wait(20), "numba no longer looks types up in this way"
    return {call}

def lose_the_core(frame, event, argument):
    # functools calls `is_related` while it walks numba's table of types, which a first call fills.
    if event == "call" and frame.f_code.co_name == "is_related" and not reading_types.is_set():
        reading_types.set()
        time.sleep(3)

with ThreadPoolExecutor(2) as pool:
    calls = [pool.submit(first_call) for _ in range(2)]
    sys.setprofile(lose_the_core)
    with global_compiler_lock:  # As a kernel does with its arguments, on its own first call.
        numba.typeof(namedtuple("Arguments", "x")(x))
    sys.setprofile(None)
    print(*(call.result().tolist() for call in calls))
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    [
        pytest.param("forest.predict(x).argmax(axis=1)", id="forest"),
        pytest.param("nearest(x, centres=x)[0]", id="kmeans"),
    ],
)
def test_the_first_call_of_a_compiled_loop_may_come_from_several_threads(call, tmp_path):
    x = np.repeat([[0.0], [1.0]], 10, axis=0)
    fit_forest(x, x, ForestSettings(task="classification", trees=3)).save(tmp_path / "model")
    assert python(FIRST_CALL_BESIDE_A_KERNEL.format(call=call), tmp_path) == "[0, 1] [0, 1]\n"
