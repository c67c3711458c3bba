"""The review page keeps every label, in a real browser."""

import pandas as pd
import pytest

from tests.project import toml, wait_until
from tests.workflows.npf import samples
from tyndall import UserError
from tyndall.workflows import npf, pipeline

SCANS_A_DAY = 144


def build(folder, days, page, scale=1.0, **options):
    """A page of some of a station's days. `days` may end in a fraction, and `scale` makes it another station."""
    folder.mkdir(exist_ok=True)
    first, last = (round(SCANS_A_DAY * each) for each in days)
    scans = scale * samples.quiet_days(days=12)
    scans[first:last].to_csv(folder / "scans.csv")
    npf.classify(folder, report=page, **options)
    return page.as_uri()


def press(browser, *keys):
    browser.find_element("tag name", "body").send_keys(*keys)


def label(browser, *keys):
    """Give the next days the labels on those keys. Returns them by date."""
    given = {}
    for key in keys:
        date = browser.find_element("id", "day").text[:10]
        given[date] = browser.find_elements("css selector", "#keys button")[int(key) - 1].text[2:]
        press(browser, key)
    return given


def downloaded(path):
    wait_until(lambda: path.exists() and path.stat().st_size)
    table = pd.read_csv(path)
    path.unlink()
    return dict(zip(table["date"], table["label"], strict=True))


def saved(browser, tmp_path):
    press(browser, "s")
    return downloaded(tmp_path / "saved" / "labels.csv")


@pytest.mark.slow
def test_labels_outlast_new_days_and_a_new_model(browser, tmp_path):
    station = tmp_path / "station"
    page = tmp_path / "review.html"
    browser.get(build(station, (0, 2.5), page))
    given = label(browser, "1", "5", "3")
    assert saved(browser, tmp_path) == given

    # The half day is now whole, the first day is gone, and the page has another name.
    browser.get(build(station, (1, 6), tmp_path / "renamed.html"))
    assert len(browser.find_elements("css selector", "#calendar .own")) == 2
    assert saved(browser, tmp_path) == given

    browser.get(build(station, (8, 12), page))  # None of the labelled days is left.
    assert saved(browser, tmp_path) == given

    build(station, (0, 12), page)
    job = {"workflow": "npf", "database": {"samples": 200}, "train": {"model": "one-feature"}}
    job["train"]["classes"] = ["event", "nonevent"]
    (tmp_path / "job.toml").write_text(toml(job | {"output": "out", "cluster": {"kind": "serial"}}))
    pipeline.run(tmp_path / "job.toml")
    browser.get(build(station, (0, 12), page, model=tmp_path / "out" / "model"))
    assert saved(browser, tmp_path) == given
    assert not browser.get_log("browser")


@pytest.mark.slow
def test_two_tabs_add_to_each_other(browser, tmp_path):
    from selenium.webdriver import Keys

    page = build(tmp_path / "station", (0, 5), tmp_path / "review.html")
    browser.get(page)
    first = browser.current_window_handle
    browser.switch_to.new_window("tab")
    browser.get(page)
    second = browser.current_window_handle
    given = label(browser, "1", "2")

    browser.switch_to.window(first)
    wait_until(lambda: "(yours)" in browser.find_element("id", "day").text)
    press(browser, Keys.DELETE, Keys.RIGHT, Keys.RIGHT)
    del given[next(iter(given))]
    given |= label(browser, "3")
    assert saved(browser, tmp_path) == given

    browser.switch_to.window(second)
    wait_until(lambda: "class_3 (yours)" in browser.find_element("id", "day").text)
    assert saved(browser, tmp_path) == given


@pytest.mark.slow
def test_stations_with_the_same_dates_keep_their_own_labels(browser, tmp_path):
    """Even when their files and their pages take turns under the same names."""
    station = tmp_path / "station"
    page = tmp_path / "review.html"
    browser.get(build(station, (0, 3), page))
    first = label(browser, "1", "1", "1")
    assert saved(browser, tmp_path) == first

    browser.get(build(station, (0, 3), page, scale=3))
    second = label(browser, "5")
    assert saved(browser, tmp_path) == second

    browser.get(build(tmp_path / "elsewhere", (6, 9), page, scale=9))
    assert saved(browser, tmp_path) == {}

    browser.get(build(station, (0, 3), page))
    assert saved(browser, tmp_path) == first


@pytest.mark.slow
def test_labels_that_version_0_1_left_are_offered(browser, tmp_path):
    browser.get(build(tmp_path / "station", (0, 3), tmp_path / "review.html"))
    own = label(browser, "1")
    assert saved(browser, tmp_path) == own
    dates = samples.quiet_days(days=3).index[::SCANS_A_DAY].strftime("%Y-%m-%d")
    earlier = dict.fromkeys(dates, "<b>plume</b>")
    browser.execute_script("localStorage.setItem('0123456789abcdef'.repeat(2), JSON.stringify(arguments[0]))", earlier)
    browser.execute_script("localStorage.setItem('f'.repeat(32), 'of some other program')")
    browser.refresh()
    assert saved(browser, tmp_path) == own  # They could be another station's.

    browser.find_element("css selector", "#others .apart").click()
    assert downloaded(tmp_path / "saved" / "other_labels.csv") == earlier
    browser.find_element("css selector", "#others .take").click()
    assert saved(browser, tmp_path) == earlier | own
    browser.refresh()
    assert saved(browser, tmp_path) == earlier | own
    assert not browser.find_elements("tag name", "b")


@pytest.mark.slow
def test_a_label_outlasts_many_reloads(browser, tmp_path):
    """On a busy machine, a page that reads the storage too soon finds it empty about one time in ten."""
    browser.get(build(tmp_path / "station", (0, 3), tmp_path / "review.html"))
    own = label(browser, "1")
    assert saved(browser, tmp_path) == own
    for _ in range(60):
        browser.refresh()
        assert "1 labelled here" in browser.find_element("tag name", "body").text


@pytest.mark.slow
def test_a_full_storage_is_reported_and_the_labels_are_still_saved(browser, tmp_path):
    browser.get(build(tmp_path / "station", (0, 3), tmp_path / "review.html"))
    browser.execute_script(
        "for (let size = 2 ** 22; size >= 1; size /= 2) try { localStorage.setItem(size, 'x'.repeat(size)); } catch {}"
    )
    given = label(browser, "1", "2")
    assert "will not keep them" in browser.find_element("id", "unsaved").text
    assert saved(browser, tmp_path) == given


def test_the_page_never_replaces_an_input(tmp_path):
    samples.quiet_days(days=1).to_csv(tmp_path / "scans.html")
    with pytest.raises(UserError, match="one of the inputs"):
        npf.classify(tmp_path / "scans.html", report=tmp_path / "scans.html")
