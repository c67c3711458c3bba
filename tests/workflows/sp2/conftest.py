import warnings

import pytest

from tyndall import ResultWarning
from tyndall.workflows import sp2
from tyndall.workflows.sp2 import instrument


@pytest.fixture(autouse=True)
def unexpected_warnings_fail():
    warnings.simplefilter("error", ResultWarning)


@pytest.fixture(scope="session")
def mosaic(data):
    return next((data / "sp2" / "mosaic_sp2_sn54").glob("*.sp2b"))


@pytest.fixture(scope="session")
def xr_folder(data):
    return data / "sp2" / "psi_sp2xr"


@pytest.fixture(scope="session")
def day(tmp_path_factory):
    """Four simulated files, each three hours long, and their truth."""
    folder = tmp_path_factory.mktemp("sp2") / "raw"
    return folder, sp2.simulate(folder, files=4, particles=500)


@pytest.fixture(scope="session")
def calibration(tmp_path_factory):
    """The calibration file of the simulated instrument."""
    path = tmp_path_factory.mktemp("sp2") / "calibration.json"
    instrument.calibration().save(path)
    return path
