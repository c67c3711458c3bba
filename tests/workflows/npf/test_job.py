import pandas as pd
import pytest

from tests.project import require, toml, wait_until
from tyndall import UserError
from tyndall.workflows import npf, pipeline
from tyndall.workflows.npf.job import TrainSettings, imagenet_weights
from tyndall.workflows.npf.job.train import verdict
from tyndall.workflows.npf.predictor import Classifier


def run(folder, database, **train):
    table = {"workflow": "npf", "output": "out", "database": database, "train": train, "cluster": {"kind": "serial"}}
    (folder / "job.toml").write_text(toml(table))
    pipeline.run(folder / "job.toml")
    return Classifier(folder / "out" / "model").notes


@pytest.mark.parametrize("model", ["cnn", "resnet18"])
def test_real_days_with_months_left_out(real, tmp_path, model):
    if model == "resnet18":
        try:
            imagenet_weights(TrainSettings())
        except UserError as error:
            require(False, str(error))
    notes = run(
        tmp_path,
        {"files": [str(real / "zeppelin_2019_hourly.nc")]},
        labels=str(real / "zeppelin_labels.csv"),
        model=model,
    )
    assert list(notes["classes"]) == ["event", "nonevent"] and notes["days"] + notes["overruled"] == 247
    own, simple = notes["scores"][model], notes["scores"]["one-feature"]
    assert own["balanced_accuracy"][0] >= 0.8 and own["auc"][0] >= 0.9
    assert own["auc"][1] < own["auc"][0] < own["auc"][2]
    assert notes["scores"]["season"]["auc"][0] < 0.85 < simple["auc"][0]
    days = pd.read_csv(tmp_path / "out" / "model" / "days.csv")
    assert set(days["label"]) == {"event", "nonevent", "bad"}
    assert "the season alone" in (tmp_path / "out" / "report.html").read_text()


def test_the_report_says_when_a_simpler_model_wins():
    scores = {
        name: {"balanced_accuracy": [value, 0, 1]}
        for name, value in {"season": 0.6, "one-feature": 0.9, "bands": 0.8, "cnn": 0.85}.items()
    }
    assert 'Consider model = "one-feature"' in verdict({"model": "cnn", "scores": scores})
    assert "simpler" not in verdict({"model": "one-feature", "scores": scores})


def test_simulated_days(tmp_path):
    notes = run(tmp_path, {"samples": 400, "block_size": 150}, model="bands")
    assert len(notes["classes"]) == 6 and notes["scores"]["bands"]["auc"][0] > 0.75
    page = (tmp_path / "out" / "report.html").read_text()
    assert "Scores (simulated)" in page and "class_1 + class_2" in page and "growth_rate_nm_per_h" in page


def test_a_review_in_a_browser_saves_labels_that_the_job_trains_on(browser, tmp_path):
    from selenium.webdriver import Keys

    pipeline.init("npf", tmp_path)
    table = pd.read_csv(tmp_path / "labels.csv")
    table.loc[len(table)] = "1999-01-01", '</script><b id="injected">,', "elsewhere"
    table.to_csv(tmp_path / "labels.csv", index=False)
    database = {"files": ["station/*.csv"]}
    assert run(tmp_path, database)["simulated"]  # Without labels, it is the shipped model.
    days = npf.classify(tmp_path / "station", report=tmp_path / "review.html", labels=tmp_path / "labels.csv")
    assert pd.read_csv(tmp_path / "out/model/days.csv")["p_event"].values == pytest.approx(
        days["p_event"].values, abs=1e-5
    )
    first, second, third = days["confidence"].nsmallest(3).index

    def press(*keys):
        browser.find_element("tag name", "body").send_keys(*keys)
        return browser.find_element("id", "day").text

    browser.get((tmp_path / "review.html").as_uri())
    assert len(browser.find_elements("css selector", "#calendar i")) == 122 and not browser.find_elements(
        "id", "injected"
    )
    assert browser.find_element("id", "plot").get_property("naturalWidth") == 144
    assert press("4", "5", "1").endswith("4 of 122")
    assert press(Keys.LEFT, Keys.DELETE).startswith(f"{third:%Y-%m-%d}") and "(given)" in press()
    assert press(Keys.LEFT, Keys.LEFT).startswith(f"{first:%Y-%m-%d}: nonevent (yours)")
    press("s")
    wait_until((saved := tmp_path / "saved" / "labels.csv").exists)
    expected = npf.read_labels(tmp_path / "labels.csv").to_dict() | {first: "nonevent", second: "undefined"}
    assert npf.read_labels(saved).to_dict() == expected
    browser.refresh()
    assert "(yours)" in press() and not browser.get_log("browser")

    notes = run(tmp_path, database, labels=str(saved), model="bands", classes=["event", "nonevent"])
    usable = pd.Series(expected)[days.index[days["bad_reason"].str.contains("^$|the model")]]
    assert not notes["simulated"] and notes["days"] == (~usable.isin(["undefined", "bad"])).sum()
