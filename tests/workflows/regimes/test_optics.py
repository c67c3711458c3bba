"""The regimes' optics, against AERONET's own and a published table."""

import numpy as np
import pandas as pd
import pytest

from tyndall import ResultWarning
from tyndall.workflows import regimes
from tyndall.workflows.regimes.science.quantities import (
    RADII_UM,
    VOLUMES,
    WAVELENGTHS_NM,
    channel_values,
)

NUMBERS = ["relative_extinction", "extinction_per_volume", "ssa", "asymmetry", "lidar_ratio"]


@pytest.fixture(scope="module")
def iberian_regimes(aeronet, tmp_path_factory):
    """The saved table, without the stability tests that the `iberia` fixture pays for."""
    path = tmp_path_factory.mktemp("optics") / "regimes.csv"
    regimes.cluster(aeronet / "iberia_lev20_daily", 5, output=path, runs=0)
    return path


def test_mie_reproduces_every_spherical_taihu_retrieval(taihu):
    rows = taihu[(taihu["depolarisation_1020"] < 0.005) & taihu["ssa_440"].notna()]
    index = channel_values(rows, "real_index") + 1j * channel_values(rows, "imaginary_index")
    found = regimes.mie_optics(rows[VOLUMES], index, WAVELENGTHS_NM)
    assert len(rows) == 369
    assert found["aod"] == pytest.approx(channel_values(rows, "aod"), rel=0.035)
    assert found["ssa"] == pytest.approx(channel_values(rows, "ssa"), abs=0.005)
    assert found["asymmetry"] == pytest.approx(channel_values(rows, "asymmetry"), abs=0.03)
    assert found["lidar_ratio"] == pytest.approx(channel_values(rows, "lidar_ratio"), rel=0.06)


def test_optics_pass_through_the_observations(iberian_regimes, tmp_path):
    table = pd.read_csv(iberian_regimes)
    output = tmp_path / "optics.csv"
    found = regimes.optics(iberian_regimes, [440, 550, 675, 870, 1020], output=output)
    for name in ("ssa", "asymmetry", "lidar_ratio"):
        at_870 = found[name].sel(wavelength_nm=870).values
        assert at_870 == pytest.approx(table[f"{name}_870"].values, rel=2e-3)

    extinction = found["relative_extinction"]
    ratio = extinction.sel(wavelength_nm=440) / extinction.sel(wavelength_nm=870)
    assert ratio.values == pytest.approx((table["aod_440"] / table["aod_870"]).values, rel=2e-3)
    assert (extinction.sel(wavelength_nm=550) == 1).all()
    assert len(pd.read_csv(output)) == 25


def test_a_band_is_the_mean_over_sunlight(iberian_regimes, tmp_path):
    bands_nm = [(450, 1000), (8000, 12_000)]
    with pytest.warns(ResultWarning, match="no index"):
        bands = regimes.optics(iberian_regimes, bands_nm=bands_nm, output=tmp_path / "bands.nc")
    assert bands["index_assumed"].values.tolist() == [False, True]

    wavelength_nm = np.arange(452.5, 1000, 5)
    spectra = regimes.optics(iberian_regimes, wavelength_nm)
    sunlight = wavelength_nm**-5.0 / np.expm1(1.4388e7 / wavelength_nm / 5778)
    extinction = np.average(spectra["relative_extinction"], axis=1, weights=sunlight)
    ssa = np.average(spectra["ssa"], axis=1, weights=spectra["relative_extinction"] * sunlight)
    assert bands["relative_extinction"].sel(band=1).values == pytest.approx(extinction, rel=1e-3)
    assert bands["ssa"].sel(band=1).values == pytest.approx(ssa, abs=3e-4)


def test_aeronets_index_holds_from_350_to_1100_nm(iberian_regimes):
    with pytest.warns(ResultWarning, match="no number, for 3 of 5 .* first at 349 nm"):
        found = regimes.optics(iberian_regimes, [349, 350, 1100, 1101, 10_000])
    assert (found[NUMBERS].to_array().notnull() == [False, True, True, False, False]).all()
    with pytest.warns(ResultWarning, match="no index"):
        bands = regimes.optics(iberian_regimes, bands_nm=[(350, 1100), (778, 1101)])
    assert (bands["ssa"].notnull() == [True, False]).all()


def test_dust_in_the_infrared_with_a_table_of_indices_is_opacs(iberian_regimes, tmp_path):
    """OPAC's accumulation-mode dust at 10 um (Hess, Koepke and Schult, 1998)."""
    table = pd.read_csv(iberian_regimes, index_col="regime")
    volume_median_um = 0.39 * np.exp(3 * np.log(2) ** 2)
    table.loc[1, VOLUMES] = np.exp(-0.5 * (np.log(RADII_UM / volume_median_um) / np.log(2)) ** 2)
    indices = tmp_path / "dust.csv"
    indices.write_text("Regime,Wavelength (µm),n,k\n1,10.6,1.91,0.25\n1,10,2.57,0.5\n")
    with pytest.warns(ResultWarning, match="no index"):
        found = regimes.optics(table, [550, 10_000, 11_000], index=indices)

    dust = found.sel(regime=1, wavelength_nm=10_000)
    assert dust["ssa"].item() == pytest.approx(0.4645, abs=0.005)
    assert dust["asymmetry"].item() == pytest.approx(0.385, abs=0.005)
    assert found["ssa"].notnull().sum("regime").values.tolist() == [5, 1, 0]
    assert found["index_source"][0].values.tolist() == ["AERONET", f"given: {indices}", "none"]
