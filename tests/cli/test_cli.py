import errno
import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest
from support.doubles import FakeExecutor
from support.lab import BAD, GOOD, ROOT, own_lines

import harness
from harness.base import platform


def test_results_go_to_stdout_and_progress_to_stderr(lab):
    lab.releases({"1.0": BAD, "2.0": GOOD})
    lab.recipe()
    done = lab.repro("matrix", "bug", "--format", "json", "--runs", "2")
    assert done.stdout == (lab.folder / "results/bug/results.json").read_text()
    assert [(cell["reproduced"], cell["total"]) for cell in json.loads(done.stdout)["cells"]] == [(2, 2), (0, 2)]
    assert "widget 1.0, Python 3.12: reproduced 2/2" in done.stderr and "\x1b" not in done.stderr


def test_expect_sets_the_exit_status(lab):
    lab.recipe()
    lab.repro("matrix", "bug", "--expect", "reproduced")
    assert "is reproduced" in lab.repro("matrix", "bug", "--resume", "--expect", "not-reproduced", status=1).stderr


@pytest.mark.parametrize(
    ("keys", "words", "message"),
    [
        ({}, ["matrix", "bugg"], 'no recipe named "bugg"'),
        (
            {"matrix": {"absent": "*"}},
            ["matrix", "bug"],
            'recipes/bug.yaml:3: the package index has no package "absent"',
        ),
        ({"pins": {"absent": "*"}}, ["matrix", "bug"], 'has no package "absent"'),
        ({"matrix": {"widget": ">5"}}, ["matrix", "bug"], "the newest is 1.0"),
        ({"\x1b[2J": 1}, ["matrix", "bug"], 'unknown key "\\x1b[2J"'),
        ({}, ["matrix", "bug", "--runs", "0"], "--runs takes 1 to 1000"),
        ({}, ["matrix", "bug", "--candidate", "nothing"], "no such patch"),
        ({}, ["bisect", "bug", "--dates", "then", "now"], "--dates takes two days"),
        ({}, ["publish"], "there is no record"),
    ],
)
def test_bad_input_gives_one_line_and_status_2(desk, keys, words, message):
    desk.recipe(**keys)
    stderr = desk.refusal(*words)
    assert message in stderr
    assert len(own_lines(stderr)) == 1


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_live_progress_and_colour_unless_declined(lab, no_colour):
    lab.recipe()
    ours, theirs = pty.openpty()
    process = lab.start(
        "matrix", "bug", stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm", "NO_COLOR": no_colour}
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert process.wait() == 0 and b"1 done" in shown
    assert (b"\x1b[31mreproduced" in shown) != bool(no_colour)


def test_version_and_completion(desk):
    assert desk.repro("--version").stdout == f"repro-harness {harness.__version__}\n"
    script = desk.repro("completion", "bash").stdout
    assert "--candidate" in script and subprocess.run(["bash", "-n"], input=script, text=True).returncode == 0


def test_neither_dask_nor_torch_is_imported(lab):
    lab.recipe()
    code = "import sys; from harness.cli import run; run(['matrix', 'bug']); print(*sys.modules, file=sys.stderr)"
    imported = set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.split())
    assert "harness.pipeline" in imported and not {"dask", "distributed", "torch"} & imported


def test_without_the_extra_scheduler_says_what_to_install(desk):
    desk.recipe()
    desk.write("hidden/distributed.py", "raise ImportError")
    env = os.environ | {"PYTHONPATH": "hidden"}
    assert "repro-harness[dask]" in desk.repro("matrix", "bug", "--scheduler", "x:1", env=env, status=2).stderr


def test_the_built_wheel_works_far_from_the_checkout(lab):
    code = "import sys, hatchling.build; print(hatchling.build.build_wheel(sys.argv[1]))"
    name = subprocess.check_output([sys.executable, "-c", code, lab.folder], cwd=ROOT, text=True).strip()
    shutil.unpack_archive(name, "installed", "zip")
    env = os.environ | {"PYTHONPATH": str(lab.folder / "installed")}
    assert (
        "installed/harness/_shipped/recipes/int64_mean.yaml"
        in lab.repro("matrix", "int64_mean", env=env, status=2).stderr
    )
    lab.recipe()
    assert "reproduced 1/1" in lab.repro("matrix", "bug", env=env).stdout
    assert "1 evidence note" in lab.repro("publish", env=env).stderr


def test_the_public_names_resolve():
    assert all(getattr(harness, name) for name in harness.__all__)


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        (["matrix", "bug", "--resum"], "Did you mean --resume?"),
        (["shell", "bug", "1.0", "python", "-V"], "Put -- before the command"),
        (["try", "recipes/bug.yaml"], "run a recipe with `repro matrix`"),
        (["try", "recipes/bug.py", "--with", "widget", "--message", "x"], "--message narrows --raises"),
    ],
)
def test_a_slip_on_the_command_line_gets_a_hint(desk, words, hint):
    desk.recipe()
    assert hint in desk.refusal(*words)


def test_another_recipe_of_the_same_name_does_not_take_a_record(lab):
    lab.cell()
    before = lab.stored_text()
    lab.write("other/bug.py", "print()")
    lab.write("other/bug.yaml", "{probe: bug.py, matrix: {widget: 1.0}, symptom: {exit: 1}, runs: 1}")
    assert "holds the results of recipes/bug.yaml" in lab.repro("matrix", "other/bug.yaml", status=2).stderr
    assert lab.stored_text() == before
    (lab.folder / "recipes").rename("moved")
    assert lab.matrix(name="moved/bug.yaml").record.about.path == "moved/bug.yaml"


def test_native_windows_is_pointed_to_wsl2(desk, monkeypatch):
    monkeypatch.setattr(platform, "sys", SimpleNamespace(platform="win32"))
    assert "WSL2" in desk.repro("doctor", status=3).stderr
    with pytest.raises(harness.MachineError, match="WSL2"):
        harness.matrix("bug")


@pytest.mark.parametrize(("command", "is_advised"), [("matrix", True), ("bisect", False), ("shrink", False)])
def test_only_matrix_is_advised_to_resume(double, monkeypatch, command, is_advised):
    def fill_the_disk(executor, job, run=FakeExecutor.run):
        if job.steps[0].lock.versions["widget"] == "2.0":
            raise OSError(errno.ENOSPC, "No space left on device")
        return run(executor, job)

    double.releases({"1.0": BAD, "2.0": GOOD})
    double.recipe()
    monkeypatch.setattr(FakeExecutor, "run", fill_the_disk)
    stderr = double.repro(command, "bug", status=3).stderr
    assert "repro prune" in stderr
    assert ("--resume" in stderr) == is_advised
