"""Databases at a URL. The S3 server is moto's, on loopback."""

import shutil
import sys

import cloudpickle
import fsspec
import pytest
import s3fs
import xarray as xr
from moto.server import ThreadedMotoServer

from tyndall import UserError
from tyndall.hpc import place
from tyndall.workflows import pipeline, submission

SECRET = "made-up/secret+key"


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Every test here has it, so that no client could look for another."""
    moto = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    moto.start()
    endpoint = "http://{}:{}".format(*moto.get_host_and_port())
    environment = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint, "key": "made-up", "secret": SECRET})
    place._file_system.cache_clear()
    yield s3fs.S3FileSystem()
    moto.stop()


@pytest.mark.slow
def test_a_database_on_s3_is_the_one_on_disk_and_no_secret_is_kept(project, share, job_from, server):
    local = share("a", seed=1, samples=20)
    other = share("b", seed=2)
    server.mkdir("team")
    server.put(str(local), "team/a.zarr", recursive=True)
    objects = server.find("team", detail=True)
    expected = pipeline.open_database(job_from(local, other)).load()

    job = job_from("s3://team/a.zarr", other)
    rows = pipeline.open_database(project.write(cluster={"kind": "slurm"}))
    assert SECRET.encode() not in cloudpickle.dumps(rows)
    assert SECRET not in str([submission.scripts(job), pipeline.load_job(job).as_table()])
    xr.testing.assert_identical(cloudpickle.loads(cloudpickle.dumps(rows)).load(), expected)

    assert pipeline.run(project.write(cluster={"kind": "serial"})).trained
    assert "s3://team/a.zarr" in (project.output / "report.html").read_text()
    assert not [path for path in project.output.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert server.find("team", detail=True, refresh=True) == objects
    assert not pipeline.train(job_from(local, other))

    server.pipe("team/a.zarr/y/c/1", b"damage")
    assert pipeline.verify(job_from("s3://team/a.zarr/")) == ["s3://team/a.zarr/: y/c/1 is damaged"]
    for absent in ("s3://team/b.zarr", "s3://no-such-bucket/a.zarr"):
        with pytest.raises(UserError, match=f"{absent} holds no database"):
            pipeline.run(job_from(absent))


def test_a_chain_of_urls_reads_a_zip_file(share, job_from, tmp_path):
    source = share("a")
    packed = shutil.make_archive(tmp_path / "packed", "zip", source)
    job = job_from(f"zip://::file://{packed}")
    assert pipeline.verify(job) == []
    xr.testing.assert_equal(pipeline.open_database(job).x.drop_vars("row_seed"), xr.open_zarr(source).x)


def test_without_s3fs_the_message_names_the_extra(job_from, monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    monkeypatch.delitem(sys.modules["fsspec.registry"]._registry, "s3", raising=False)
    with pytest.raises(UserError, match=r"pip install '.\[s3\]'"):
        pipeline.run(job_from("s3://team/a.zarr"))


def test_a_url_with_a_secret_is_refused_and_not_repeated(project, job_from):
    job_from(f"s3://made-up:{SECRET}@team/a.zarr")
    with pytest.raises(UserError, match=r'"s3://\*\*\*@team/a.zarr" holds a login'):
        pipeline.run(project.job)
    project.table["output"] = f"s3://made-up:{SECRET}@team/run"
    with pytest.raises(UserError, match=r'output is the URL "s3://\*\*\*@team/run"'):
        pipeline.run(project.write())
