"""Whatever happens to a file, a reader gives a result, or a message that names the file."""

import pytest
from hypothesis import given, settings

from tests.workflows.regimes.test_downloads import version2_daily, version3
from tests.workflows.regimes.test_tables import ROWS, giovanni_point
from tests.workflows.test_garbled import EDITS
from tyndall import UserError
from tyndall.io.indices import read_index_tables
from tyndall.workflows import regimes

FILES = {
    "joined.all": (version3("A") + version2_daily("B", 12.0), regimes.read_aeronet),
    "points.csv": (giovanni_point("DUCMASS") + giovanni_point("BCCMASS"), regimes.read_series),
    "sites.csv": ("site,date,time,DUCMASS\n" + ROWS.replace(" ", ",").replace("2021", "A,2021"), regimes.read_series),
    "index.csv": ("regime,wavenumber,n,k\n-,cm-1,-,-\n1,1000,2.57,0.5\n1,900,1.9,0.2\n", read_index_tables),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_a_garbled_file_gives_a_result_or_a_message(name, tmp_path):
    text, read = FILES[name]
    path = tmp_path / name
    path.write_text(text)
    assert len(read(path))

    @settings(deadline=10_000)
    @given(EDITS)
    def check(edits):
        content = text.encode()
        for place, removed, added in edits:
            start = place % (len(content) + 1)
            content = content[:start] + added + content[start + removed :]
        path.write_bytes(content)
        try:
            read(path)
        except UserError as error:
            assert str(path) in str(error)

    check()
