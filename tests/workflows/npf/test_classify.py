import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.metrics import roc_auc_score

from tests.reference import ROOT
from tests.workflows.npf import samples
from tyndall import ResultWarning
from tyndall.workflows import npf, pipeline
from tyndall.workflows.npf.job import blocks
from tyndall.workflows.npf.predictor import SHIPPED
from tyndall.workflows.npf.science import events
from tyndall.workflows.npf.science.days import HOURS, cut
from tyndall.workflows.npf.science.scans import SINKS, gridded, scans_of

SETTINGS = blocks.NpfSettings(samples=1)


def test_the_shipped_model_comes_from_its_job_and_from_no_real_day():
    job = pipeline.load_job(ROOT / "examples" / "npf_model.toml")
    made = json.loads((SHIPPED / "provenance.json").read_text())
    assert (made["database"], made["train"], made["rows"]) == (
        job.database_identity()["database"],
        job.train_identity(),
        job.database.samples,
    )


def test_the_job_still_draws_the_days_that_the_shipped_model_learnt_from():
    """If this fails, the simulator has changed: run `make npf-model`, and score the result again."""
    days = blocks.simulate(SETTINGS, {}, range(30), np.random.SeedSequence(1))
    assert "".join(map(str, days["label"])) == "332323233543132335334315354224"
    assert np.nanmean(np.log1p(days["picture"]), dtype=float) == pytest.approx(4.62918, rel=1e-4)


def test_hyytiala(real, tmp_path):
    table = npf.classify([real / "hyytiala_smartsmear_days.nc", real / "hyytiala_sum_days.nc"], tmp_path / "days.csv")
    true = npf.read_labels(real / "hyytiala_labels.csv").reindex(table.index)
    found = table["p_event"][true.str.startswith("class", na=False)]
    assert len(found) == 8 and (found > 0.5).sum() >= 7
    assert table.loc["2015-01-03", ["label", "growth_declined"]].tolist() == ["nonevent", "not an event"]
    assert table.loc["2000-08-01", ["label", "p_event"]].tolist() == ["bad", 0]
    assert "missing" in table.loc["2000-08-01", "bad_reason"]
    assert table.filter(regex="^p_(?!event)").sum(axis=1).values == pytest.approx(1, abs=1e-5)

    reference = pd.read_csv(real / "reference_values.csv", index_col="date", parse_dates=True)
    assert table.loc[reference.index, list(SINKS)].values == pytest.approx(reference.iloc[:, 2:5].values, rel=0.005)
    rates = table["growth_rate_nm_per_h"] / reference["gr7_25_maxconc_nm_h"]
    assert rates.count() == 6 and abs(rates - 1).median() < 0.25
    assert table["ranking_percentile"][found.index].min() > table.loc["2015-01-03", "ranking_percentile"]
    assert set(pd.read_csv(tmp_path / "days.csv")["source"]) == {"model-labelled"}
    native = npf.classify([real / "raw" / "helsinki_sum", real / "raw/wide_csv/hyytiala_gr.csv"])
    assert native["p_event"].values == pytest.approx(table["p_event"][native.index].values, abs=0.02)


def test_zeppelin_whose_values_have_no_stated_scale(real):
    with pytest.warns(ResultWarning, match="--values per-channel"):
        table = npf.classify(real / "zeppelin_2019_hourly.nc")
    true = npf.read_labels(real / "zeppelin_labels.csv").reindex(table.index)
    judged = true != "undefined"
    assert judged.sum() == 247 and roc_auc_score(true[judged] == "event", table["p_event"][judged]) >= 0.85
    assert (table["label"] == "bad").mean() < 0.1 and table["condensation_sink_per_s"].isna().all()
    with pytest.warns(ResultWarning, match="sinks are too low"):
        scaled = npf.classify(real / "zeppelin_2019_hourly.nc", values="per-channel")
    assert scaled["p_event"].values == pytest.approx(table["p_event"].values, abs=0.1)
    assert scaled[SINKS[0]].median() > 1e-6


