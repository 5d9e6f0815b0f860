"""Doubles for testing the container's code on the host."""

import os
from pathlib import Path

import pytest

from harness.inside import hooks, procfs
from harness.inside.events import EventReader
from harness.inside.supervision import limits, memory_growth, rank
from harness.inside.watchers import channel


@pytest.fixture
def run_request():
    """The host's request for one rank that calls a function."""
    return {
        "probe": {"kind": "function"},
        "ranks": 1,
        "clues": [],
        "compares": None,
        "warns": False,
        "hangs": False,
        "env": {},
        "seeds": ["11", "22"],
        "variant": "cpu",
        "limits": {"cpus": 1, "memory": 1 << 20, "for_services": 0, "pids": 100, "shm": 1 << 20, "tmp": 2 << 20},
        "unenforced": [],
        "timeout": 10,
        "startup_timeout": 30,
        "wall_seconds": 3600,
    }


@pytest.fixture
def state_folder(tmp_path, monkeypatch):
    """The folder for events and pipes. The container's programs never close those, so this fixture does."""
    monkeypatch.setattr(rank, "STATE", str(tmp_path))
    yield tmp_path
    for descriptor in list(Path("/proc/self/fd").iterdir()):
        if descriptor.resolve().is_relative_to(tmp_path):
            os.close(int(descriptor.name))


@pytest.fixture
def kernel_files(monkeypatch):
    """A made-up /proc and /sys, as a mapping from path to text. A process exists if it has a `stat` file."""
    files = {}

    def process_ids():
        return [path.split("/")[2] for path in files if path.endswith("/stat")]

    for module in (procfs, limits, memory_growth):
        monkeypatch.setattr(module, "read", lambda path: files.get(path, ""))
        monkeypatch.setattr(module, "process_ids", process_ids)
    return files


@pytest.fixture
def watcher_channel(state_folder, run_request, monkeypatch):
    monkeypatch.setattr(channel, "read_request", lambda: run_request)
    return channel.Channel(str(state_folder))


@pytest.fixture
def received(state_folder):
    """Return the kind and value of each event that was sent since the last call."""
    reader = EventReader(str(state_folder))
    return lambda: [(kind, value) for kind, _, value in reader.receive()]


@pytest.fixture
def patches(monkeypatch):
    """Collect the patches that a watcher asks for, by module name, so that this process's modules stay as they are."""
    by_module = {}
    monkeypatch.setattr(hooks, "after_import", by_module.__setitem__)
    return by_module
