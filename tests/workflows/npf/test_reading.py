import csv
import errno
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.workflows.npf import samples
from tyndall import UserError
from tyndall.workflows import npf

DAY_FIRST_AIM = "SMPS_3082001426002_20260205_174800.csv"
AIM_WITH_FAULTS = ["20250219.TXT", "250107-2.txt", "260317.txt", DAY_FIRST_AIM]
AIM = [
    "202205101400_SMPS.txt",
    "aim10_2.txt",
    "boston_wintertime.txt",
    "test_data_column.txt",
    "test_data_number.txt",
    "test_data_volume.txt",
    *AIM_WITH_FAULTS,
]


def number(found, power=0):
    by_channel = found["dndlogdp"] * found["dlogdp"] * found["diameter_nm"] ** power
    return by_channel.sum("diameter_nm").values


@pytest.mark.parametrize("name", AIM)
def test_aim_exports_reproduce_their_own_totals(real, name):
    path = real / "raw" / "tsi_aim" / name
    text = path.read_text("latin-1")
    separator = re.search(r"(?:Sample #|Scan Number)(.)", text)[1]
    rows = list(csv.reader(text.splitlines(), delimiter=separator))
    if "column" in name:
        totals = next(row[1:] for row in rows if row[0].startswith("Total Conc"))
    else:
        column = next(i for row in rows for i, cell in enumerate(row) if cell.startswith("Total Conc"))
        totals = [row[column] for row in rows if row and row[0].isdigit()]
    found = npf.read(path, date_order="day-first" if name == DAY_FIRST_AIM else "month-first")
    summed = number(found, 3) * np.pi / 6 if "volume" in name else number(found)
    assert np.sort(summed) == pytest.approx(np.sort(np.array(totals, float)), rel=1e-4)
    has_faults = name in AIM_WITH_FAULTS or "Error" in text.partition("Comment")[2]
    assert found["flagged"].any() == has_faults


def test_an_ambiguous_date_order_names_the_option(real):
    path = real / "raw" / "tsi_aim" / DAY_FIRST_AIM
    with pytest.raises(UserError, match=r'"05/02/2026 17:48:02".*--date-order'):
        npf.read(path)
    assert npf.read(path, date_order="day-first")["time"][0] == np.datetime64("2026-02-05T17:48:02")
    assert npf.read(path.with_name(AIM[0]))["time"][0] == np.datetime64("2022-05-10T14:00:46")


def test_sum_files_and_merging_conserve_number(real, tmp_path):
    paths = sorted(real.glob("raw/helsinki_sum/*"))
    found = npf.read(paths)
    totals = np.concatenate([np.loadtxt(path)[1:, 1] for path in paths])
    assert number(found) == pytest.approx(totals, rel=2e-4)
    assert found["dndlogdp"][totals == 0].isnull().all()
    assert found["time"].values[[0, -1]].astype("M8[m]").astype(str).tolist() == [
        "2015-01-02T00:00",
        "2018-04-11T23:50",
    ]
    assert npf.read(real / "raw" / "nais_sum")["time"][0] == np.datetime64("2022-05-15T00:00:37")
    with pytest.raises(UserError, match="name says day 5"):
        npf.read(shutil.copy(paths[0], tmp_path / "dm150105.sum"))


def test_wide_and_smartsmear_tables(real, tmp_path):
    found = npf.read(real / "raw/wide_csv/hyytiala_gr.csv")
    packed = xr.load_dataset(real / "hyytiala_smartsmear_days.nc")
    np.testing.assert_allclose(found["dndlogdp"], packed["dndlogdp"].sel(time=found["time"]), rtol=1e-6, atol=1e-30)
    (tmp_path / "smear.csv").write_text(
        "Year,Month,Day,Hour,Minute,Second,"
        "HYY_DMPS.tconc,HYY_DMPS.d100e4,HYY_DMPS.d316e1,HYY_DMPS.d562e2\n"
        "2017,6,1,0,10,0,3.75,NaN,1,2\n"
    )
    found = npf.read(tmp_path / "smear.csv")
    assert found["diameter_nm"].values.tolist() == [3.16, 56.2, 1000]
    assert found["time"] == np.datetime64("2017-06-01T00:10")
    np.testing.assert_allclose(found["dndlogdp"], [[1, 2, np.nan]])


