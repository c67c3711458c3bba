"""Whatever happens to an instrument's export, it gives finite numbers or a message that names it."""

import warnings
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings

from tests.io.test_sizes import CASES, ZETASIZER, mastersizer
from tests.workflows.coating.test_measured import CARY, DIFDUP, JCAMP, OCEAN, OCEAN_JCAMP
from tests.workflows.test_garbled import EDITS
from tyndall import ResultWarning, UserError
from tyndall.io.sizes import read_sizes
from tyndall.workflows.coating.io.materials.files import read_source
from tyndall.workflows.coating.io.measured import read_measured


def spectrum(path, **options):
    return read_measured(path, **options).wavelength_um


def sizes(path):
    found = read_sizes(path)
    return np.r_[found.diameter_um, found.amount]


def constants(path):
    return np.array(read_source(path).span_um)


FILES = {
    "perkin_elmer": ((CASES / "percent_T.asc").read_text(), spectrum),
    "cary": (CARY, partial(spectrum, column="4")),
    "ocean": (OCEAN, partial(spectrum, quantity="R")),
    "difdup": (JCAMP.format(DIFDUP), spectrum),
    "blocks": (OCEAN_JCAMP, spectrum),
    "mastersizer": (mastersizer(), sizes),
    "zetasizer": (ZETASIZER, sizes),
    "total": ("Size,Volume,Number\nnm,%,%\n100,10,50\n200,90,50\nTotal,100,100\n", sizes),
    "woollam": ((CASES / "woollam_ev.txt").read_text(), constants),
    "alpha": ((CASES / "alpha.csv").read_text(), constants),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_a_garbled_export_gives_a_result_or_a_message(name, tmp_path):
    warnings.simplefilter("ignore", ResultWarning)
    text, read = FILES[name]
    path = tmp_path / name
    path.write_text(text)
    assert len(read(path))

    @settings(deadline=10_000)
    @given(EDITS)
    def check(edits):
        content = text.encode()
        for place, removed, added in edits:
            place %= len(content) + 1
            content = content[:place] + added + content[place + removed :]
        path.write_bytes(content)
        try:
            values = read(path)
        except UserError as error:
            assert str(path) in str(error)
        else:
            assert np.isfinite(values).all()

    check()
