"""Whether a container may serve another run. A temporary folder plays its only writable mount."""

import os

import pytest

from harness.inside.supervision import between_runs


@pytest.fixture
def kernel_state():
    return {"sockets": 0}


@pytest.fixture
def snapshot(tmp_path, kernel_state, monkeypatch):
    (tmp_path / "original").touch()
    monkeypatch.setattr(between_runs, "_writable_mounts", lambda: [str(tmp_path)])
    monkeypatch.setattr(between_runs, "_read_kernel_state", lambda mounts: dict(kernel_state))
    monkeypatch.setattr(between_runs, "process_ids", lambda: ["1"])
    return between_runs.ContainerSnapshot.take()


def test_new_files_folders_and_links_are_deleted(snapshot, tmp_path):
    (tmp_path / "folder/inner").mkdir(parents=True)
    (tmp_path / "folder/inner/file").touch()
    (tmp_path / "link").symlink_to("folder")
    assert snapshot.restore()
    assert os.listdir(tmp_path) == ["original"]


def test_a_deleted_file_cannot_be_restored(snapshot, tmp_path):
    (tmp_path / "original").unlink()
    assert not snapshot.restore()


def test_a_trace_in_the_kernel_cannot_be_restored(snapshot, kernel_state):
    kernel_state["sockets"] = 1
    assert not snapshot.restore()
