"""FOS's input and output files, and the faults of FOS that must not recur."""

import logging
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from tests.project import snapshot
from tests.reference import table
from tests.workflows.coating.paints import SHARES, command
from tyndall import UserError
from tyndall.workflows import coating

EXAMPLES = ["baso4_acrylic", "fe2o3_tio2_acrylic", "si_water", "sio2_hollow"]
INPUT = """MC
Output: run
Particle 1: White.txt
Particle 2: void.txt
Matrix 1: binder.txt
Matrix 2: void.txt
Photons: 2000
Start: 0.4
End: 1.0
Interval: 0.25

Sim 1
Layer 1
Matrix 1
T: 20
Particle 1
D: 0.3, 0.5
VF: 5, 10
Std: 0.05, 0

Sim 2
Lower: Matrix 1
Layer 1
Matrix 2
T: 5
Particle 2
C: 0.4
Particle 1
S: 0.1
VF: 30
Layer 2
Matrix 1
T: 7
"""


@pytest.fixture
def run(tmp_path):
    for name, index in {"white": "2.5 1e-4", "void": "1 0", "binder": "1.5 1e-6", "given": "0.01 2 0.5"}.items():
        (tmp_path / f"{name}.txt").write_text(f"0.3 {index}\n3 {index}\n")

    def spectrum(text=INPUT, solver="adding-doubling", **options):
        (tmp_path / "input.txt").write_bytes(text.encode())
        return coating.spectrum(tmp_path / "input.txt", solver, **options)

    return spectrum


@pytest.fixture(scope="module")
def example(data):
    """One of FOS's examples, by default with FOS's packing factor."""

    def spectrum(name, solver="adding-doubling", **options):
        folder = data / "coating"
        options.setdefault("changes", {"packing": "paper"})
        return coating.spectrum(folder / "fos_examples" / name, solver, materials=folder / "nk_fos", **options)

    return spectrum


@pytest.fixture
def sheet(data):
    """The spectrum of one layer, from FOS's own n,k files and with its packing factor."""

    def spectrum(host, *particles, **recipe):
        keys = ("material", "diameter_um", "volume_fraction")
        layer = {"thickness_um": 100, "host": host, "particles": [dict(zip(keys, p, strict=True)) for p in particles]}
        return coating.spectrum(
            {"layers": [layer], "packing": "paper", **recipe}, materials=data / "coating" / "nk_fos"
        )

    return spectrum


def fos_table(path):
    lines = path.read_text().splitlines()
    first = next(i for i, line in enumerate(lines) if line.startswith("WL"))
    rows = [line.split() for line in lines[first + 1 : lines.index("", first)]]
    return pd.DataFrame(np.array(rows, float), columns=lines[first].split("\t"))


def test_each_sim_is_the_recipe_that_it_describes(run):
    white = {"n": 2.5, "k": 1e-4}
    binder = {"n": 1.5, "k": 1e-6}
    sizes = [
        {"material": white, "diameter_um": 0.3, "volume_fraction": 0.05, "diameter_std_um": 0.05},
        {"material": white, "diameter_um": 0.5, "volume_fraction": 0.1},
    ]
    hollow = {"material": white, "diameter_um": 0.6, "volume_fraction": 0.3, "core": 1, "shell_um": 0.1}
    recipes = {
        1: {"layers": [{"thickness_um": 20, "host": binder, "particles": sizes}]},
        2: {
            "layers": [{"thickness_um": 5, "host": 1, "particles": [hollow]}, {"thickness_um": 7, "host": binder}],
            "below": binder,
        },
    }
    found = run()
    for sim, recipe in recipes.items():
        expected = coating.spectrum(recipe | {"wavelengths": {"start_um": 0.4, "stop_um": 1, "step_um": 0.25}})
        assert_allclose(found[SHARES].sel(sim=sim).to_array(), expected[SHARES].to_array(), atol=1e-9)
        assert found.band_reflectance.sel(sim=sim) == pytest.approx(expected.band_reflectance)


