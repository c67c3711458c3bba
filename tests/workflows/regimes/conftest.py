import pytest

from tests.reference import ROOT
from tyndall.workflows import pipeline, regimes
from tyndall.workflows.regimes.job.example import write_inputs


@pytest.fixture(scope="session")
def aeronet(data):
    return data / "regimes" / "aeronet"


@pytest.fixture(scope="session")
def taihu(aeronet):
    return regimes.read_aeronet(aeronet / "taihu_lev20_points")


@pytest.fixture(scope="session")
def iberia_folder(tmp_path_factory):
    """Where `iberia` writes regimes.csv and report.html."""
    return tmp_path_factory.mktemp("iberia")


@pytest.fixture(scope="session")
def iberia(aeronet, iberia_folder):
    """The paper's five regimes, from real daily means."""
    return regimes.cluster(
        aeronet / "iberia_lev20_daily",
        5,
        output=iberia_folder / "regimes.csv",
        report=iberia_folder / "report.html",
        runs=10,
    )


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A folder with a few days of the example's inputs, and their three regimes in regimes.csv."""
    folder = tmp_path_factory.mktemp("simulated")
    write_inputs(folder, days=8)
    regimes.cluster(folder / "aeronet", 3, output=folder / "regimes.csv", runs=0)
    return folder


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The folder of the example job, after it has run."""
    folder = tmp_path_factory.mktemp("example")
    pipeline.init("regimes", folder)
    pipeline.run(folder / "job.toml")
    return folder


@pytest.fixture(scope="session")
def example_model(example):
    return example / "runs" / "regimes" / "model"


@pytest.fixture(scope="session")
def cases():
    """Small made-up files, each of a kind that was once misread or refused."""
    return ROOT / "tests" / "data" / "cases" / "regimes"
