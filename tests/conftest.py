import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.reference import ROOT

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of outside data. CI must have it."""
    folder = Path(os.environ.get("TYNDALL_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no real data in {folder}: set TYNDALL_DATA")
    return folder
