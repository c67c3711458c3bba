"""The text exports of TSI's and Grimm's instruments, and of a NAIS."""

import shutil
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.workflows.npf import exports
from tyndall import ResultWarning, UserError
from tyndall.workflows import npf
from tyndall.workflows.npf.job import blocks
from tyndall.workflows.npf.job.settings import NpfSettings

CASES = Path(__file__).parents[2] / "data/cases/npf_text"


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="export.txt", encoding="utf-8", **options):
        (tmp_path / name).write_text(text, encoding)
        return npf.read(tmp_path / name, **options)

    return read_text


def by_channel(found):
    return (found["dndlogdp"] * found["dlogdp"]).values


@pytest.mark.parametrize("name", ["number.txt", "diameter.txt"])
def test_aim_by_diameter_is_in_mm(name):
    assert by_channel(npf.read(CASES / "aim_weights" / name))[0].sum() == pytest.approx(1000, rel=1e-4)


@pytest.mark.parametrize("units", ["dw/dlogDp", "Concentration (DW)"])
@pytest.mark.parametrize("weight", exports.AIM_WEIGHTS)
def test_every_aim_weighting(read, weight, units):
    found = read(exports.aim(weight, units), encoding="cp1252")
    assert found["dndlogdp"][0].values == pytest.approx(exports.AIM_DNDLOGDP, rel=1e-5)


def test_the_unit_of_a_weight_is_that_of_the_total(read):
    found = read(exports.aim("Mass").replace("µg/m³", "mg/m3"))
    assert found["dndlogdp"][0].values == pytest.approx(1000 * exports.AIM_DNDLOGDP, rel=1e-5)


def test_an_option_does_not_convert_a_file_twice(read):
    found = read(exports.aim(units="dw"), values="per-channel")
    assert found["dndlogdp"][0].values == pytest.approx(exports.AIM_DNDLOGDP, rel=1e-5)


def test_totals_settle_an_export_without_its_header(read):
    found = read(exports.aim(units="dw").split("\n", 3)[3])
    assert by_channel(found)[0] == pytest.approx(exports.AIM_DNDLOGDP / 8, rel=1e-5)


