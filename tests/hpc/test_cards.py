"""A worker whose GPU is missing or faulty retires. The toy's cards are files, so no test here needs a real one."""

import json

import pytest

from tests import toy
from tests.hpc.test_cluster import running_cluster  # noqa: F401
from tyndall import RunError
from tyndall.workflows import pipeline
from tyndall.workflows.jobs import cards

pytestmark = pytest.mark.slow


@pytest.fixture
def on_two_cards(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    monkeypatch.setattr(cards, "check_card", toy.check_card)
    monkeypatch.setattr("tyndall.kernels.backend.devices.check_device", lambda device: None)
    project.write(database={"device": "cuda"}, cluster={"kind": "local", "gpus": 2})
    return project


def cards_used(project):
    return [json.loads(path.read_text())["CUDA_VISIBLE_DEVICES"] for path in project.starts("[0-9]")]


def test_a_worker_without_a_card_retires_and_fails_no_block(on_two_cards, caplog):
    on_two_cards.tell("no-card-1")
    assert pipeline.generate(on_two_cards.job) == 6
    assert cards_used(on_two_cards) == ["0"] * 6
    assert caplog.text.count("with CUDA_VISIBLE_DEVICES=1: card 1 is not there") == 1
    on_two_cards.assert_as_if_undisturbed()


def test_a_last_block_is_not_left_to_the_first_card_alone(on_two_cards):
    on_two_cards.tell("no-card-0")
    assert pipeline.generate(on_two_cards.write(database={"samples": 10})) == 1
    assert cards_used(on_two_cards) == ["1"]


def test_a_card_that_breaks_under_a_block_fails_no_block(on_two_cards, caplog):
    on_two_cards.tell("break-card-2")
    assert pipeline.generate(on_two_cards.job) == 6
    assert len(on_two_cards.starts(2)) == 2
    assert caplog.text.count("A worker retires") == 1
    on_two_cards.assert_as_if_undisturbed()


def test_when_every_worker_has_retired_the_run_stops_with_the_cards_reason(on_two_cards):
    on_two_cards.tell("no-card-0")
    on_two_cards.tell("no-card-1")
    with pytest.raises(RunError, match=r"Every worker has retired.* card \d is not there"):
        pipeline.generate(on_two_cards.job)
    assert cards_used(on_two_cards) == []
    assert not (on_two_cards.output / "failed").exists()


@pytest.fixture
def hidden_cards(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def test_the_real_check_on_someone_elses_worker_leaves_it_running(hidden_cards, project, running_cluster):  # noqa: F811
    client, table = running_cluster
    with pytest.raises(RunError, match=r'Every worker has retired.* "cuda"'):
        pipeline.generate(project.write(database={"device": "cuda"}, cluster=table))
    assert len(client.nthreads()) == 1
