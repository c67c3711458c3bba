import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from tyndall import ResultWarning, UserError
from tyndall.kernels.aggregates import fractal, projected_area
from tyndall.workflows import soot
from tyndall.workflows.soot.science.mobility import LAWS, PROJECTED_AREA, mobility_curves


def predict(law=PROJECTED_AREA, **columns):
    table = pd.DataFrame({"wavelength": 532, "coating_percent": 0} | columns)
    return soot.predict(table, mobility=law)


@pytest.mark.parametrize(("prefactor", "tolerance"), [(1.2, 0.015), (0.8, 0.03), (2.0, 0.07)])
@pytest.mark.parametrize("monomers", [24, pytest.param(180, marks=pytest.mark.slow)])
@pytest.mark.parametrize("dimension", [1.6, 2.2, 2.5, 2.8])
def test_the_diameter_is_that_of_fresh_aggregates_shadows(dimension, monomers, prefactor, tolerance):
    # At some prefactors, no aggregate can meet the fractal law. The table holds for the nearest.
    with warnings.catch_warnings(action="ignore", category=ResultWarning):
        made = [fractal(monomers, dimension, prefactor, seed=seed) for seed in range(100, 104)]
    area = np.mean([projected_area(each.centres, 20, seed) for seed, each in enumerate(made)])
    found = mobility_curves(PROJECTED_AREA, dimension, prefactor).diameter_nm([monomers], 1.0)
    assert_allclose(found, 2 * np.sqrt(area / np.pi), rtol=tolerance)


def test_one_sphere_has_its_own_diameter():
    found = predict(df=[1.5, 2.9], monomers=1, coating_percent=[0, 87.5])
    assert_allclose(found.equi_mobility_dia, [30, 60])


def test_a_compact_aggregate_needs_more_monomers_for_the_same_mobility():
    ours = predict(df=[1.8, 2.8], mobility_diameter=300)
    assert_allclose(ours.number_of_primary_particles, [144, 350], rtol=0.07)
    theirs = predict("paper", df=[1.8, 2.8], mobility_diameter=300)
    assert_allclose(theirs.number_of_primary_particles, (10 / 0.79432) ** (1 / 0.51))
    assert ours.mobility_law[0] == "projected-area"
    assert theirs.mobility_law[0] == "paper"


@pytest.mark.parametrize("law", LAWS)
def test_the_curves_rise_and_can_be_inverted(law):
    random = np.random.default_rng(0)
    curves = mobility_curves(law, random.uniform(1, 3, 500))
    monomers = np.exp(random.uniform(-1, 10, 500))
    assert (np.diff(curves.log_diameters, axis=0) > 0).all()
    assert_allclose(curves.monomers(curves.diameter_nm(monomers, 20.0), 20.0), monomers)


def test_beside_another_size_the_authors_mobility_is_accepted():
    ours = predict(df=[2.8], monomers=144)
    beside = predict(df=[2.8], monomers=144, mobility_diameter=300)
    assert_allclose(beside.equi_mobility_dia, ours.equi_mobility_dia)
    with pytest.raises(UserError, match="equi_mobility_dia is 260"):
        predict(df=[2.8], monomers=144, mobility_diameter=260)


def test_the_authors_full_table_reads_by_default(data):
    path = data / "soot" / "predict_sample_input_all_columns.csv"
    expected = pd.read_csv(path).number_of_primary_particles
    assert_allclose(soot.predict(path).number_of_primary_particles, expected)


@pytest.mark.parametrize("law", LAWS)
def test_bulk_has_the_same_law(law):
    row = predict(law, df=[2.8], mobility_diameter=300)
    found = soot.bulk(532, fractal_dimension=2.8, median_nm=300, geometric_std=1, mobility=law)
    assert_allclose(found.ssa, row.ssa, rtol=1e-5)
