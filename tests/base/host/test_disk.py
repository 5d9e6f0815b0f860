import os
from types import SimpleNamespace

import pytest

from harness.base.errors import MachineError
from harness.base.host import disk


def test_a_write_that_fails_halfway_leaves_the_old_content_and_names_the_file(tmp_path):
    def pieces():
        yield b"half"
        raise OSError("broken")

    path = tmp_path / "record"
    path.write_text("old")
    with pytest.raises(MachineError, match="record"):
        disk.write_atomically(path, pieces())
    assert os.listdir(tmp_path) == ["record"]
    assert path.read_text() == "old"


@pytest.mark.parametrize(("content", "is_written"), [(b"old", False), (b"new", True)])
def test_a_file_is_written_only_if_its_content_changes(tmp_path, content, is_written):
    path = tmp_path / "page"
    path.write_text("old")
    os.utime(path, (0, 0))
    disk.write_if_changed(path, content)
    assert (path.stat().st_mtime > 0) is is_written


@pytest.mark.parametrize(
    ("name", "expected"), [("absent", False), ("same", False), ("other", True), ("folder", True), ("broken-link", True)]
)
def test_anything_but_the_same_content_would_be_overwritten(tmp_path, name, expected):
    (tmp_path / "same").write_text("content")
    (tmp_path / "other").write_text("something else")
    (tmp_path / "folder").mkdir()
    (tmp_path / "broken-link").symlink_to("nowhere")
    assert disk.would_overwrite(tmp_path / name, b"content") is expected


def test_backups_are_numbered_and_an_equal_one_is_reused(tmp_path):
    names = [disk.back_up(tmp_path / "bug.py", content).name for content in (b"a", b"b", b"c", b"b")]
    assert names == ["bug.py.original", "bug.py.original.2", "bug.py.original.3", "bug.py.original.2"]


def test_a_walk_is_sorted_and_follows_no_link(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b/file").touch()
    (tmp_path / "a").symlink_to("b")
    assert [name for name, _ in disk.walk(tmp_path)] == ["a", "b/file"]


def test_a_hard_linked_file_is_split_among_its_names_and_freed_with_the_last(tmp_path):
    first = tmp_path / "first"
    second = tmp_path / "second"
    disk.write_atomically(first, os.urandom(1 << 16))
    size = disk.disk_usage(first)
    second.hardlink_to(first)
    assert size >= 1 << 16
    assert disk.disk_usage(first) == size // 2
    assert [disk.remove(first), disk.remove(second)] == [0, size]


@pytest.mark.parametrize(("blocks", "expected"), [(8, 4096), (0, 30)])
def test_a_file_takes_its_blocks_or_its_size_if_it_has_none(blocks, expected):
    assert disk.allocated_bytes(SimpleNamespace(st_blocks=blocks, st_size=30)) == expected


def test_a_file_that_is_deleted_while_it_is_measured_counts_whole(tmp_path, monkeypatch):
    path = tmp_path / "file"
    with path.open("wb") as file, monkeypatch.context() as patch:
        file.truncate(30)
        path.unlink()
        patch.setattr(os, "lstat", lambda _: os.fstat(file.fileno()))
        assert disk.disk_usage(path) >= 30
