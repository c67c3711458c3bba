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
