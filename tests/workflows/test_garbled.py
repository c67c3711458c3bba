"""Whatever happens to a file, our own parsers give a result or a message, in bounded time and memory."""

import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.workflows.coating.test_fos import INPUT
from tests.workflows.npf import samples
from tyndall import ResultWarning, UserError
from tyndall.workflows import npf, regimes, sp2
from tyndall.workflows.coating.io.recipes import load
from tyndall.workflows.sp2 import instrument
from tyndall.workflows.sp2.io import sp2b as records

AIM_HEAD = "Channels/Decade,64\nUnits,dw/dlogDp\nWeight,Number\n"
AIM_ROWS = [
    ["Sample #", "Date", "Start Time", "Diameter Midpoint", " 21.7", " 22.5", " 23.3", "Status Flag", "Total Conc."],
    *([str(i), "11/22/16", f"15:2{i}:48", "", "938.3", f"{i}.5", "1219", "Normal Scan", "33.7"] for i in (1, 2, 3)),
]
AERONET = (
    "AERONET Version 3\nEvora\nVersion 3: Almucantar Level 2.0 Inversion\nAll Points\n"
    "Site,Date(dd:mm:yyyy),Time(hh:mm:ss),Single_Scattering_Albedo[443nm],0.050000,Latitude(Degrees),Longitude(Degrees),Level\n"
) + "".join(f"Evora,0{i}:07:2003,12:10:00,0.9{i},-999.0,38.5,-7.9,lev20\n" for i in range(1, 4))
SUM = "0 0 3e-9 1e-8 3e-8\n" + "".join(f"100.{i} 50 1.5e1 0 7\n" for i in range(4))
HK = "Timestamp\tSample Flow LFE (vccm)\tDuty Cycle (%)\n" + "3659344800.6\t121.1\t100\n" * 3


def sp2b():
    random = np.random.default_rng(0)
    counts, flags = instrument.record(*instrument.draw_particles(random, 40), instrument.Conditions(), random)
    return records.encode(counts, 1.7e9 + np.arange(40.0), instrument.SAMPLE_RATE_HZ, flags)


def fos(path):
    for name in ("White.txt", "void.txt", "binder.txt"):
        path.with_name(name).write_text("0.2 1.5 0\n3 1.5 0\n")
    return [draft.recipe() for draft in load(path).sims.values()]


FILES = {
    "a.sp2b": (sp2b, sp2.process),
    "a.hk": (HK, sp2.read_hk),
    "a.ini": (instrument.INI, sp2.read_ini),
    "fos.txt": (INPUT, fos),
    "rows.txt": (AIM_HEAD + "\n".join(map(",".join, AIM_ROWS)), npf.read),
    "columns.txt": (AIM_HEAD + "\n".join(map(",".join, zip(*AIM_ROWS, strict=True))), npf.read),
    "a.nas": (samples.ebas(6), npf.read),
    "dm180410.sum": (SUM, npf.read),
    "wide.csv": (samples.quiet_days().iloc[:3, 10:15].to_csv(), npf.read),
    "labels.csv": ("date,label\n13.1.2020,Ia\n14.1.2020,NE\n", npf.read_labels),
    "a.all": (AERONET, regimes.read_aeronet),
}
JUNK = [
    b"9" * 30,
    b"1e999",
    b"-1",
    b"0",
    b"nan",
    b'"',
    b"\n",
    b"\r",
    b",",
    b";",
    b"\t",
    b" ",
    b"\0\0\0",
    b"\xff\xfe",
    b"True",
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 10**6),
        st.sampled_from([0, 1, 2, 7, 40, 10**6]),
        st.sampled_from([b"", *JUNK]) | st.binary(max_size=6),
    ),
    min_size=1,
    max_size=4,
)


@pytest.mark.slow
@pytest.mark.parametrize("name", FILES)
def test_a_garbled_file_gives_a_result_or_a_message(name, tmp_path):
    warnings.simplefilter("ignore", ResultWarning)
    (source, read), path = FILES[name], tmp_path / name
    path.write_bytes(clean := source.encode() if isinstance(source, str) else source())
    assert len(read(path))

    @settings(deadline=10_000)
    @given(EDITS)
    def check(edits):
        content = clean
        for place, removed, added in edits:
            place %= len(content) + 1
            content = content[:place] + added + content[place + removed :]
        path.write_bytes(content)
        tracemalloc.reset_peak()
        try:
            read(path)
        except UserError as error:
            assert str(tmp_path) in str(error)
        assert tracemalloc.get_traced_memory()[1] < 10**8

    tracemalloc.start()
    try:
        check()
    finally:
        tracemalloc.stop()
