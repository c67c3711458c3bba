import shutil
import warnings

import pytest

from tests.project import require, wait_until
from tyndall import ResultWarning


@pytest.fixture(autouse=True)
def no_unexpected_warnings():
    """A test that causes a ResultWarning must say so, with `pytest.warns`."""
    warnings.simplefilter("error", ResultWarning)


@pytest.fixture(scope="session")
def real(data):
    return data / "npf"


@pytest.fixture
def browser(tmp_path):
    require(shutil.which("chromedriver") and shutil.which("chromium"), "needs chromium and chromium-driver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = (
        "headless",
        "no-sandbox",
        "disable-dev-shm-usage",
        "disable-background-networking",
        "host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE localhost",
    )
    for flag in flags:
        options.add_argument(f"--{flag}")
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path / "saved")})
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    service = webdriver.ChromeService(shutil.which("chromedriver"))

    class Browser(webdriver.Chrome):
        """Waits, as a person would, until a review page has drawn its keys."""

        def get(self, url):
            super().get(url)
            self.wait_for_the_keys()

        def refresh(self):
            super().refresh()
            self.wait_for_the_keys()

        def wait_for_the_keys(self):
            wait_until(lambda: self.execute_script("return !document.querySelector('#keys:empty')"))

    with Browser(options, service) as driver:
        yield driver
