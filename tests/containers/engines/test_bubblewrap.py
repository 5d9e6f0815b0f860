"""What bwrap is asked to do. A script stands in for it; test_engines.py runs the real one."""

import sys

import pytest

from harness.base.errors import EngineUnavailable
from harness.base.model.sandbox import Sandbox
from harness.containers.engines import Image, open_engine
from harness.sources.clients import Sources

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap runs only on Linux")

SCRIPT = """#!/bin/sh
case "$*" in
--version) echo bubblewrap 0.9.0 ;;
*/trial/cat*) {trial} ;;
*) printf '%s ' "$@" | while read -r line || [ "$line" ]; do printf '%s ' "$line"; done; echo ;;
esac
"""
NO_CAPABILITIES = "echo 'CapBnd: 0000000000000000'"


@pytest.fixture
def open_with_trial(tmp_path, monkeypatch):
    """Opens a bwrap that runs these shell commands as its trial sandbox, and otherwise answers with its arguments."""

    def open_with_trial(trial):
        (tmp_path / "bwrap").write_text(SCRIPT.format(trial=trial))
        (tmp_path / "bwrap").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setenv("REPRO_CACHE", str(tmp_path / "cache"))
        return open_engine("bubblewrap", Sources())

    return open_with_trial


def arguments_of_a_run(engine):
    sandbox = Sandbox(memory=1, cpus=1, pids=1, tmp=1000, shm=2000)
    with engine.start(Image("x:base", list, rootfs=list), sandbox, ["probe"]) as container:
        arguments = container.ask([], 60).decode().strip()
    engine.close()
    return arguments


@pytest.mark.parametrize(
    "flags",
    [
        "--unshare-all --unshare-user --disable-userns --uid 65532 --gid 65532 --cap-drop ALL --die-with-parent",
        "--new-session --ro-bind",
        "--size 1000 --tmpfs /tmp",
        "--size 2000 --tmpfs /dev/shm",
        "--remount-ro /dev --remount-ro /sys --chdir / -- probe",
    ],
)
def test_a_run_is_confined(open_with_trial, flags):
    assert flags in arguments_of_a_run(open_with_trial(NO_CAPABILITIES))


def test_capabilities_that_bwrap_leaves_are_dropped_before_the_command(open_with_trial):
    arguments = arguments_of_a_run(open_with_trial("echo 'CapBnd: 000001c000000000'"))
    assert "--cap-add CAP_SETPCAP" in arguments
    assert "-- python3 -I -S -c" in arguments
    assert arguments.endswith(" probe")


@pytest.mark.parametrize(
    ("error", "cause"),
    [("setting up uid map: denied", "forbids user namespaces"), ("other", "could not make a sandbox")],
)
def test_a_failed_trial_is_explained(open_with_trial, error, cause):
    with pytest.raises(EngineUnavailable, match=cause):
        open_with_trial(f"echo '{error}' >&2; exit 1")
