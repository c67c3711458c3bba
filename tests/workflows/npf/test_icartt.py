"""The files are made up, after the ICARTT standard and the layouts of NASA Langley's size distributions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.workflows.test_garbled import EDITS
from tyndall import UserError
from tyndall.workflows import npf
from tyndall.workflows.npf.io import files
from tyndall.workflows.npf.science.settings import ReadSettings

SIZES = [10, 20, 40]
NAMED = [f"dNdlogDp_{size}nm, cm-3" for size in SIZES]
COUNTED = [f"SMPS_Bin0{place}, #/cm3, AerMP_NumSizeDist_InSitu_RHd_Mobility_None_STP, dNdlogD" for place in (1, 2, 3)]
LISTS = "Bin parameters (in nm) are:\nLower Bounds: 8, 14, 28\nMid points: 10, 20, 40\nUpper Bounds: 14, 28, 50"


def icartt(variables=NAMED, comments="N/A", rows=("100, 200, 300",), scale=1, location="36.6 N, 97.5 W"):
    """Ten-minute scans from 18:00 UTC, which is noon at the site."""
    variables = ["Time_Stop, seconds", *variables]
    normal = [
        "PI_CONTACT_INFO: N/A",
        f"LOCATION: {location}",
        "ULOD_FLAG: -7777",
        "LLOD_FLAG: -8888",
        *f"OTHER_COMMENTS: {comments}".split("\n"),
        "REVISION: R0",
        ", ".join(["Time_Start", *(variable.split(",")[0] for variable in variables)]),
    ]
    lines = [
        *("A, B", "C", "Particle sizes", "D", "1, 1", "2021, 05, 13, 2022, 01, 01", "0"),
        "Time_Start, seconds, elapsed time from 0000 UTC",
        str(len(variables)),
        ", ".join(["1"] + [str(scale)] * (len(variables) - 1)),
        ", ".join(["-9999"] * len(variables)),
        *variables,
        *("0", str(len(normal)), *normal),
    ]
    data = [f"{64_800 + 600 * place}, {65_400 + 600 * place}, {row}" for place, row in enumerate(rows)]
    return "\n".join([f"{len(lines) + 1}, 1001, V02_2016", *lines, *data]) + "\n"


@pytest.fixture
def read(tmp_path):
    def written_and_read(text, **options):
        (tmp_path / "a.ict").write_text(text)
        [scans] = files.local_scans(tmp_path / "a.ict", ReadSettings(**options))
        return scans

    return written_and_read


def test_scales_gaps_limits_and_local_time(read):
    scans = read(icartt(rows=["1000, -9999, 3000", "-8888, 2000, -7777", "1000, 2000, NaN"], scale=0.001))
    np.testing.assert_allclose(scans.dndlogdp, [[1, np.nan, 3], [0, 2, np.nan], [1, 2, np.nan]])
    assert scans.time[0] == np.datetime64("2021-05-13T12:05")
    assert scans.reference_pressure_pa is None


@pytest.mark.parametrize(
    ("variables", "comments"),
    [
        ([f"dNdlogDp_{size}um, cm-3" for size in ("0p01", "0p02", "0p04")], ""),
        ([f"dNdlogDp_{size}um, cm-3" for size in ("0_01", "0_02", "0_04")], ""),
        ([f"dNdlog10_{size}nm, cm-3" for size in SIZES], ""),
        ([f"Bin_{place + 1}_{size}nm, cm-3, dN/dlogDp" for place, size in enumerate(SIZES)], ""),
        ([f"N{size // 10}, cm-3, dNdlogD_at_bin_center_{size / 1000}um_by_SMPS" for size in SIZES], ""),
        ([f"N{size // 10}, cm-3, dN/dlogr at a radius of {size / 2} nm" for size in SIZES], ""),
        ([f"N_{size}nm, cm-3, by an SMPS for 8 to 50 nm" for size in SIZES], "All are dN/dlogDp."),
        (COUNTED, LISTS),
        (COUNTED, "Nominal diameters = [0.01, 0.02, 0.04] um"),
        (COUNTED, "Bin edges (nm):\n7.0711 14.142 28.284 56.569\ndlogDp: 0.3, 0.3, 0.3"),
    ],
)
def test_sizes_from_names_descriptions_or_comments(read, variables, comments):
    scans = read(icartt(variables, comments))
    assert scans.diameter_nm == pytest.approx(SIZES, rel=1e-4)
    assert scans.dndlogdp[0] == pytest.approx([100, 200, 300])


@pytest.mark.parametrize("joint", ["_", "to", "-"])
def test_numbers_per_channel_sum_to_their_total(read, joint):
    text = icartt([f"N_{low}{joint}{high}nm, #/L" for low, high in [(10, 12), (12, 30), (30, 100)]])
    with pytest.raises(UserError, match="--values"):
        read(text)
    scans = read(text, values="per-channel")
    assert 10**scans.edges == pytest.approx([10, 12, 30, 100])
    assert scans.dndlogdp[0] @ np.diff(scans.edges) == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("variables", "comments", "reference"),
    [
        (COUNTED, LISTS, (273.15, 101_325)),
        (NAMED, "Reported at standard temperature and pressure (25 C, 1013 mb)", (298.15, 101_300)),
        (NAMED, "Not corrected to STP. The sheath flow is 3 L/min STP.", (None, None)),
        (NAMED, "To convert to STP, use the housekeeping file", (None, None)),
        ([line.replace("STP", "AMB") for line in COUNTED], f"Other files are at STP\n{LISTS}", (None, None)),
    ],
)
def test_standard_volumes_are_marked(read, variables, comments, reference):
    scans = read(icartt(variables, comments))
    assert (scans.reference_temperature_k, scans.reference_pressure_pa) == reference


def test_a_choice_of_series_and_a_flag(read):
    second = [line.replace("dNdlogDp", "LAS_dNdlogDp") for line in NAMED]
    others = ["qc_flag, none, 0 = good and 1 = leak", "Longitude, degrees_E"]
    text = icartt([*NAMED, *second, *others], rows=["1, 2, 3, 4, 5, 6, 0, 30", "1, 2, 3, 4, 5, 7, 1, 31"], location="")
    with pytest.raises(UserError, match=r"several distributions.*--variable"):
        read(text)
    scans = read(text, variable="LAS")
    assert scans.dndlogdp[0].tolist() == [4, 5, 6]
    assert scans.flagged.tolist() == [False, True]
    assert scans.time[0] == np.datetime64("2021-05-13T20:05")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (icartt(COUNTED), "does not give the sizes"),
        (icartt(COUNTED, "Mid points: 10, 20, 40"), "--size-unit"),
        (icartt([f"dNdlogDp_{size}, cm-3" for size in SIZES]), "--size-unit"),
        (icartt([f"CNgt{size}nm, cm-3" for size in SIZES]), "no series of number"),
        (icartt([f"dVdlogDp_{size}nm, um3/cm3" for size in SIZES]), "no series of number"),
        (icartt([NAMED[0], "dNdlogDp_1Snm, cm-3", *NAMED[1:]], rows=["1, 2, 3, 4"]), "may be a size channel"),
        (icartt(["dNdlogDp_Snm, cm-3", *NAMED], rows=["1, 2, 3, 4"]), "may be a size channel"),
        (icartt(rows=["1, 2, 3", "1, 2"]), "the row does not have"),
        (icartt(location="See the navigation file"), "--utc-offset-h"),
        (icartt().replace("Time_Start, seconds", "Time_Start, days"), "in seconds"),
        (icartt().replace("1001", "2110"), "format 2110"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_not_settled_is_refused(read, text, cause):
    with pytest.raises(UserError, match=cause):
        read(text)


@pytest.mark.slow
@given(st.sampled_from([icartt(), icartt(COUNTED, LISTS)]), EDITS)
def test_a_garbled_file_gives_a_result_or_a_message(tmp_path_factory, text, edits):
    content = text.encode()
    for place, removed, added in edits:
        place %= len(content) + 1
        content = content[:place] + added + content[place + removed :]
    path = tmp_path_factory.getbasetemp() / "garbled.ict"
    path.write_bytes(content)
    try:
        assert npf.read(path).sizes["diameter_nm"] >= 3
    except UserError as error:
        assert str(path) in str(error)
