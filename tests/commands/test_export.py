import os
import re
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock
from support.lab import BAD

LISTING = "import importlib.metadata as m; print('has', sorted((d.name, d.version) for d in m.distributions()))\n"


@pytest.fixture
def exported(lab, docker, program, shell_tools):
    """A function that exports a cell, and runs the commands that `export` prints."""
    program("docker")
    cache = Path(os.environ["REPRO_CACHE"])

    def run(version, *flags):
        commands = lab.repro("export", "bug", version, "--to", "bundle", *flags).stdout
        # Exported images share their first stages, so they are built in turn, and removed when all tests have ended.
        (cache / ("exported-" + re.search(r"--tag (\S+)", commands)[1])).touch()
        with FileLock(cache / "export-test.lock"):
            # The streams are kept apart: merged, they interleave inside a line.
            return subprocess.run(["sh", "-c", commands], capture_output=True, text=True)

    return run


def test_an_exported_cell_has_the_same_packages_and_symptom(lab, exported):
    lab.index.publish("widget", "7.1", BAD, requires=["dep"])
    lab.index.publish("dep", "1.0")
    source = (
        f"import os, widget\ndef probe():\n    {LISTING}    print(os.environ['TEXT'], os.getuid())\n    widget.work()"
    )
    ours = lab.cell(source, probe="bug.py:probe", env={"TEXT": "it's $(id) `x`"}).evidence.runs[0].ranks[0]
    theirs = exported("7.1")
    assert "('dep', '1.0'), ('widget', '7.1')" in ours.stdout
    assert ours.stdout in theirs.stdout
    assert theirs.returncode == 1
    assert "ValueError: the bug" in theirs.stderr


def test_an_exported_hang_ends_with_its_stacks(lab, exported):
    lab.publish_launcher()
    lab.releases({"7.2": "import time\ndef work(): time.sleep(1000)"})
    lab.recipe(symptom={"hangs": True}, timeout=2, launcher=["python", "torchrun:2"])
    # Both ranks write their stacks at once, a word at a time.
    stacks = exported("latest").stderr
    assert stacks.count("most recent call first") == 2
    assert stacks.count("widget/__init__.py") >= 1


def test_the_printed_commands_run_nothing_after_a_failed_build(lab):
    lab.recipe()
    commands = lab.repro("export", "bug", "1.0", "--to", "bundle").stdout
    failing = 'docker() { echo "$1"; return 1; }\n'
    done = subprocess.run(["sh", "-c", failing + commands], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("build\n", 1)


def test_nothing_is_overwritten_and_wrong_picks_are_explained(lab):
    lab.recipe()
    lab.write("taken/file", "mine")
    assert "not an empty folder" in lab.repro("export", "bug", "1.0", "--to", "taken", status=2).stderr
    assert "no release 5 of widget" in lab.repro("export", "bug", "5", status=2).stderr
    assert "python is 3.12" in lab.repro("export", "bug", "1.0", "--where", "python=3.9", status=2).stderr


def test_an_exported_cell_brings_its_built_wheel_system_package_input_and_service(lab, exported, hub, in_channel):
    in_channel("jq")
    lab.index.publish_source("widget", "7.3", BAD)
    hub.files["/rows"] = b"[42]"
    probe = f"""
        import socket, subprocess, urllib.request, widget
        socket.create_connection(("127.0.0.1", 8000))
        subprocess.run(["jq", ".[0]"], input=urllib.request.urlopen("{hub.url}/rows").read())
        widget.work()
    """
    server = {"command": ["python", "-m", "http.server", "8000"], "port": 8000}
    lab.recipe(probe, system=["jq"], inputs=[{"url": hub.url + "/rows"}], services=[server])
    done = exported("7.3", "--fetch", "127.0.0.1")
    assert done.stdout.endswith("42\n"), done.stderr
    assert "ValueError: the bug" in done.stderr, done.stderr