@pytest.mark.parametrize(
    "text",
    [
        INPUT.upper().replace("\n", "\r\n"),
        INPUT.replace(" ", ""),
        "\ufeffMy paints, 2026\n\n" + INPUT.replace("\n", "\t# why\n").replace(": ", " :\t"),
        INPUT.replace("White.txt", ".\\W hite.TXT").replace("2000", "2,000").replace("VF: 30", "VF: 30 %"),
        INPUT.replace("Matrix 1\nT: 7", "Matrix 1\nMedium 1\nT: 7").replace("Sim 1\n", "Sim 1\nUpper: 1\n"),
    ],
)
def test_a_file_as_people_type_it(run, text):
    xr.testing.assert_allclose(run(text)[SHARES], run()[SHARES])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MC\n", "", "starts with a line that says MC or NN"),
        ("VF: 5, 10", "VF: 5", 'line 17: "D: 0.3, 0.5": it has 2 values, and VF has 1'),
        ("T: 20", "T: 2,5", "line 15.* one number"),
        ("T: 20", "T: 20 um", "line 15.* no unit"),
        ("T: 20", "T: nan", "line 15.* must lie between"),
        ("T: 20\n", "", 'line 13: "Layer 1": it has no T line'),
        ("T: 20", "T: 20\nT: 30", "line 16.* came before it"),
        ("VF: 5, 10", "VF: 55, 60", "Sim 1: layers.0.: the volume fractions sum to 1.15"),
        ("Std:", "Stdev:", 'line 19.* Did you mean "std"'),
        ("Particle 2\n", "Particle 7\n", 'line 26.* no "Particle 7: FILE"'),
        ("Particle 1\nS: 0.1\n", "", "a core-shell particle is"),
        ("Matrix 1\nT: 7", "Medium 1\nT: 7", "line 32.* keeps Matrix 2"),
        ("Sim 2", "Sim 1", "another Sim has this number"),
        ("Layer 2", "Layer 1", "rising numbers"),
        ("Sim 1\n", "", "a Sim line must come before it"),
        ("End: 1.0", "End: 5", "binder.txt. covers 0.3-3 um"),
        ("Interval: 0.25\n", "", "no Interval line"),
        ("White.txt", "absent.txt", "line 3: absent.txt: No such file .* --materials"),
        ("binder.txt", "given.txt", "line 5.* four columns"),
    ],
)
def test_a_mistake_is_named(run, old, new, message):
    with pytest.raises(UserError, match=message):
        run(INPUT.replace(old, new))


def test_precomputed_properties_get_no_packing_factor(run):
    found = run(INPUT[: INPUT.index("D:")].replace("White", "given") + "VF: 30").isel(sim=0, layer=0)
    assert_allclose([found.mu_s_per_um, found.g], [[2] * 4, [0.5] * 4])
    assert_allclose(found.mu_a_per_um, 0.01 + 0.7 * 4 * np.pi * 1e-6 / found.wavelength_um)


def test_the_first_line_chooses_the_solver_and_the_network_gives_way(run, caplog):
    assert list(run(solver=None).solver) == ["monte-carlo"] * 2
    with caplog.at_level(logging.INFO, "tyndall"):
        found = run(INPUT.replace("MC", "NN"), None)
    assert list(found.solver) == ["surrogate", "adding-doubling"]
    assert re.search("Sim 2: solved exactly .* 2 layers", caplog.text)
    assert_allclose(found.reflectance, run().reflectance, atol=2e-4)


