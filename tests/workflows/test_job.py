import json

import pytest

from tests.project import snapshot, toml
from tyndall import UserError
from tyndall.surrogates.base import load_model
from tyndall.workflows import pipeline
from tyndall.workflows.jobs.file import load_job
from tyndall.workflows.status import job_status

JOB = 'workflow = "coating"\noutput = "out"\n[database]\nsamples = 100\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JOB + "photon = 5", 'unknown key database.photon. Did you mean "photons"?'),
        (JOB + "[trian]", 'unknown key trian. Did you mean "train"?'),
        (JOB + "[database.box]\nn = [2, 1]", "database.box.n: a range is [lowest, highest]"),
        (JOB + "[database.box]\ng = [0, nan]", "database.box.g[1] is nan"),
        (JOB + "[database.box]\nthickness_um = [-5, 1]", "database.box.thickness_um[0] is -5"),
        (JOB + "[database.box]\nscattering_depth = [0, 1]", "give both"),
        (JOB + 'solver = "montecarlo"', 'Did you mean "monte-carlo"?'),
        (JOB + "block_size = 0", "database.block_size is 0"),
        (JOB + "seed = true", "database.seed cannot be true or false"),
        (JOB + "Samples = 5", "given twice"),
        (JOB + '[train]\nstart_from = "gone"', "train.start_from"),
        (JOB + "[train]\nhidden = [100000, 100000]", "up to 100,000,000 weights"),
        (JOB + '[cluster]\nkind = "scheduler"', "needs either"),
        (JOB + '[cluster]\nprofile = "gone.toml"', "gone.toml: No such file"),
        (JOB.replace("100", "1,000"), "line 4"),
        (JOB.replace("100", "4_000_000_000"), "raise `block_size`"),
        (JOB.replace("samples = 100", 'files = ["*"]'), "does not apply to the coating workflow"),
        (JOB.replace("samples = 100", ""), "give either `samples`"),
        (JOB.replace("coating", "coatings"), 'Did you mean "coating"?'),
        (JOB.replace('"out"', '"job.toml"'), "is a file"),
        ("", "workflow is missing"),
        ("a = " + "[" * 100_000, "nested|not valid"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(tmp_path, text, message):
    job = tmp_path / "job.toml"
    job.write_text(text)
    with pytest.raises(UserError) as error:
        pipeline.run(job)
    assert any(words in str(error.value) for words in message.split("|"))
    assert ".toml" in str(error.value)
    assert list(tmp_path.iterdir()) == [job]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_job_as_people_save_and_type_it(tmp_path, encoding):
    text = '# Größe in µm\r\nWorkflow = "Coating"\r\noutput = "größe"\r\n'
    text += '[Database]\r\nsamples = 1e4\r\nSolver = "Adding_Doubling"\r\n'
    (tmp_path / "job.toml").write_bytes(text.encode(encoding))
    job = load_job(tmp_path / "job.toml")
    assert job.output == tmp_path / "größe"
    assert job.database.samples == 10_000
    assert job.database.solver == "adding-doubling"


def test_a_profile_gives_defaults_or_replaces_the_table(project):
    profile = project.folder / "site.toml"
    profile.write_text(
        toml({"cluster": {"kind": "slurm", "account": "a", "cores": 8, "train": {"gpus": 1, "cores": 2}}})
    )
    project.write(cluster={"kind": None, "profile": "site.toml", "cores": 4, "train": {"cores": 3}})
    merged = load_job(project.job).cluster
    assert merged.kind == "slurm"
    assert merged.cores == 4
    assert merged.train_resources.account == "a"
    assert merged.train_resources.gpus == 1
    assert merged.train_resources.cores == 3
    assert load_job(project.job, profile).cluster.cores == 8


def test_the_model_is_retrained_when_its_rows_labels_or_settings_change(project):
    labels = project.folder / "labels.csv"
    labels.write_text("a")
    pipeline.run(project.write(train={"labels": "labels.csv"}))
    assert not pipeline.train(project.write(cluster={"workers": 5}))
    labels.write_text("b")
    assert job_status(project.job).model == "out of date"
    assert pipeline.train(project.job)
    assert pipeline.train(project.write(train={"alpha": 0.1}))
    pipeline.generate(project.write(database={"samples": 70}))
    assert pipeline.train(project.job)
    assert load_model(project.output / "model" / "first").notes["mean_y"] == pytest.approx(project.dataset().y.mean())
    assert project.take_starts().items() >= {"prepare": 1, "finalize": 2, "train": 4}.items()

    (project.output / "report.html").unlink()
    assert not pipeline.train(project.job)
    assert "70 rows" in (project.output / "report.html").read_text()


def test_failed_training_keeps_the_earlier_model(project):
    pipeline.run(project.job)
    before = snapshot(project.output)
    project.tell("raise-train")
    with pytest.raises(ArithmeticError):
        pipeline.run(project.write(train={"alpha": 0.1}))
    assert snapshot(project.output) == before


def test_an_edited_calibration_is_a_changed_job(project):
    (project.folder / "cal.txt").write_text("1")
    pipeline.generate(project.write(database={"calibration": "cal.txt"}))
    assert str(project.folder) not in json.dumps(project.dataset().attrs)
    (project.folder / "cal.txt").write_text("2")
    with pytest.raises(UserError, match=r"database\.calibration is"):
        pipeline.generate(project.job)


@pytest.mark.parametrize("name", ["model", "database.zarr"])
def test_someone_elses_folder_is_not_replaced(project, name):
    (project.output / name).mkdir(parents=True)
    (project.output / name / "notes.txt").write_text("mine")
    before = snapshot(project.output)
    with pytest.raises(UserError, match="Move it"):
        pipeline.run(project.job)
    assert snapshot(project.output) == before
