import os

import pytest

from tyndall.core import memory

PHYSICAL = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/job/step", {"job/memory.max": "3000", "job/step/memory.max": "max"}, 3000),
        ("4:cpu:/job\n3:memory:/job", {"memory/job/memory.limit_in_bytes": "2000"}, 2000),
        ("0::/job", {"job/memory.max": "max", "other/memory.max": "1000"}, PHYSICAL),
    ],
)
def test_the_tightest_control_group_sets_the_limit(tmp_path, monkeypatch, membership, files, expected):
    for name, content in (files | {"own": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.memory_limit() == expected