def test_the_command_writes_a_sim_column_and_never_replaces_an_input(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = run()
    printed = command(
        "coating", "spectrum", "input.txt", "--solver", "adding-doubling", "-o", "a.csv", "--plot", "a.png"
    )
    written = pd.read_csv("a.csv")
    assert list(written.sim) == [1] * 4 + [2] * 4
    assert set(written.packing) == {"full-wave"}
    assert_allclose(written.reflectance, expected.reflectance.values.ravel())
    assert_allclose(written.absorptance_layer_1 + written.absorptance_layer_2.fillna(0), written.absorptance)
    assert re.findall(r"Sim \d", printed) == ["Sim 1", "Sim 2"]
    for name in ("a.nc", "a.zarr"):
        run(output=name)
        xr.testing.assert_identical(xr.load_dataset(name), expected)

    shutil.copy("white.txt", "run2.txt")
    with pytest.raises(UserError, match=r"run2\.txt is one of the inputs"):
        run(INPUT.replace("White", "run2"), fos_output=".")
    assert not (tmp_path / "run1.txt").exists()


def test_tables_replace_only_those_that_tyndall_wrote(run, tmp_path):
    folder = tmp_path / "results"
    run(fos_output=folder)
    run(fos_output=folder, changes={"packing": "none"})
    assert (folder / "run1.txt").read_text().endswith("packing: none.\n")

    (folder / "run2.txt").write_text("Sim 2\n\nSolar R: 0.9\n")  # As from FOS itself.
    before = snapshot(folder)
    with pytest.raises(UserError, match=r"run2\.txt is in the way"):
        run(fos_output=folder)
    assert snapshot(folder) == before


def test_a_table_names_the_band_of_its_means(run, tmp_path):
    found = run(fos_output=tmp_path, sim=1)
    text = (tmp_path / "run1.txt").read_text()
    assert f"0.4-1 um R: {found.band_reflectance.item():.4f}".rstrip("0") in text
    assert "Solar" not in text


@pytest.mark.parametrize(
    "name", ["main_example_input.txt", *(f"{name}/input{i}.txt" for name in EXAMPLES for i in (1, 2))]
)
def test_every_example_runs(example, name, data):
    found = example(name, None, photons=100, changes={})
    sims = len(re.findall(r"(?m)^Sim", (data / "coating" / "fos_examples" / name).read_text()))
    assert found.sizes["sim"] == sims
    assert found.sun == "AM15.txt"
    assert_allclose(found[SHARES].to_array().sum("variable", skipna=False), 1)


@pytest.mark.parametrize(
    ("case", "name", "sim"),
    [
        ("baso4_acrylic_input1", "baso4_acrylic/input1.txt", 1),
        ("si_water_input1_sim1", "si_water/input1.txt", 1),
        ("fe2o3_tio2_input1_sim2", "fe2o3_tio2_acrylic/input1.txt", 2),
        ("sio2_hollow_input1_sim1", "sio2_hollow/input1.txt", 1),
        ("sio2_hollow_input2_sim1", "sio2_hollow/input2.txt", 1),
    ],
)
def test_examples_against_the_reference(example, case, name, sim):
    found = example(name, sim=sim).sel(sim=sim)
    rows = table("coatings_spectra").query("case == @case and layer == 1")
    there = found.sel(wavelength_um=rows.wavelength_um.values, layer=1)
    assert_allclose(there.mu_s_per_um, rows.mu_s, rtol=1e-5)
    # The references have FOS's absorption, which is wrong for particles that absorb in a binder that does.
    tolerance = {"fe2o3_tio2_input1_sim2": 8e-3, "si_water_input1_sim1": 1.5e-3}.get(case, 1e-3)
    assert_allclose(there[SHARES].to_array().T, rows[["R", "A", "T"]], atol=tolerance, rtol=0)
    assert found.solar_reflectance == pytest.approx(table("coatings_solar").set_index("case").R_direct[case], abs=1e-3)


def test_the_output_table_is_laid_out_as_by_fos(example, data, tmp_path):
    example("fe2o3_tio2_acrylic/input1.txt", fos_output=tmp_path)
    ours = tmp_path / "out12.txt"
    theirs = data / "coating" / "fos_examples" / "fe2o3_tio2_acrylic" / "rerun" / "out12.txt"
    assert (
        re.sub(r"[\d.]+", "0", ours.read_text()).split("\n")[:76]
        == re.sub(r"[\d.]+", "0", theirs.read_text()).split("\n")[:76]
    )
    found, expected = (fos_table(path).drop(columns=["R", "A", "T"]) for path in (ours, theirs))
    assert_allclose(found.drop(columns="mu_a(2)"), expected.drop(columns="mu_a(2)"), atol=1.1e-4)
    assert_allclose(found["mu_a(2)"], expected["mu_a(2)"], atol=1.1e-4, rtol=2e-3)  # FOS's own is C_ext - C_sca.


def test_fault_core_shell_scattering(example):
    found = example("sio2_hollow/input1.txt", sim=1).mu_s_per_um.squeeze()
    assert_allclose(found, table("coatings_spectra").query("case == 'sio2_hollow_input1_sim1'").mu_s, rtol=1e-4)


def test_fault_several_sizes_with_a_spread_keep_their_fractions(run):
    def scattering(diameters, fractions, spreads):
        text = INPUT[: INPUT.index("D:")] + f"D: {diameters}\nVF: {fractions}\nStd: {spreads}"
        return run(text, changes={"packing": "none"}).mu_s_per_um

    assert_allclose(scattering("0.2, 0.5", "6, 1", "0.02, 0.05"), scattering(0.2, 6, 0.02) + scattering(0.5, 1, 0.05))


@pytest.mark.parametrize("solver", ["adding-doubling", "monte-carlo"])
def test_fault_no_total_reflection_on_a_metal(sheet, solver):
    """Aluminium's n is below the binder's. FOS's false critical angle gives 0.877 here."""
    particles = [("BaSO4.txt", 0.8, 0.04), ("BaSO4.txt", 0.9, 0.08)]
    found = sheet("Acr.txt", *particles, below="Al.txt", solver=solver, wavelengths={"start_um": 0.55, "stop_um": 0.55})
    assert found.reflectance.item() == pytest.approx(0.763, abs=0.01)


@pytest.mark.parametrize(("material", "diameter"), [("Si.txt", 10), ("TiO2.txt", 20)])
def test_fault_large_spheres(sheet, data, material, diameter):
    import miepython

    found = sheet(1, (material, diameter, 0.05), wavelengths={"step_um": 0.1})
    wavelength = found.wavelength_um.values
    grid, n, k = np.loadtxt(data / "coating" / "nk_fos" / material).T
    q_sca = miepython.efficiencies_mx(np.interp(wavelength, grid, n - 1j * k), np.pi * diameter / wavelength)[1]
    assert_allclose(found.mu_s_per_um[:, 0], 1.5 * 0.05 / diameter * q_sca, rtol=1e-5)


def test_fault_file_names_in_any_case_and_in_folders(run, tmp_path):
    expected = run()
    (tmp_path / "My Data").mkdir()
    (tmp_path / "white.txt").rename(tmp_path / "My Data" / "WHITE.txt")
    text = INPUT.replace("White.txt", "my data/white.txt")
    xr.testing.assert_equal(run(text)[SHARES], expected[SHARES])
    shutil.copy(tmp_path / "void.txt", tmp_path / "My Data" / "White.txt")
    with pytest.raises(UserError, match="could be"):
        run(text)


def test_fault_reflectance_in_a_binder_is_not_low(example, data):
    found = example("baso4_acrylic/input1.txt", "monte-carlo", photons=5000)
    folder = data / "coating" / "fos_examples" / "baso4_acrylic"
    exact = table("coatings_spectra").query("case == 'baso4_acrylic_input1'").R.mean()
    theirs = fos_table(folder / "authors" / "out11.txt").R.mean()
    assert found.reflectance.mean() == pytest.approx(exact, abs=1e-3)
    assert exact - theirs > 5e-3