def test_raw_counts_after_the_distribution_are_not_channels(read):
    rows = exports.aim_rows()
    by_row = [row + row[4:20] for row in rows]
    by_column = [*zip(*rows, strict=True), ("Raw Data - Time(s)", "Counts", "Counts"), ("0.1", "5", "6")]
    for layout in (by_row, by_column):
        found = read(exports.aim(rows=layout))
        assert found["dndlogdp"][0].values == pytest.approx(exports.AIM_DNDLOGDP, rel=1e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (exports.aim().replace("dw/dlogDp", "dw"), "8 times its own total"),
        (exports.aim().replace("dw/dlogDp", "Raw Counts"), "raw counts"),
        (exports.aim().replace("11.5", "1l.5"), '"1l.5" lies among the sizes'),
        (exports.aim("Mass").replace("Density", "Other"), "density"),
        (exports.aim("Volume").replace("Volume", "Number"), "its total is in nm"),
        (exports.aim().replace("Number", "Volume"), "its total is in"),
        (exports.GRIMM.replace("Differential", "Cumulative"), "cumulative"),
        (exports.GRIMM.replace("Count (particle/litre)", "Mass (µg/m³)"), "mass"),
        (exports.FMPS.replace("Concentration [#", "Surface [nm²"), "Surface"),
        (exports.OPS + "60,1,1,1,1,0.1,,,\n", "another run"),
    ],
    ids=range(10),
)
def test_what_cannot_be_read_rightly_is_refused(read, text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


@pytest.mark.parametrize(
    ("name", "first_nm", "flagged"),
    [
        ("APS", 542.5, [False, True]),
        ("OPS_FROM_AIM", 400, [False, True]),
        ("OPS", np.sqrt(300 * 500), [False, True]),
        ("FMPS", 6.04, [False, False]),
        ("GRIMM", np.sqrt(250 * 280), [False, False]),
        ("NANOSCAN", 11.5, [False, True]),
    ],
)
def test_each_instrument_gives_its_numbers_per_cm3(read, name, first_nm, flagged):
    found = read(getattr(exports, name))
    assert by_channel(found)[0] == pytest.approx([10, 5, 2])
    assert found["diameter_nm"][0] == pytest.approx(first_nm, rel=1e-4)
    assert found["time"][0] == np.datetime64("2024-03-14T10:00")
    assert found["flagged"].values.tolist() == flagged


@pytest.mark.parametrize("name", ["OPS", "OPS_FROM_AIM"])
def test_an_ops_keeps_its_own_edges(read, name):
    assert read(getattr(exports, name))["dlogdp"][0].values == pytest.approx(np.log10([5 / 3, 2, 10]))


def test_grimms_heading_tells_the_order_of_dates(read):
    found = read(exports.GRIMM_DAT, "a-C.dat")
    assert found["time"][0] == np.datetime64("2024-03-02T10:00")
    assert found["dndlogdp"][0].values == pytest.approx([10, 5, 2])


def test_an_fmps_clock_passes_midnight(read):
    text = exports.FMPS.replace("\n1.0,", "\n11:59:59 PM,").replace("\n2.0,", "\n12:00:00 AM,")
    assert read(text)["time"].values.astype("M8[s]").astype(str).tolist() == [
        "2024-03-14T23:59:59",
        "2024-03-15T00:00:00",
    ]


def test_a_nanoscan_gives_its_own_total():
    assert by_channel(npf.read(CASES / "nanoscan"))[0].sum() == pytest.approx(1788.8, abs=0.05)


@pytest.mark.slow
def test_the_sink_of_a_nanoscan():
    with pytest.warns(ResultWarning, match="sizes end below"):
        days = npf.classify(CASES / "nanoscan")
    assert days["condensation_sink_per_s"].item() == pytest.approx(0.00473, rel=2e-3)


@pytest.mark.slow
def test_a_nais_table_in_utc():
    with pytest.raises(UserError, match="--utc-offset-h"):
        npf.read(CASES / "nais")
    with pytest.warns(ResultWarning):
        days = npf.classify(CASES / "nais", utc_offset_h=0)
    assert days["p_event"].item() > 0.5
    assert days["growth_rate_nm_per_h"].item() == pytest.approx(4, rel=0.05)


def test_a_nais_names_its_ions_and_its_zone(read, tmp_path):
    text = "2 0 1e-9 1e-8 1e-7\n739325.5 17 10 5 2\n"
    found = read(text, "NAISp20240314nds.sum")
    assert found.attrs["spectrum"] == "positive ions"
    assert found["time"][0] == np.datetime64("2024-03-14T12:00")
    assert read(text, "NAISp20240314np.sum", utc_offset_h=3)["time"][0] == np.datetime64("2024-03-14T13:00")
    assert npf.read(tmp_path / "NAISp20240314np.sum").attrs["spectrum"] == "particles"
    with pytest.raises(UserError, match="different kinds of spectra"):
        npf.read(tmp_path)


def test_a_real_nais_file_and_workbook(real):
    path = real / "raw/nais_sum/NAISn20220515np.sum"
    stored = np.loadtxt(path)[1:]
    unclipped = ~(stored < 0).any(axis=1)  # Negative noise is read as zero.
    assert unclipped.sum() > 900
    assert np.nansum(by_channel(npf.read(path)), axis=1)[unclipped] == pytest.approx(stored[unclipped, 1], rel=1e-6)
    found = npf.read(real / "raw/xlsx")
    assert found["dndlogdp"].shape == (1152, 53)
    assert found["time"][0] == np.datetime64("2012-06-24T00:03:34")
    assert found["dndlogdp"][0, :3].values == pytest.approx([0, 11520, 9639])


def test_a_job_reads_every_member_of_a_zip(tmp_path):
    shutil.make_archive(tmp_path / "both", "zip", CASES / "aim_weights")
    with zipfile.ZipFile(tmp_path / "both.zip", "a") as archive:
        archive.writestr("notes.pdf", "")
    block = blocks.read(NpfSettings(files=["both.zip"]), {}, tmp_path / "both.zip")
    assert len(block["time"]) == 48


JUNK = [b"", b"9" * 30, b"1e999", b"-1", b"0", b"nan", b'"', b"\n", b",", b";", b"\t", b" ", b"\xff\xfe", b"+25:00"]
EDIT = st.tuples(st.integers(0, 10**6), st.sampled_from([0, 1, 2, 7, 40, 10**6]), st.sampled_from(JUNK))
GARBLED = {
    name: getattr(exports, name)
    for name in ("APS", "OPS_FROM_AIM", "OPS", "FMPS", "GRIMM", "GRIMM_DAT", "NANOSCAN", "LONG")
}
GARBLED["MASS"] = exports.aim("Mass")
GARBLED["ZONED"] = "Date,Time (UTC+2),Dp_10,Dp_100,Dp_1000,Total\n" + "14.3.2024,10:00,10,5,2,17\n" * 2
GARBLED["PARTS"] = "Year,Month,Day,Hour,10,100,1000\n2024,3,14,1,10,5,2\n2024,3,14,2,10,5,2\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", GARBLED)
def test_a_garbled_export_gives_a_result_or_a_message(name, tmp_path):
    warnings.simplefilter("ignore", ResultWarning)
    path = tmp_path / "export.txt"

    @settings(deadline=10_000)
    @given(st.lists(EDIT, min_size=1, max_size=3))
    def check(edits):
        content = GARBLED[name].encode()
        for place, removed, added in edits:
            place %= len(content) + 1
            content = content[:place] + added + content[place + removed :]
        path.write_bytes(content)
        try:
            npf.read(path)
        except UserError as error:
            assert str(path) in str(error)

    check()


def test_windows_spellings_of_no_number_are_gaps(read):
    rows = exports.aim_rows()
    rows[2][4] = "-1.#IND"
    assert read(exports.aim(rows=rows))["dndlogdp"][:, 0].isnull().values.tolist() == [False, True]
