import gzip

import numpy as np
import pandas as pd
import pytest

from tyndall import ResultWarning, UserError
from tyndall.workflows import regimes
from tyndall.workflows.regimes.commands import cluster
from tyndall.workflows.regimes.commands.cluster import find_regimes
from tyndall.workflows.regimes.io.aeronet import RADII_UM, VOLUMES, WAVELENGTHS_NM


def lines_of(folder, pattern="*"):
    return gzip.decompress(next(folder.glob(pattern)).read_bytes()).decode("latin-1").splitlines()


def test_every_kind_of_file_reads(aeronet, taihu):
    table = regimes.read_aeronet(
        [aeronet / name for name in ("other_lev20_daily", "sao_paulo_lev15_points", "variants")]
    )
    counts = {"Capo_Verde": 1981, "Mongu": 1331, "Sao_Paulo": 952, "Cart_Site": 36, "Casablanca_Platform": 33}
    assert table["site"].value_counts().to_dict() == counts | {"Marambio": 5, "Exeter_MO": 1}
    first = table.groupby("site").first()
    assert first.loc["Sao_Paulo", ["time", "ssa_440", "level", "daily"]].tolist() == [
        pd.Timestamp("2017-09-05 10:24:48"),
        0.755,
        1.5,
        False,
    ]
    assert table[table["site"] == "Sao_Paulo"][["lidar_ratio_440", "real_index_870", *VOLUMES]].notna().all(axis=None)
    assert first.loc["Casablanca_Platform"].filter(like="wavelength").tolist() == [443, 667, 865, 1020]
    assert first.loc["Marambio", ["ssa_675", "latitude"]].tolist() == [0.8613, -64.24]
    assert first.loc["Cart_Site", "daily"]
    assert len(taihu) == 1733 and taihu["ssa_440"].notna().sum() == 1480 and taihu["ssa_440"].min() > 0.5


def test_lacking_features_name_the_option(aeronet, tmp_path):
    with pytest.raises(UserError, match=r"lack asymmetry\..*--features"):
        regimes.cluster(aeronet / "sao_paulo_lev15_points")
    with pytest.raises(UserError, match=r"Version 2 has no lidar.*--features"):
        regimes.cluster(next(aeronet.glob("variants/*.dubovik")))
    (tmp_path / "a.lev20").write_text(
        "AERONET Version 3\nX\nVersion 3: AOD Level 2.0\nDate(dd:mm:yyyy),Time(hh:mm:ss),AOD_500nm\n"
    )
    with pytest.raises(UserError, match=r"direct-sun.*--features"):
        regimes.cluster(tmp_path / "a.lev20")
    found = regimes.cluster(aeronet / "sao_paulo_lev15_points", 2, features="ssa, Angstrom", runs=0)
    assert len(found.retrievals) == 40 and sum(found.left_out.values()) == 912


def test_overlapping_downloads_count_a_retrieval_once(aeronet, tmp_path):
    lines = lines_of(aeronet / "taihu_lev20_points")[:57]
    (tmp_path / "a.all").write_text("\n".join(lines))
    (tmp_path / "b.all").write_text(
        "\n".join(lines).replace("lev20", "lev15").replace("-999.000000", "0.5").replace("Taihu", "TAIHU")
    )
    (tmp_path / "c.all").write_text("\n".join(lines).replace("All Points", "Daily Averages"))
    one, every = regimes.read_aeronet(tmp_path / "a.all"), regimes.read_aeronet(tmp_path)
    pd.testing.assert_frame_equal(one.drop(columns="site"), every.drop(columns="site"))


@pytest.mark.parametrize(
    "spoil", [lambda row: row[:700], lambda row: row.replace(",", ",0,", 4), lambda row: row.replace("0.", "x", 1)]
)
def test_a_faulty_row_is_named(aeronet, tmp_path, spoil):
    lines = lines_of(aeronet / "taihu_lev20_points")[:12]
    (tmp_path / "a.all").write_text("\n".join([*lines[:-1], spoil(lines[-1])]))
    with pytest.raises(UserError, match="line 12"):
        regimes.read_aeronet(tmp_path)


