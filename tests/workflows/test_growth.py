"""`[database.grow]`: a database that grows in rounds, as whole jobs. `tests/surrogates` has the choice itself."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from tests.hpc.test_slurm import wait_for_the_queue
from tests.project import toml, tyndall, wait_until
from tyndall import RunError, UserError
from tyndall.hpc.grown import GrownDatabase
from tyndall.hpc.slurm import commands, ledger
from tyndall.kernels.transport import adding_doubling
from tyndall.surrogates.splits import held_out
from tyndall.workflows import pipeline, submission
from tyndall.workflows.coating.box import stack_of
from tyndall.workflows.jobs.growing import examples
from tyndall.workflows.jobs.growing.choice import next_rows
from tyndall.workflows.jobs.splits import validation_rows
from tyndall.workflows.status import job_status

SEED = 3
DATABASE = {"samples": 700, "block_size": 64, "seed": SEED, "solver": "adding-doubling", "tolerance": 1e-3}
GROW = {"first_rows": 256, "factor": 2}  # So the rounds end at 256, at 512, and at the budget.
TRAIN = {"hidden": [8], "epochs": 30, "batch_size": 64, "optimizer": "adam", "learning_rate": 0.03, "holdout": 0.2}


def write_job(folder, grow=GROW, train=None, cluster=None, **database):
    table = {
        "workflow": "coating",
        "output": "out",
        "database": DATABASE | database,
        "train": TRAIN | {"learning_curve": False} | (train or {}),
        "cluster": cluster or {"kind": "serial"},
    }
    if grow is not None:
        table["database"]["grow"] = grow
    (folder / "job.toml").write_text(toml(table))
    return folder / "job.toml"


def rows_in(folder):
    return xr.open_zarr(folder / "out" / "database.zarr").compute()


def rounds_in(folder):
    return json.loads(rows_in(folder).attrs["rounds"])


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """The folder of a job that ran in one process, undisturbed, to its budget."""
    folder = tmp_path_factory.mktemp("grown")
    pipeline.run(write_job(folder))
    return folder


@pytest.fixture
def copy(grown, tmp_path):
    shutil.copytree(grown, tmp_path, dirs_exist_ok=True)
    return tmp_path


class TestTheRows:
    def test_the_database_alone_tells_its_rounds(self, grown):
        rows = rows_in(grown)
        assert [(each["first_row"], each["rows"]) for each in rounds_in(grown)] == [(0, 256), (256, 256), (512, 188)]
        assert rows.attrs["stopped_by"] == "budget"
        assert set(rows["chosen_in_round"].values[:256]) == {0}
        assert set(rows["chosen_in_round"].values[256:512]) == {0, 1}
        assert set(rows["chosen_in_round"].values[512:]) == {0, 2}

    def test_the_first_round_is_the_start_of_a_plain_database(self, grown, tmp_path):
        pipeline.generate(write_job(tmp_path, grow=None, samples=256))
        xr.testing.assert_equal(rows_in(grown).drop_vars("chosen_in_round").isel(row=slice(256)), rows_in(tmp_path))

    def test_a_chosen_row_has_the_labels_of_its_own_slab(self, grown):
        rows = rows_in(grown).isel(row=slice(500, 530))
        assert_allclose(rows["reflectance"], adding_doubling(stack_of(rows)).reflectance, atol=2e-3)

    def test_exactly_the_test_and_validation_rows_are_uniform(self, grown):
        rows = rows_in(grown).isel(row=slice(256, None))
        keys = np.arange(256, 700)
        scoring = held_out(keys, 0.2, SEED) | validation_rows(keys, 0.15, SEED)
        assert_array_equal(rows["chosen_in_round"] == 0, scoring)
        assert stats.kstest(rows["n"].values[scoring], stats.uniform(1, 9).cdf).pvalue > 0.01
        assert stats.kstest(rows["n"].values[~scoring], stats.uniform(1, 9).cdf).pvalue < 1e-6

    def test_no_slab_comes_twice(self, grown):
        assert len(np.unique(rows_in(grown)[["n", "g"]].to_dataarray().values, axis=1).T) == 700

    def test_the_test_rows_neither_steer_nor_stop_it(self, grown, tmp_path):
        job = pipeline.load_job(write_job(tmp_path))

        def with_false_test_rows(settings, prepared, rows, seed, *points):
            block = job.workflow.simulate(settings, prepared, rows, seed, *points)
            block["reflectance"][held_out(np.array(rows), 0.2, SEED)] = 1.0
            return block

        pipeline.generate(replace(job, workflow=replace(job.workflow, simulate=with_false_test_rows)))
        assert (rows_in(tmp_path)["reflectance"] == 1.0).sum() > 100
        assert_array_equal(rows_in(tmp_path)["n"], rows_in(grown)["n"])
        assert rounds_in(tmp_path) == rounds_in(grown)

    def test_stretches_of_rows_add_up_to_the_whole(self, grown, monkeypatch):
        job = pipeline.load_job(grown / "job.toml")
        whole = examples.Examples(pipeline.open_database(job), job.database, job.workflow.growth).for_training()
        whole = np.hstack([part.compute() for part in whole])
        monkeypatch.setattr(examples, "_STRETCH_ROWS", 300)
        cut = examples.Examples(pipeline.open_database(job), job.database, job.workflow.growth).for_training()
        assert cut[0].numblocks[0] == 3
        assert_allclose(np.hstack([part.compute() for part in cut]), whole)

    def test_a_round_is_bounded_however_large_the_database(self, grown):
        settings = pipeline.load_job(grown / "job.toml").database
        assert len(next_rows(10**9, settings)) == len(next_rows(10**7, settings))


class TestStopping:
    def test_a_finished_job_has_nothing_to_do(self, copy):
        assert pipeline.run(copy / "job.toml") == pipeline.Work(blocks=0, trained=False)

    @pytest.mark.parametrize("measure", ["worst", "mean"])
    def test_the_stated_error_decides_the_last_round(self, grown, copy, measure):
        reached = rounds_in(grown)[1]["errors"][measure]
        assert pipeline.generate(write_job(copy, GROW | {"error": 1.01 * reached, "measure": measure})) == 0
        assert rows_in(copy).sizes["row"] == 512
        assert rows_in(copy).attrs["stopped_by"] == "error"
        assert pipeline.generate(write_job(copy, GROW | {"error": 0.99 * reached, "measure": measure})) == 0
        xr.testing.assert_identical(rows_in(copy), rows_in(grown))

    def test_too_few_validation_rows_stop_nothing_and_a_lower_error_goes_on(self, grown, tmp_path):
        job = write_job(tmp_path, GROW | {"error": 10})
        assert pipeline.generate(job) == 8
        assert rounds_in(tmp_path)[0]["errors"]["rows"] < 50
        assert "stopped at 512 rows, within the stated worst error of 10" in job_status(job).growth.outcome
        assert pipeline.generate(write_job(tmp_path, GROW | {"error": 1e-9})) == 3
        xr.testing.assert_identical(rows_in(tmp_path), rows_in(grown))

    def test_a_larger_budget_goes_on_from_within_a_round(self, grown, tmp_path):
        pipeline.generate(write_job(tmp_path, samples=330))
        assert pipeline.generate(write_job(tmp_path)) == 6
        xr.testing.assert_identical(rows_in(tmp_path), rows_in(grown))

    def test_status_and_the_report_show_the_rounds(self, grown):
        printed = tyndall("status", grown / "job.toml").stdout
        assert "round 1, to 512 rows: errors on" in printed
        assert "reaches the budget of 700 rows" in printed
        assert "reaches the budget of 700 rows" in (grown / "out" / "report.html").read_text()


class TestFaults:
    def test_a_run_that_ends_between_rounds_is_unfinished_and_resumes(self, grown, tmp_path, monkeypatch):
        job = write_job(tmp_path)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(GrownDatabase, "add_round", interrupt)
            pipeline.generate(job)
        assert rows_in(tmp_path).attrs["state"] == "unfinished"
        assert pipeline.verify(job) == ["Every block so far is stored, but the next round has not been chosen."]
        with pytest.raises(UserError, match="further rounds"):
            pipeline.train(job)
        assert pipeline.generate(job) == 7
        xr.testing.assert_identical(rows_in(tmp_path), rows_in(grown))

    def test_repair_follows_the_stored_choice_though_the_network_has_changed(self, grown, copy):
        job = write_job(copy, train={"hidden": [4, 4]})
        (copy / "out/database.zarr/n/c/5").write_text("damage")
        pipeline.repair(job)
        xr.testing.assert_identical(rows_in(copy), rows_in(grown))

    def test_a_damaged_choice_is_found_and_made_again(self, grown, copy):
        (copy / "out/rounds/00000001.256.npz").write_text("damage")
        (copy / "out/database.zarr/n/c/5").unlink()
        assert "round 1: rounds/00000001.256.npz is damaged" in pipeline.verify(copy / "job.toml")
        pipeline.repair(copy / "job.toml")
        xr.testing.assert_identical(rows_in(copy), rows_in(grown))

    def test_no_round_is_chosen_from_damaged_rows(self, copy):
        (copy / "out/rounds/00000002.512.npz").unlink()
        (copy / "out/database.zarr/n/c/1").write_text("damage")
        with pytest.raises(RunError, match="verify --repair"):
            pipeline.generate(copy / "job.toml")

    def test_choices_that_outlive_their_database_are_not_used(self, copy):
        shutil.rmtree(copy / "out/database.zarr")
        pipeline.generate(write_job(copy, samples=64, seed=4))
        assert not list((copy / "out/rounds").iterdir())

    def test_the_finished_part_trains_with_its_chosen_rows(self, copy):
        (copy / "out/database.zarr/n/c/10").unlink()
        pipeline.train(copy / "job.toml", partial=True)
        assert json.loads((copy / "out/model/provenance.json").read_text())["rows"] == 640


def interrupt(*_):
    raise KeyboardInterrupt


class TestElsewhere:
    def test_shards_that_run_once_for_each_round_equal_a_serial_run(self, grown, tmp_path):
        job = write_job(tmp_path)
        computed = [pipeline.generate(job, shard=shard) for shard in ("2/2", "1/2") * 3]
        assert computed == [2, 2, 2, 2, 1, 2]
        xr.testing.assert_identical(rows_in(tmp_path), rows_in(grown))

    def test_a_submitted_job_chooses_in_a_step_of_its_own(self, grown, site):
        site.table |= {"workflow": "coating", "database": DATABASE | {"samples": 320, "grow": GROW}, "train": TRAIN}
        job = site.write(cluster={"workers": 1}, train={"learning_curve": False})
        submission.submit(job)
        wait_until((site.output / "report.html").exists, 600)
        wait_for_the_queue(site)
        roles = [entry.role for entry in ledger.entries(commands.log_folder(site.output))]
        assert [role for role in roles if role in ("blocks", "grow", "train")] == ["blocks", "grow", "blocks", "train"]
        assert_allclose(rows_in(site.folder)["n"], rows_in(grown)["n"][:320])

    def test_another_job_trains_on_it_but_cannot_hold_out_chosen_rows(self, grown, tmp_path):
        table = {"workflow": "coating", "database": {"from": [str(grown / "out/database.zarr")]}, "train": TRAIN}
        (tmp_path / "job.toml").write_text(toml(table))
        assert pipeline.open_database(tmp_path / "job.toml").sizes["row"] == 700
        (tmp_path / "job.toml").write_text(toml(table | {"train": TRAIN | {"holdout": 0.3}}))
        with pytest.raises(UserError, match=r"train.holdout is 0.3"):
            pipeline.run(tmp_path / "job.toml")

    @pytest.mark.parametrize(
        ("workflow", "box", "train"),
        [
            ("soot", {"monomers": [1, 3]}, {"mlp": {"hidden": [4], "epochs": 5, "optimizer": "adam"}}),
            (
                "ageing",
                {"max_monomers": 2, "max_volume_ratio": 20, "wavelength_nm": [2000, 3000]},
                {"hidden": [4], "epochs": 5, "optimizer": "adam"},
            ),
        ],
    )
    def test_soot_grows_within_its_box(self, tmp_path, workflow, box, train):
        database = {"samples": 80, "block_size": 16, "box": box, "grow": {"first_rows": 64}}
        table = {"workflow": workflow, "database": database, "train": train, "cluster": {"kind": "serial"}}
        (tmp_path / "job.toml").write_text(toml(table))
        pipeline.generate(tmp_path / "job.toml")
        rows = pipeline.open_database(tmp_path / "job.toml").compute()
        chosen = rows.isel(row=rows["chosen_in_round"].values == 1)
        assert chosen.sizes["row"] > 8
        assert chosen["q_abs"].notnull().all()
        assert set(chosen["monomers"].values) <= {2, 3}  # One sphere is Mie's, and teaches nothing.
        assert len(set(rows["seed"].values)) == 80


class TestRefusals:
    @pytest.mark.parametrize(
        ("workflow", "database", "reason"),
        [
            ("npf", {"samples": 10}, "natural mix"),
            ("sp2", {"samples": 10}, "whole simulated file"),
            ("packing", {"samples": 10}, "no target of its own"),
            ("soot", {"files": ["job.toml"]}, "only simulated rows"),
            ("regimes", {"files": ["job.toml"], "predictors": "direct-sun"}, "only simulated rows"),
        ],
    )
    def test_where_it_does_not_fit(self, tmp_path, workflow, database, reason):
        (tmp_path / "job.toml").write_text(toml({"workflow": workflow, "database": database | {"grow": {}}}))
        with pytest.raises(UserError, match=reason):
            pipeline.run(tmp_path / "job.toml")
        assert not (tmp_path / "runs").exists()

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"train": {"holdout": 0.21}}, r"Set train.holdout to 0.2 or less"),
            ({"train": {"validation": 0.2}}, r"Set train.validation to 0.15 or less"),
            ({"grow": GROW | {"factor": 3}}, r"database.grow.factor is 3"),
            ({"grow": GROW | {"holdout": 0.3}}, r"database.grow.holdout is 0.3"),
            ({"grow": None}, r"Restore \[database.grow\]"),
        ],
    )
    def test_a_change_that_would_spoil_it(self, copy, change, message):
        with pytest.raises(UserError, match=message):
            pipeline.run(write_job(copy, **change))

    def test_a_smaller_holdout_is_no_change_of_the_database(self, copy):
        assert pipeline.generate(write_job(copy, train={"holdout": 0.1})) == 0

    def test_a_plain_database_cannot_begin_to_grow(self, tmp_path):
        pipeline.generate(write_job(tmp_path, grow=None, samples=10))
        with pytest.raises(UserError, match=r"begun without \[database.grow\]"):
            pipeline.generate(write_job(tmp_path))
