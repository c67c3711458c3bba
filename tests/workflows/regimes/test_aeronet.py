"""Reading AERONET's files."""

import gzip

import pandas as pd
import pytest

from tyndall import UserError
from tyndall.workflows import regimes
from tyndall.workflows.regimes.science.quantities import VOLUMES


def first_lines_of_taihu(aeronet, count):
    path = next(aeronet.glob("taihu_lev20_points/*"))
    return gzip.decompress(path.read_bytes()).decode("latin-1").splitlines()[:count]


def test_every_kind_of_file_reads(aeronet):
    folders = ("other_lev20_daily", "sao_paulo_lev15_points", "variants")
    table = regimes.read_aeronet([aeronet / name for name in folders])
    assert table["site"].value_counts().to_dict() == {
        "Capo_Verde": 1981,
        "Mongu": 1331,
        "Sao_Paulo": 952,
        "Cart_Site": 36,
        "Casablanca_Platform": 33,
        "Marambio": 5,
        "Exeter_MO": 1,
    }
    sao_paulo = table[table["site"] == "Sao_Paulo"]
    assert sao_paulo[["lidar_ratio_440", "real_index_870", *VOLUMES]].notna().all(axis=None)

    first = table.groupby("site").first()
    assert first.loc["Sao_Paulo", "time"] == pd.Timestamp("2017-09-05 10:24:48")
    assert first.loc["Sao_Paulo", "ssa_440"] == 0.755
    assert first.loc["Sao_Paulo", "level"] == 1.5
    assert not first.loc["Sao_Paulo", "daily"]
    true_wavelengths = first.loc["Casablanca_Platform"].filter(like="wavelength")
    assert true_wavelengths.tolist() == [443, 667, 865, 1020]
    assert first.loc["Marambio", "ssa_675"] == 0.8613
    assert first.loc["Marambio", "latitude"] == -64.24
    assert first.loc["Cart_Site", "daily"]


def test_missing_values_become_nan(taihu):
    assert len(taihu) == 1733
    assert taihu["ssa_440"].notna().sum() == 1480
    assert taihu["ssa_440"].min() > 0.5


def test_overlapping_downloads_count_a_retrieval_once(aeronet, tmp_path):
    text = "\n".join(first_lines_of_taihu(aeronet, 57))
    level15 = text.replace("lev20", "lev15").replace("-999.000000", "0.5").replace("Taihu", "TAIHU")
    (tmp_path / "a.all").write_text(text)
    (tmp_path / "b.all").write_text(level15)
    (tmp_path / "c.all").write_text(text.replace("All Points", "Daily Averages"))
    one = regimes.read_aeronet(tmp_path / "a.all")
    every = regimes.read_aeronet(tmp_path)
    pd.testing.assert_frame_equal(one.drop(columns="site"), every.drop(columns="site"))


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda row: row[:700], id="cut off"),
        pytest.param(lambda row: row.replace(",", ",0,", 4), id="shifted"),
        pytest.param(lambda row: row.replace("0.", "x", 1), id="no number"),
    ],
)
def test_a_faulty_row_is_named(aeronet, tmp_path, spoil):
    lines = first_lines_of_taihu(aeronet, 12)
    lines[-1] = spoil(lines[-1])
    (tmp_path / "a.all").write_text("\n".join(lines))
    with pytest.raises(UserError, match="line 12"):
        regimes.read_aeronet(tmp_path)


def test_a_web_page_is_told_from_data(tmp_path):
    (tmp_path / "a.all").write_text("<html><body>AERONET Data Download</body></html>\n")
    with pytest.raises(UserError, match="add if_no_html=1"):
        regimes.read_aeronet(tmp_path)


def test_a_direct_sun_file_is_refused(tmp_path):
    preamble = "AERONET Version 3\nX\nVersion 3: AOD Level 2.0\n"
    (tmp_path / "a.lev20").write_text(preamble + "Date(dd:mm:yyyy),Time(hh:mm:ss),AOD_500nm\n")
    with pytest.raises(UserError, match=r"direct-sun.*--features"):
        regimes.cluster(tmp_path / "a.lev20")