def test_ebas_means_fills_flags_and_local_time(tmp_path):
    (tmp_path / "a.nas").write_text(samples.ebas())
    found = npf.read(tmp_path / "a.nas")["dndlogdp"]
    assert found["time"][0] == np.datetime64("2020-02-01T02:30")
    assert found[0].values == pytest.approx([100, 200, 300, 400])
    assert found[:6].isnull().sum("diameter_nm").values.tolist() == [0, 4, 4, 0, 0, 1]
    assert npf.read(tmp_path / "a.nas", utc_offset_h=0)["time"][0] == np.datetime64("2020-02-01T00:30")


def test_arm(real):
    found = npf.read(real / "raw" / "arm")
    stored = xr.load_dataset(next(real.glob("raw/arm/*")))
    assert found["time"][0] == np.datetime64("2022-07-31T18:00")
    good = (stored["qc_merged_dN_dlogDp"] == 0).all("merged_diameter_mobility").values
    good &= (stored["qc_merged_dN_dlogDp_network"] != 1).values
    assert good.any()
    assert number(found)[good] == pytest.approx(stored["merged_total_N_conc"].values[good], rel=1e-3)


def test_what_is_not_a_distribution_is_named(real, tmp_path):
    (tmp_path / "a.S80").write_bytes(bytes(99))
    samples.quiet_days().tz_localize("UTC").to_csv(tmp_path / "utc.csv")
    causes = {
        real / "raw/ebas": "wind_speed",
        real / "raw/smartsmear": "no size distribution",
        tmp_path / "a.S80": "binary",
        tmp_path / "utc.csv": "--utc-offset-h",
    }
    for path, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            npf.read(path)


@pytest.mark.parametrize(
    ("library", "function", "fault", "raised"),
    [
        (xr, "open_dataset", OSError(errno.EIO, "Input/output error"), OSError),
        (xr, "open_dataset", RuntimeError("NetCDF: I/O failure"), OSError),
        (xr, "open_dataset", RuntimeError("NetCDF: Memory allocation (malloc) failure"), MemoryError),
        (pd, "read_csv", pd.errors.ParserError("Error tokenizing data. C error: out of memory"), MemoryError),
    ],
)
def test_a_fault_of_the_machine_is_not_blamed_on_the_file(tmp_path, monkeypatch, library, function, fault, raised):
    def fail(*arguments, **options):
        raise fault

    scans = samples.quiet_days().rename_axis(index="time", columns="diameter")
    scans.stack().to_xarray().to_netcdf(tmp_path / "a.nc")
    (tmp_path / "b.nas").write_text(samples.ebas())
    monkeypatch.setattr(library, function, fail)
    with pytest.raises(raised):
        npf.read(tmp_path)


def test_label_lists(real, tmp_path):
    listed = npf.read_labels(real / "raw/labels/DMPS_Event_Classification.txt")
    table = npf.read_labels(real / "hyytiala_labels.csv")
    counts = {"undefined": 2921, "nonevent": 2516, "class_3": 921, "class_2": 632, "bad": 305, "class_1": 127}
    assert listed.value_counts().to_dict() == counts
    assert listed.to_dict() == table.reindex(listed.index).to_dict()
    (tmp_path / "a.csv").write_text(
        "Date;Class;Source\n13.1.2020;Non-event;\n14.1.2020;Class_01;\n15.1.2020;Ia;model-labelled\n16.1.2020;Apple;\n"
    )
    assert npf.read_labels(tmp_path / "a.csv").tolist() == ["nonevent", "class_1", "apple"]
    (tmp_path / "a.csv").write_text("date,label\n2020-01-01,1\n2020-01-01,NE\n")
    with pytest.raises(UserError, match="line 3: 2020-01-01 has two"):
        npf.read_labels(tmp_path / "a.csv")