def test_iberia_has_the_papers_five_types(iberia, aeronet):
    found, folder = iberia
    table = pd.read_csv(folder / "regimes.csv")
    assert table["name"].tolist() == ["pure dust", "mixed dust", "weakly absorbing fine", "smoke", "strongly absorbing"]
    assert table["count"].sum() == 1195 and found.left_out["imaginary index of 0.1 or more"] == 2
    assert table["share"].values == pytest.approx([0.30, 0.24, 0.22, 0.20, 0.04], abs=0.01)
    assert table["angstrom"].values == pytest.approx([0.30, 0.47, 1.38, 1.47, 1.55], abs=0.01)
    assert table["ssa_440"].values == pytest.approx([0.91, 0.91, 0.95, 0.93, 0.86], abs=0.006)
    assert found.scan.loc[5, "inertia"] == pytest.approx(11188, abs=1) and list(found.scan.index) == list(range(2, 11))
    assert found.scan.loc[2, "bootstrap"] > 0.9 > found.scan.loc[5, "bootstrap"]
    assert (folder / "report.html").read_text().count("<img") == 3

    again = regimes.assign(aeronet / "iberia_lev20_daily", folder / "regimes.csv")
    assert again["regime"][again["regime"] > 0].equals(found.retrievals["regime"].astype(int))
    other = find_regimes(found.retrievals.drop(columns="regime")[::-1], 5, seed=7)
    assert (other.retrievals["regime"] == found.retrievals["regime"][::-1]).mean() > 0.98
    elsewhere = regimes.assign(aeronet / "other_lev20_daily", found.regimes).query("regime > 0").groupby("site")["name"]
    assert elsewhere.agg(lambda names: names.mode()[0]).to_dict() == {
        "Capo_Verde": "pure dust",
        "Mongu": "strongly absorbing",
    }


def test_outliers_cannot_take_a_cluster_unnoticed(iberia):
    rows = iberia[0].retrievals.drop(columns="regime").reset_index(drop=True)
    rows.loc[0, ["lidar_ratio_440", "lidar_ratio_675"]] = 5000
    assert find_regimes(rows, 5).left_out == {"over 12 deviations from the median": 1}
    with pytest.warns(ResultWarning, match="has only"):
        find_regimes(rows, 45)


def test_mie_reproduces_every_spherical_taihu_retrieval(taihu):
    rows = taihu[(taihu["depolarisation_1020"] < 0.005) & taihu["ssa_440"].notna()]

    def channels(name):
        return rows[[f"{name}_{nm}" for nm in WAVELENGTHS_NM]].to_numpy()

    found = regimes.mie_optics(rows[VOLUMES], channels("real_index") + 1j * channels("imaginary_index"), WAVELENGTHS_NM)
    assert len(rows) == 369
    assert found["aod"] == pytest.approx(channels("aod"), rel=0.035)
    assert found["ssa"] == pytest.approx(channels("ssa"), abs=0.005)
    assert found["asymmetry"] == pytest.approx(channels("asymmetry"), abs=0.03)
    assert found["lidar_ratio"] == pytest.approx(channels("lidar_ratio"), rel=0.06)


