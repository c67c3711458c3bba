import pytest

from tyndall.core.atomic import replacing, write_text
from tyndall.core.ownership import take_inventory


def fill(folder, name):
    folder.mkdir()
    (folder / name).touch()


def test_a_folder_replaces_a_folder(tmp_path):
    fill(tmp_path / "model", "old")
    take_inventory(tmp_path / "model")
    with replacing(tmp_path / "model") as draft:
        fill(draft, "new")
        assert (tmp_path / "model" / "old").exists()
    assert [path.name for path in tmp_path.rglob("*")] == ["model", "new"]


@pytest.mark.parametrize("make", [lambda draft: draft.write_text("half"), lambda draft: fill(draft, "half")])
def test_an_interrupted_write_leaves_what_was_there(tmp_path, make):
    write_text(tmp_path / "result", "whole")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "result") as draft:
        make(draft)
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]