def test_rates_recover_the_simulators_truth():
    days = blocks.simulate(SETTINGS, {}, range(4800), np.random.SeedSequence(77))
    assert set(days["label"]) == set(range(6))
    for name in blocks.RECOVERED:
        ratio = days[name] / days[f"true_{name}"]
        assert np.isfinite(ratio).sum() > 300 and np.nanmedian(ratio) == pytest.approx(1, abs=0.1)
        assert np.nanmedian(abs(ratio - 1)) < 0.2


@pytest.mark.parametrize("growth", [0.0, 3.0])
def test_a_mode_of_closed_form(growth):
    """Two particles a second are born at 2 nm from 09:00 to 13:00, and nothing is lost. Or else a burst stays put."""
    sizes = np.geomspace(2.5, 300, 90)
    born = HOURS[:, None] - ((sizes - 2) / growth if growth else 0)
    values = (
        1e-3
        + np.arange(144)[:, None] * 1e-7
        + 2 * 3600 / (growth or 1) * sizes * np.log(10) * ((born > 9) & (born < 13))
    )
    time = np.datetime64("2020-01-01") + (60 * HOURS).round().astype("m8[m]")
    day = next(cut(gridded(scans_of("made up", time, sizes, values / 100), SETTINGS.air)))
    found = events.measure(day, SETTINGS, SETTINGS.air)
    if growth:
        assert found["growth_rate_nm_per_h"] == pytest.approx(3, rel=0.03) and found["growth_rate_error_nm_per_h"] < 0.1
        assert (found["start_h"], found["end_h"]) == pytest.approx((9.5, 14.3), abs=0.4)
        assert found["formation_rate_per_cm3_s"] * (found["end_h"] - found["start_h"]) == pytest.approx(
            0.02 * 4, rel=0.1
        )
    else:
        assert found["growth_declined"] == "nothing grows" and np.isnan(found["formation_rate_per_cm3_s"])


def test_days_span_files_and_bad_ones_say_why(tmp_path):
    table = samples.quiet_days(days=6)
    table.iloc[144 + 50 : 144 + 80] = np.nan
    table.iloc[288 + 10 : 288 + 120] = table.iloc[288 + 10].values
    table.iloc[432:576, :12] = np.nan
    table[100:].to_csv(tmp_path / "a.csv")
    table[:110].to_csv(tmp_path / "b.csv")
    (3 * table[576:720]).to_csv(tmp_path / "c.csv")
    (tmp_path / "d.csv").write_text("a,b\n1,2\n")
    with pytest.warns(ResultWarning, match="d.csv"):
        found = npf.classify(tmp_path, tmp_path / "days.nc")
    causes = ["", "5.0 h are missing", "frozen", "do not span", "different scans", ""]
    assert all(cause in reason for cause, reason in zip(causes, found["bad_reason"], strict=True))
    assert found["label"].tolist() == ["nonevent", "bad", "bad", "bad", "bad", "nonevent"]
    assert found["coverage"].iloc[0] == 1
    assert xr.load_dataset(tmp_path / "days.nc")["label"].values.tolist() == found["label"].tolist()
    shifted = npf.classify(tmp_path / "b.csv", utc_offset_h=-6)
    assert shifted["coverage"].values == pytest.approx([36 / 144, 74 / 144], abs=0.01)


def test_two_instruments_are_not_averaged_into_one_day(tmp_path):
    table = samples.quiet_days(days=2)
    for hour, part in table.groupby(table.index.hour):
        part.to_csv(tmp_path / f"hour_{hour}.csv")
    (5 * table[144:].shift(freq="3min")).to_csv(tmp_path / "other.csv")
    reasons = ["", "files give different scans for the same times"]
    assert npf.classify(tmp_path)["bad_reason"].tolist() == reasons
    (tmp_path / "job.toml").write_text('workflow = "npf"\ndatabase.files = ["*.csv"]\ncluster.kind = "serial"')
    pipeline.generate(tmp_path / "job.toml")
    assert xr.open_zarr(tmp_path / "runs/job/finalized/days.zarr")["bad_reason"].values.tolist() == reasons
