"""Level 1.5, and daily means whose columns average different retrievals."""

import pandas as pd
import pytest

from tests.project import toml
from tests.workflows.regimes.saving import write_text
from tyndall import ResultWarning, UserError
from tyndall.workflows import pipeline, regimes

few_rows = pytest.mark.filterwarnings("ignore:The regime .* has only:tyndall.ResultWarning")


@pytest.fixture
def recent(cases):
    """Eight rows that fail Level 2.0's checks, of which the first six are hazy."""
    return cases / "aeronet" / "recent.ssa"


@pytest.fixture
def daily(cases):
    return cases / "lev15_daily" / "site.ssa"


def cluster(path, features="ssa", **options):
    return regimes.cluster(path, 2, features=features, runs=0, **options)


def test_when_every_row_is_left_out_the_message_names_the_remedies(recent):
    with pytest.raises(UserError, match=r"Left out 8.*--keep-hazy-level15.* 6 rows.*--keep-level15.* 8 rows"):
        cluster(recent)


@few_rows
def test_hazy_level15_is_kept_alone(recent):
    found = cluster(recent, keep_hazy_level15=True)
    assert found.retrievals["time"].dt.day.tolist() == [1, 2, 3, 4, 5, 6]
    assert found.left_out == {"Level 1.5 with AOD at 440 nm below 0.4": 2}
    assert len(cluster(recent, keep_level15=True).retrievals) == 8


@few_rows
@pytest.mark.parametrize("suffix", [".csv", ".nc"])
def test_saved_regimes_remember_their_screening(recent, tmp_path, suffix):
    saved = tmp_path / f"regimes{suffix}"
    cluster(recent, keep_hazy_level15=True, output=saved)
    assert (regimes.assign(recent, saved)["regime"] > 0).sum() == 6


def test_recent_data_can_be_assigned_to_regimes_of_level20(cases, recent):
    table = cluster(cases / "aeronet" / "both.all").regimes
    with pytest.warns(ResultWarning, match="No retrieval got a regime.*--keep-hazy-level15"):
        regimes.assign(recent, table)
    assert (regimes.assign(recent, table, keep_hazy_level15=True)["regime"] > 0).sum() == 6
    assert (regimes.assign(recent, table, keep_level15=True)["regime"] > 0).sum() == 8


@few_rows
@pytest.mark.parametrize("option", ["keep_hazy_level15", "keep_level15"])
@pytest.mark.parametrize("features", ["ssa_440", "ssa_440,aod_440"])
def test_daily_means_of_level15_are_left_out_unless_asked_for(daily, option, features):
    rows = len(regimes.read_aeronet(daily))
    with pytest.raises(UserError, match=f"Left out {rows}: Level 1.5 without the flags.*--keep-hazy-level15"):
        cluster(daily, features)
    assert len(cluster(daily, features, **{option: True}).retrievals) == rows


def test_real_daily_means_of_level15_have_neither_flags_nor_aod(aeronet):
    path = next(aeronet.glob("variants/*ALM15*"))
    with pytest.raises(UserError, match=r"Left out 36: Level 1.5 without the flags.*36 rows.*\.cad or \.aod"):
        cluster(path, "volume")


@few_rows
def test_hazy_rows_of_real_level15(aeronet):
    path = next(aeronet.glob("sao_paulo_lev15_points/*.ssa.gz"))
    hazy = pd.read_csv(path, skiprows=6)["Coincident_AOD440nm"] >= 0.4
    assert len(cluster(path, keep_hazy_level15=True).retrievals) == hazy.sum()


@pytest.mark.slow
def test_a_job_names_its_own_key(recent, tmp_path):
    database = {"files": [str(recent)], "predictors": "direct-sun", "features": "ssa", "k": 2}
    job = {"workflow": "regimes", "output": "out", "database": database, "cluster": {"kind": "serial"}}
    with pytest.raises(UserError, match=r"database\.keep_hazy_level15 keeps"):
        pipeline.generate(write_text(tmp_path / "job.toml", toml(job)))


def test_the_counts_of_real_daily_means_are_kept(aeronet):
    path = next(aeronet.glob("iberia_lev20_daily/*SAGRES*"))
    stored = pd.read_csv(path, skiprows=6, encoding="latin-1")
    table = regimes.read_aeronet(path)
    assert table["n_ssa_440"].fillna(0).tolist() == stored["N[Single_Scattering_Albedo[443nm]]"].tolist()
    assert table["n_angstrom"].tolist() == stored["N[Extinction_Angstrom_Exponent_440-870nm-Total]"].tolist()
    assert table["n_volume_15.000"].tolist() == stored["N[15.000000]"].tolist()


@pytest.mark.slow
def test_the_report_says_how_mixed_the_iberian_days_are(iberia, iberia_folder):
    rows = iberia.retrievals
    assert (rows["n_ssa_440"] < rows["n_angstrom"]).sum() == 644
    assert "644 of the 1,195 daily means (54%) are mixed" in (iberia_folder / "report.html").read_text()


def test_single_retrievals_are_not_called_mixed(cases):
    assert cluster(cases / "aeronet" / "both.all").mixed_days == ""
