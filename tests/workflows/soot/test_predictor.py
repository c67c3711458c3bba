import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_less

from benchmarks.soot import fresh_points, solve_ensembles
from tyndall import UserError
from tyndall.kernels import mie
from tyndall.workflows import soot
from tyndall.workflows.soot.box import Box
from tyndall.workflows.soot.job.design import draw
from tyndall.workflows.soot.predictor import SHIPPED
from tyndall.workflows.soot.science.scores import best_model, errors, mean_absolute_errors


@pytest.mark.slow
def test_the_shipped_model_against_fresh_ensembles():
    points = fresh_points((5, 80), 40, seed=5)
    with ThreadPoolExecutor(1) as pool:
        truth = solve_ensembles(points, aggregates=6, first_seed=0, pool=pool)
    found = soot.load_surrogate().predict(points)
    mean_errors = mean_absolute_errors(found.mean, truth.mean(axis=1))
    assert_array_less(mean_errors, [0.003, 0.01, 0.005])
    covered = (found.lower[:, None] <= truth) & (truth <= found.upper[:, None])
    assert covered.mean() == pytest.approx(0.9, abs=0.05)


def test_results_are_physical_all_over_the_range():
    found = soot.load_surrogate().predict(draw(Box(), range(4096), seed=9))
    assert found.lower.min() > 0
    assert (found.mean - found.lower).min() >= 0
    assert (found.upper - found.mean).min() >= 0
    assert found.upper[:, 2].max() < 1


def test_one_sphere_is_mie_and_has_no_scatter():
    points = draw(Box(), range(4096), seed=9) | {"monomers": np.ones(4096)}
    found = soot.load_surrogate().predict(points)
    sphere = mie.coated_sphere(
        points["soot_n"] + 1j * points["soot_k"],
        points["shell_n"] + 1j * points["shell_k"],
        points["core_size"],
        points["core_size"] / np.cbrt(1 - points["coating_fraction"]),
    )
    expected = np.column_stack([sphere.q_abs, sphere.q_sca, sphere.g])
    assert_allclose(found.lower, expected, rtol=1e-8)
    assert_allclose(found.upper, expected, rtol=1e-8)


def test_a_model_of_other_features_is_refused(tmp_path):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    description = folder / "centre" / "model.json"
    stored = json.loads(description.read_text())
    stored["notes"]["features"] = "soot-2"
    description.write_text(json.dumps(stored))
    with pytest.raises(UserError, match="not the model/ folder"):
        soot.load_surrogate(folder)


def test_errors_are_relative_in_the_efficiencies_and_absolute_in_g():
    found = errors(predicted=np.array([[2.2, 0.4, 0.5]]), truth=np.array([[2.0, 0.5, 0.25]]))
    assert_allclose(found, [[0.1, -0.2, 0.25]])


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ([0.003, 0.010, 0.004], [0.004, 0.011, 0.005]),  # Better in all three.
        ([0.000, 0.030, 0.000], [0.010, 0.000, 0.000]),  # 1% in Qabs is worse than 3% in Qsca,
        ([0.010, 0.000, 0.000], [0.000, 0.050, 0.000]),  # and better than 5%.
        ([0.000, 0.000, 0.010], [0.010, 0.000, 0.000]),  # It is worse than 0.01 in g,
        ([0.010, 0.000, 0.000], [0.000, 0.000, 0.020]),  # and better than 0.02.
    ],
)
def test_the_choice_of_a_model_weighs_absorption_most(better, worse):
    assert best_model({"worse": np.array(worse), "better": np.array(better)}) == "better"
    assert best_model({"better": np.array(better), "worse": np.array(worse)}) == "better"
