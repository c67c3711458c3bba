import numpy as np
import pytest

from tyndall import ResultWarning, UserError
from tyndall.kernels.sp2 import optics
from tyndall.workflows import sp2
from tyndall.workflows.sp2 import instrument
from tyndall.workflows.sp2.io import sp2b

# The median core in nm, the cores' geometric standard deviation, and the mean of the exponential coats in nm.
POPULATIONS = {"bare": (100, 1.6, 0), "traffic": (60, 1.7, 10), "aged": (110, 1.6, 35)}


def simulated(folder, monkeypatch, median_nm, spread, coat_nm):
    """Each particle's true core and coat, and the options that size them.

    No core is far below the window.
    """
    stock = instrument.draw_particles

    def draw(random, count, soot_share):
        cores = random.lognormal(np.log(median_nm), np.log(spread), 100 * count)
        cores = cores[(cores > 110) & (cores < 400)][:count]
        coats = random.exponential(coat_nm, count).clip(0, 200)
        usual_cores, usual_diameters = stock(random, count, 0.8)
        soot = usual_cores > 0
        return np.where(soot, cores, 0), np.where(soot, cores + 2 * coats, usual_diameters)

    monkeypatch.setattr(instrument, "draw_particles", draw)
    truth = sp2.simulate(folder / "raw", files=1, particles=1500, seed=5)
    instrument.calibration().save(folder / "cal.json")
    truth["coat_nm"] = (truth["diameter_nm"] - truth["core_diameter_nm"]) / 2
    return truth, {"calibration": folder / "cal.json"}


def assert_unbiased(found, truth):
    window = found["coating_core_min_nm"].item(), found["coating_core_max_nm"].item()
    true_nm = truth["coat_nm"][truth["core_diameter_nm"].between(*window)].mean()
    assert found["coating_thickness_nm"].item() == pytest.approx(true_nm, abs=3)
    assert found["coating_sized_fraction"].item() >= 0.95


@pytest.mark.parametrize("population", POPULATIONS.values(), ids=POPULATIONS)
def test_the_mean_coating_is_that_of_its_window(tmp_path, monkeypatch, population):
    truth, options = simulated(tmp_path, monkeypatch, *population)
    assert_unbiased(sp2.report(tmp_path / "raw", bin_minutes=1440, **options), truth)


@pytest.mark.slow
def test_bare_cores_scatter_about_zero_and_a_noisy_instrument_needs_larger_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(instrument, "_WANDER", 2 * instrument._WANDER)
    truth, options = simulated(tmp_path, monkeypatch, *POPULATIONS["bare"])
    found = sp2.report(tmp_path / "raw", bin_minutes=1440, **options)
    assert found["coating_core_min_nm"].item() > 150
    assert_unbiased(found, truth)
    table = sp2.process(tmp_path / "raw", **options).query("170 < core_diameter_nm < 200")
    assert (table["coating_thickness_nm"] < 0).mean() == pytest.approx(0.5, abs=0.2)
    assert (table["c_abs_nm2"] / table["core_c_abs_nm2"]).mean() == pytest.approx(1, abs=0.03)

    with pytest.warns(ResultWarning, match="too few for a mean coating"):
        found = sp2.report(tmp_path / "raw", bin_minutes=1440, coating_cores_nm=(100, 150), **options)
    assert np.isnan(found["coating_thickness_nm"].item())
    assert found["coating_sized_fraction"].item() < 0.5


@pytest.mark.parametrize(("intensity_w_per_m2", "tolerance"), [(2.2e9, 0.1), (3e9, 0.1), (4.3e9, 0.2)])
def test_coats_that_boil_off_before_the_gap_are_sized(tmp_path, calibration, intensity_w_per_m2, tolerance):
    """Thin coats go during the leading edge. Thicker ones go just before the gap, and upset the split detector."""
    random = np.random.default_rng(0)
    coats = np.repeat([15.0, 60, 90, 120], 100)
    cores = np.append(np.full(400, 180.0), np.zeros(200))
    diameters = np.append(180 + 2 * coats, random.uniform(220, 330, 200))
    conditions = instrument.Conditions(intensity_w_per_m2=intensity_w_per_m2)
    counts, flags = instrument.record(cores, diameters, conditions, random)
    (tmp_path / "a.sp2b").write_bytes(sp2b.encode(counts, 1.7e9 + np.arange(600.0), 2.5e6, flags))
    (tmp_path / "a.ini").write_text(instrument.INI)
    true_heights = instrument._COUNTS_PER_NM2 * optics.cross_sections_nm2(cores, diameters, 1.95 + 0.96j, 1.5)[0]
    ratios = sp2.process(tmp_path, calibration=calibration)["leo_height"].to_numpy() / true_heights
    assert ratios[:400].reshape(4, 100).mean(axis=1) == pytest.approx(1, abs=tolerance)


@pytest.mark.parametrize("window", [(220, 150), (150,), (np.nan, 200)])
def test_a_window_must_rise(day, window):
    with pytest.raises(UserError, match="--coating-cores-nm"):
        sp2.report(day[0], coating_cores_nm=window)
