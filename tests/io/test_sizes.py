"""Size distributions as instruments export them, against values that are worked by hand or that the files state."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tyndall import ResultWarning, UserError
from tyndall.io.sizes import read_sizes

CASES = Path(__file__).parents[1] / "data" / "cases" / "coating"
EDGES_UM = np.geomspace(0.01, 3500, 101)
LAW = stats.lognorm(0.5, scale=2.0)
VOLUME_MEAN_UM = 2.0 * np.exp(0.5**2 / 2)
ZETASIZER = (
    "Type\tSample Name\tZ-Average (d.nm)\t"
    + "\t".join(
        f"{kind}[{i}] ({unit})"
        for kind, unit in [
            ("Sizes", "d.nm"),
            ("Intensities", "Percent"),
            ("Volumes", "Percent"),
            ("Numbers", "Percent"),
        ]
        for i in (1, 2, 3)
    )
    + "\nSize\tpaint 1\t210.5\t100\t200\t400\t1\t9\t90\t10.5\t29.5\t60\t80\t15\t5\n"
)


def read(folder, text, **options):
    (folder / "sizes.txt").write_text(text)
    return read_sizes(folder / "sizes.txt", **options)


def mastersizer(mean_um=VOLUME_MEAN_UM, classes="{},0", names=("paint",)):
    amounts = ",".join(f"{100 * share:.6f}" for share in np.diff(LAW.cdf(EDGES_UM)))
    header = 'Record Number,Sample Name,"D [4,3]",' + ",".join(f"{edge:.6g}" for edge in EDGES_UM)
    return "\n".join([header, *(f"1,{name},{mean_um:.3f},{classes.format(amounts)}" for name in names)])


@pytest.mark.parametrize(
    ("name", "diameter_um", "amount", "weighting"),
    [
        ("radius.csv", [0.2, 0.4, 0.8], [10, 50, 40], "number"),
        ("under.csv", [0.1, 0.1414, 0.2828, 0.5657, 1.1314], [2, 8, 50, 30, 7], "volume"),
        ("over.csv", [0.1414, 0.2828, 0.5657], [10, 50, 40], "volume"),
        ("thousands.txt", [0.2, 0.3, 0.4, 0.5], [350, 1200, 2500, 800], "number"),
    ],
)
def test_radii_cumulative_curves_and_thousands(name, diameter_um, amount, weighting):
    found = read_sizes(CASES / name)
    assert_allclose(found.diameter_um, diameter_um, rtol=2e-4)
    assert_allclose(found.amount, amount)
    assert found.weighting == weighting


@pytest.mark.parametrize(
    "text",
    [
        "r (nm),volume\n50,10\n100,30\n200,60",
        "Size\tMean Volume\nr.nm\tPercent\n50\t10\n100\t30\n200\t60",
        "Size,Volume,Note\nnm,,\n100,10,a\n200,30,b\n400,60,c",
        "diameter (m),volume\n1e-7,10\n2e-7,30\n4e-7,60",
        "Size (d.nm) - gradient,Volume (Percent) - over count\n100,10\n200,30\n400,60",
        "Size (d.nm),Intensity (%),Volume (%),Number (%)\n100,1,10,80\n200,9,30,15\n400,90,60,5",
        "Size (µm)\t% Volume In\n0.070711\t10\n0.141421\t30\n0.282843\t60\n0.565685\t0",
        "Diameter (um),q (%),Volume undersize (%)\n0.070711,0,0\n0.141421,10,10\n0.282843,30,40\n0.565685,60,100",
        "x / µm;Q3 / %\n0,070711;0\n0,141421;10\n0,282843;40\n0,565685;100",
        "diameter_nm,volume\n100,10\n200,30\n400,60\nTotal,100",
        "Size distribution by volume\nSize (d.nm),Percent\n100,10\n200,30\n400,60",
        ZETASIZER.replace("10.5\t29.5", "10,0\t30,0").replace("210.5", "210,5"),
    ],
)
def test_one_distribution_in_many_forms(tmp_path, text):
    found = read(tmp_path, text)
    assert_allclose(found.diameter_um, [0.1, 0.2, 0.4], rtol=1e-4)
    assert_allclose(found.amount, [10, 30, 60])
    assert found.weighting == "volume"


def test_an_oversize_curve_mirrors_the_undersize_one(tmp_path):
    found = read(tmp_path, "Size (um),% Volume Over\n0.1,98\n0.2,90\n0.4,40\n0.8,10\n1.6,3")
    assert_allclose(found.amount, [2, 8, 50, 30, 7])


def test_a_cumulative_curve_that_stops_short_is_noted(tmp_path):
    with pytest.warns(ResultWarning, match="40% lies above"):
        read(tmp_path, "Size (um),% Volume Under\n0.1,2\n0.2,10\n0.4,60")


def test_the_total_of_a_density_is_its_integral(tmp_path):
    text = "Dp (nm),dN/dlogDp\n10,0\n100,500\n316.2,1000\n1000,0\nTotal,{}"
    assert len(read(tmp_path, text.format(875)).amount) == 2
    with pytest.raises(UserError, match="add up to 874"):
        read(tmp_path, text.format(400))


def test_a_zetasizer_gives_the_weighting_and_record_asked_for(tmp_path):
    text = ZETASIZER + ZETASIZER.split("\n")[1].replace("paint 1", "paint 2").replace("80\t15", "70\t25")
    assert_allclose(read(tmp_path, text, weighting="number", record="Paint 2").amount, [70, 25, 5])
    assert_allclose(read(tmp_path, text, weighting="volume", record=1).amount, [10.5, 29.5, 60])
    assert_allclose(read(tmp_path, ZETASIZER.replace("d.nm", "r.nm")).diameter_um, [0.2, 0.4, 0.8])


@pytest.mark.parametrize("classes", ["{},0", "{},", "0,{}", ",{}"])
def test_a_mastersizer_s_classes_lie_between_its_sizes(tmp_path, classes):
    found = read(tmp_path, mastersizer(classes=classes))
    assert np.average(found.diameter_um, weights=found.amount) == pytest.approx(VOLUME_MEAN_UM, rel=2e-3)
    assert found.weighting == "volume"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("diameter_nm,count\n100,10\n200,30\nTotal,100", "states a total of 100, but its classes add up to 40"),
        ("Size\tMean Intensity\nd.nm\tPercent\n100\t10\n200\t90", "by number or by volume"),
        ("size (um),surface area (%)\n1,10\n2,90", "by number or by volume"),
        ("size (um),volume\n1,100\n2,90\n3,40\n4,0", "looks cumulative"),
        ("size (um),volume density\n1,10\n2,90\n3,40\n10,5", "uneven"),
        ("size (um),a (%),b (%)\n1,10,50\n2,90,50", "2 distributions"),
        (mastersizer(names=["a", "b"]), '2 distributions: 1 "a", 2 "b"'),
        (mastersizer(mean_um=3.0), "is 3, but the classes give 2.26"),
        (ZETASIZER.replace("\t60\t", "\t6\t"), "add up to 46%"),
    ],
    ids=range(9),
)
def test_a_doubtful_file_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


def test_a_real_mastersizer_export_gives_its_own_means(data):
    found = read_sizes(data / "coating" / "instruments" / "mastersizer.csv")
    assert found.weighting == "volume"
    assert np.average(found.diameter_um, weights=found.amount) == pytest.approx(77.278, rel=2e-3)
    assert 1 / np.average(1 / found.diameter_um, weights=found.amount) == pytest.approx(72.289, rel=2e-3)


def test_a_number_sign_does_not_hide_the_headings_after_it(tmp_path):
    sizes = read(tmp_path, "Particles (#),Radius (nm)\n50,100\n70,200\n")
    assert_allclose(sizes.diameter_um, [0.2, 0.4])
    assert sizes.weighting == "number"


def test_a_distribution_beside_a_longer_correlogram(tmp_path):
    header = "Size (d.nm) - A 1 #2,Number (Percent) - A 1 #2,Time (µs) - A 1 #2,Correlation Coefficient - A 1 #2"
    sizes = read(tmp_path, f"{header}\n10,20,0.1,0.9\n20,80,0.2,0.8\n,,0.3,0.7\n,,0.4,0.6\n,,0.5,0.5\n")
    assert_allclose(sizes.amount, [20, 80])


def test_results_both_between_and_below_the_same_sizes(tmp_path):
    header = f"Sample Name,Obscuration,Result Between User Sizes (Sizes in um){',' * 8}Result Below User Sizes"
    edges = "1,4,16,64,256,300,400,500"
    sizes = read(tmp_path, f"{header}\n,,{edges},{edges}\npaint,10,30,70,0,0,0,0,0,,0,30{',100' * 6}\n")
    assert_allclose(sizes.diameter_um, [2, 8])
    assert_allclose(sizes.amount, [30, 70])
