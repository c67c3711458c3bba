import os
import shutil
import subprocess
import sys

from tests.reference import ROOT


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True, **options).stdout


def test_a_kernel_is_cached_and_an_edit_to_its_formulas_is_noticed(tmp_path):
    shutil.copytree(ROOT / "tyndall", tmp_path / "tyndall", ignore=shutil.ignore_patterns("__pycache__"))
    code = (
        "from tyndall.kernels import mie; g = mie.sphere(1.5, 1.0).g;"
        "print(g, len(mie.sphere_lanes._solve_queue.stats.cache_hits))"
    )
    options = {"cwd": tmp_path, "env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}}
    first, second = python(code, **options).split(), python(code, **options).split()
    assert (first[1], second) == ("0", [first[0], "1"])

    series = tmp_path / "tyndall/kernels/mie/series.py"
    series.write_text(series.read_text().replace("return pairs +", "return 2.0 * pairs +"))
    assert python(code, **options).split()[0] != first[0]


def test_an_edit_changes_the_cache_key_only_of_the_kernels_that_use_it(tmp_path):
    shutil.copytree(ROOT / "tyndall", tmp_path / "tyndall", ignore=shutil.ignore_patterns("__pycache__"))
    code = (
        "from pathlib import Path; from tyndall.kernels.backend.sources import source_digest\n"
        "for name in 'mie/sphere_lanes', 'transport/photon_lanes':\n"
        "    print(source_digest(Path(f'tyndall/kernels/{name}.py').resolve()))"
    )
    mie_before, photons_before = python(code, cwd=tmp_path).split()
    fresnel = tmp_path / "tyndall/kernels/transport/fresnel.py"
    fresnel.write_text(fresnel.read_text() + "# An edit.\n")
    mie_after, photons_after = python(code, cwd=tmp_path).split()
    assert mie_after == mie_before
    assert photons_after != photons_before


FIRST_CALL_ON_TWO_THREADS = """
import threading, time
import numpy as np
from tyndall.kernels import transport

def lose_the_core(frame, event, argument):
    # `is_related` runs while numba walks its table of types, which the first thread is still filling.
    if event == "call" and frame.f_code.co_name == "is_related" and threading.current_thread().name.endswith("_1"):
        time.sleep(0.02)

threading.setprofile(lose_the_core)
stack = transport.Stack(n=1.5, tau=np.linspace(1, 2, 64), albedo=0.9, g=0.5)
print(len(transport.monte_carlo(stack, photons=20).reflectance))
"""


def test_the_first_call_of_a_kernel_may_come_from_several_threads():
    assert python(FIRST_CALL_ON_TWO_THREADS, env=os.environ | {"NUMBA_NUM_THREADS": "2"}) == "64\n"