def test_optics_pass_through_the_observations_and_average_over_bands(iberia, tmp_path):
    table, path = iberia[0].regimes, iberia[1] / "regimes.csv"
    found = regimes.optics(path, [440, 550, 675, 870, 1020], output=tmp_path / "optics.csv")
    for name in ("ssa", "asymmetry", "lidar_ratio"):
        assert found[name].sel(wavelength_nm=870).values == pytest.approx(table[f"{name}_870"].values, rel=2e-3)
    ratio = found["relative_extinction"].sel(wavelength_nm=440) / found["relative_extinction"].sel(wavelength_nm=870)
    assert ratio.values == pytest.approx((table["aod_440"] / table["aod_870"]).values, rel=2e-3)
    assert (found["relative_extinction"].sel(wavelength_nm=550) == 1).all()
    assert len(pd.read_csv(tmp_path / "optics.csv")) == 25

    with pytest.warns(ResultWarning, match="no index"):
        bands = regimes.optics(path, bands_nm=[(450, 1000), (8000, 12_000)], output=tmp_path / "bands.nc")
    fine = regimes.optics(path, nm := np.arange(452.5, 1000, 5))
    light = fine["relative_extinction"] * (sun := nm**-5.0 / np.expm1(1.4388e7 / nm / 5778))
    assert bands["relative_extinction"][:, 0].values == pytest.approx(light.values.sum(axis=1) / sun.sum(), rel=1e-3)
    assert bands["ssa"][:, 0].values == pytest.approx(np.average(fine["ssa"], 1, light), abs=3e-4)
    assert bands["index_assumed"].values.tolist() == [False, True]


def test_aeronets_index_holds_from_350_to_1100_nm(iberia):
    with pytest.warns(ResultWarning, match="no number, for 3 of 5 .* first at 349 nm"):
        found = regimes.optics(iberia[0].regimes, [349, 350, 1100, 1101, 10_000])
    numbers = found[["relative_extinction", "extinction_per_volume", "ssa", "asymmetry", "lidar_ratio"]].to_array()
    assert (numbers.notnull() == [False, True, True, False, False]).all()
    with pytest.warns(ResultWarning, match="no index"):
        bands = regimes.optics(iberia[0].regimes, bands_nm=[(350, 1100), (778, 1101)])
    assert (bands["ssa"].notnull() == [True, False]).all()


def test_dust_in_the_infrared_with_a_table_of_indices_is_opacs(iberia, tmp_path):
    """OPAC's accumulation-mode dust at 10 um (Hess, Koepke and Schult 1998): SSA 0.4645 and g 0.385."""
    table = iberia[0].regimes.copy()
    volume_median_um = 0.39 * np.exp(3 * np.log(2) ** 2)
    table.loc[1, VOLUMES] = np.exp(-0.5 * (np.log(RADII_UM / volume_median_um) / np.log(2)) ** 2)
    (tmp_path / "dust.csv").write_text("Regime,Wavelength (µm),n,k\n1,10.6,1.91,0.25\n1,10,2.57,0.5\n")
    with pytest.warns(ResultWarning, match="no index"):
        found = regimes.optics(table, [550, 10_000, 11_000], index=tmp_path / "dust.csv")
    dust = found.sel(regime=1, wavelength_nm=10_000)
    assert [dust["ssa"], dust["asymmetry"]] == pytest.approx([0.4645, 0.385], abs=0.005)
    assert found["ssa"].notnull().sum("regime").values.tolist() == [5, 1, 0]
    assert found["index_source"][0].values.tolist() == ["AERONET", f"given: {tmp_path / 'dust.csv'}", "none"]


def test_the_scan_scores_one_without_noise(iberia, monkeypatch):
    monkeypatch.setattr(cluster, "TESTS", {"none": 0.0})
    found = find_regimes(iberia[0].retrievals.drop(columns="regime"), 5, runs=3)
    assert found.scan["none"].tolist() == [1] * 9


def test_every_row_takes_part_in_the_stability_tests(aeronet, monkeypatch):
    monkeypatch.setattr(cluster, "TESTS", {"none": 0.0, "noise_5": 0.05})
    monkeypatch.setattr(cluster, "SCANNED", [])
    found = regimes.cluster(aeronet / "iberia_lev20_daily", 4, features="asymmetry,modes", runs=3)
    assert len(found.retrievals) > 20_000
    assert found.scan.loc[4, "none"] == 1
    assert found.scan.loc[4, "noise_5"] > 0.95
