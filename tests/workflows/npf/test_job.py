"""The npf job, on real days and on simulated ones."""

import sys

import pandas as pd
import pytest

from tests.project import require, toml, wait_until
from tyndall import ResultWarning, UserError
from tyndall.workflows import npf, pipeline
from tyndall.workflows.npf.job.prepare import imagenet_weights
from tyndall.workflows.npf.job.scores import verdict
from tyndall.workflows.npf.job.settings import TrainSettings
from tyndall.workflows.npf.predictor import Classifier, Scores

EXAMPLE_STATION = {"files": ["station/*.csv"]}


def run(folder, database, **train):
    """Run a job in that folder, and give the notes of its model."""
    table = {
        "workflow": "npf",
        "output": "out",
        "database": database,
        "train": train,
        "cluster": {"kind": "serial"},
    }
    (folder / "job.toml").write_text(toml(table))
    pipeline.run(folder / "job.toml")
    return Classifier(folder / "out" / "model").notes


@pytest.mark.slow
@pytest.mark.parametrize("model", ["cnn", "resnet18"])
def test_real_days_with_months_left_out(real, tmp_path, model):
    if model == "resnet18":
        try:
            imagenet_weights(TrainSettings())
        except UserError as error:
            require(False, str(error))
    database = {"files": [str(real / "zeppelin_2019_hourly.nc")]}
    with pytest.warns(ResultWarning, match="have no sinks"):
        notes = run(tmp_path, database, labels=str(real / "zeppelin_labels.csv"), model=model)
    assert list(notes.classes) == ["event", "nonevent"]
    assert notes.days + notes.overruled == 247

    auc, low, high = notes.scores[model].auc
    assert auc >= 0.9
    assert low < auc < high
    assert notes.scores[model].balanced_accuracy[0] >= 0.8
    assert notes.scores["season"].auc[0] < 0.85
    assert notes.scores["one-feature"].auc[0] > 0.85

    days = pd.read_csv(tmp_path / "out" / "model" / "days.csv")
    assert set(days["label"]) == {"event", "nonevent", "bad"}
    assert "the season alone" in (tmp_path / "out" / "report.html").read_text()


def test_without_the_hub_package_resnet_names_both_remedies(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(UserError, match=r"pip install '\.\[hub\]'.*train\.weights"):
        run(tmp_path, {"samples": 100}, model="resnet18")
    assert not (tmp_path / "out" / "database.zarr").exists()

    own_file = tmp_path / "model.safetensors"
    assert imagenet_weights(TrainSettings(weights=own_file)) == own_file


def test_the_report_says_when_a_simpler_model_wins():
    accuracies = {"season": 0.6, "one-feature": 0.9, "bands": 0.8, "cnn": 0.85}
    scores = {
        name: Scores(balanced_accuracy=[value, 0, 1], accuracy=[0.5, 0, 1], confusion=[])
        for name, value in accuracies.items()
    }
    of_cnn = Classifier().notes.model_copy(update={"scores": scores})
    assert 'Consider model = "one-feature"' in verdict(of_cnn)
    assert "simpler" not in verdict(of_cnn.model_copy(update={"model": "one-feature"}))


@pytest.mark.slow
def test_simulated_days(tmp_path):
    notes = run(tmp_path, {"samples": 400, "block_size": 150}, model="bands")
    assert len(notes.classes) == 6
    assert notes.scores["bands"].auc[0] > 0.75
    page = (tmp_path / "out" / "report.html").read_text()
    assert "Scores (simulated)" in page
    assert "class_1 + class_2" in page
    assert "growth_rate_nm_per_h" in page


def press(browser, *keys):
    """Press keys on the review page, and give the heading of the day that it then shows."""
    browser.find_element("tag name", "body").send_keys(*keys)
    return browser.find_element("id", "day").text


@pytest.mark.slow
def test_a_review_in_a_browser_saves_labels_that_the_job_trains_on(browser, tmp_path):
    from selenium.webdriver import Keys

    pipeline.init("npf", tmp_path)
    labels = tmp_path / "labels.csv"
    table = pd.read_csv(labels)
    table.loc[len(table)] = ["1999-01-01", '</script><b id="injected">,', "elsewhere"]
    table.to_csv(labels, index=False)

    assert run(tmp_path, EXAMPLE_STATION).simulated  # Without labels, it is the shipped model.
    days = npf.classify(tmp_path / "station", report=tmp_path / "review.html", labels=labels)
    of_job = pd.read_csv(tmp_path / "out/model/days.csv")
    assert of_job["p_event"].values == pytest.approx(days["p_event"].values, abs=1e-5)

    browser.get((tmp_path / "review.html").as_uri())
    assert len(browser.find_elements("css selector", "#calendar i")) == 122
    assert not browser.find_elements("id", "injected")
    assert browser.find_element("id", "plot").get_property("naturalWidth") == 144

    first, second, third = days["confidence"].nsmallest(3).index
    assert press(browser, "4", "5", "1").endswith("4 of 122")
    assert press(browser, Keys.LEFT, Keys.DELETE).startswith(f"{third:%Y-%m-%d}")
    assert "(given)" in press(browser)
    assert press(browser, Keys.LEFT, Keys.LEFT).startswith(f"{first:%Y-%m-%d}: nonevent (yours)")

    press(browser, "s")
    saved = tmp_path / "saved" / "labels.csv"
    wait_until(saved.exists)
    expected = npf.read_labels(labels).to_dict() | {first: "nonevent", second: "undefined"}
    assert npf.read_labels(saved).to_dict() == expected
    browser.refresh()
    assert "(yours)" in press(browser)
    assert not browser.get_log("browser")

    classes = ["event", "nonevent"]
    notes = run(tmp_path, EXAMPLE_STATION, labels=str(saved), model="bands", classes=classes)
    passed_the_rule = days["bad_reason"].str.contains("^$|the model")
    usable = pd.Series(expected)[days.index[passed_the_rule]]
    assert not notes.simulated
    assert notes.days == (~usable.isin(["undefined", "bad"])).sum()
