"""Tables and jobs as people save them give the clean file's result."""

import re

import pandas as pd
import pytest

from tests.workflows.npf import samples
from tests.workflows.test_garbled import AERONET, FILES
from tyndall import UserError
from tyndall.io.dates import parse_times
from tyndall.io.table import slices as frames
from tyndall.workflows import npf, regimes, soot, sp2
from tyndall.workflows.coating.io.materials.files import read_source
from tyndall.workflows.jobs.file import load_job

TABLES = {
    "n,k": (
        "wavelength,n,k\n0.4,1.5,0.01\n0.8,1.45,0.0\n",
        lambda path: pd.Series(read_source(path).at(pd.Series([0.5]).values)),
    ),
    "soot": ("wavelength,df,coating_percent,monomers\n532,1.8,20.5,100\n660,2.25,0,40\n", soot.predict),
    "calibration": (
        "material,diameter_nm,mass_fg,height_high_gain\nPSL,200,,11000.5\nAquadag,,1.25,5400\n",
        lambda path: sp2.calibrate(path, path.with_name("out.json")),
    ),
    "aeronet": (AERONET[AERONET.index("Site,") :], lambda path: regimes.read_aeronet(path).drop(columns="site")),
    "series": ("time,DUCMASS\n2021-07-01 11:30,0.00012\n2021-07-01 12:30,0.00025\n", regimes.read_series),
    "distribution": (
        samples.quiet_days().iloc[:3, 10:15].to_csv(),
        lambda path: npf.read(path)["dndlogdp"].to_pandas(),
    ),
    "aim": (FILES["rows.txt"][0], lambda path: npf.read(path)["dndlogdp"].to_pandas()),
    "labels": ("date,label\n2020-01-13,event\n2020-01-14,nonevent\n", npf.read_labels),
}
FORMS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "semicolons": lambda text: re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";")).encode(),
    "capitals": lambda text: text.upper().encode(),
    "empty rows": lambda text: (
        "\n" + text.replace("\n", "\n\n" + "," * text.splitlines()[-1].count(",") + "\n")
    ).encode(),
    "title": lambda text: ("Résultats, März 2021\n\n" + text).encode("cp1252"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", TABLES)
def test_a_table(kind, form, tmp_path):
    (text, read), path = TABLES[kind], tmp_path / "table.csv"
    path.write_text(text)
    clean = read(path)
    path.write_bytes(FORMS[form](text))
    assert read(path).to_csv(index=kind != "soot") == clean.to_csv(index=kind != "soot")


@pytest.mark.parametrize("form", ["bom", "utf-16", "empty rows"])
def test_a_job(form, tmp_path):
    text, path = 'workflow = "NPF"\n[Database]\nSamples = 10\n[train]\nmodel = "One Feature"\n', tmp_path / "job.toml"
    path.write_bytes(FORMS[form](text))
    assert load_job(path).database.samples == 10
    assert load_job(path).train.model == "one-feature"


@pytest.mark.parametrize(
    "spelling",
    [
        "2021-03-14 15:00",
        "14.03.2021 15:00:00",
        "3/14/21 3:00 PM",
        "14 Mar 2021 15:00",
        "2021/03/14 15:00",
        "2021-03-14T17:00+02:00",
    ],
)
def test_a_date(spelling, tmp_path):
    assert parse_times(pd.Series([spelling]), tmp_path).dt.tz_localize(None)[0] == pd.Timestamp("2021-03-14 15:00")


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "MAX_VALUES", 3)
    (tmp_path / "a.csv").write_text(TABLES["labels"][0])
    with pytest.raises(UserError, match="over the limit"):
        npf.read_labels(tmp_path / "a.csv")
