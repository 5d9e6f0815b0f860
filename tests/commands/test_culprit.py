import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from support import sources
from support.index import Index, wheel
from support.lab import BAD, GOOD, ROOT, wait_for
from support.repository import Checkout
from uv import find_uv_bin

import harness

CHECK = "import widget\nwidget.work()\n"
PYTEST = ("--", "pytest")


def gives(value):
    return f"def work(): return {value}\n"


@pytest.fixture
def app(lab, monkeypatch):
    """The user's project, which is also the current folder."""
    checkout = Checkout(lab.folder / "app")
    monkeypatch.chdir(checkout.folder)
    monkeypatch.setenv("XDG_STATE_HOME", str(lab.folder / "state"))
    return checkout


def run_culprit(lab, app, good, bad, *words, status=1):
    """Write each side's pins into a file, and return the answer as JSON. The default command runs check.py."""
    app.write({"old.txt": good.replace(" ", "\n"), "new.txt": bad.replace(" ", "\n")})
    if "--" not in words:
        words = (*words, "--", "python", "check.py")
    flags = ("--good", "old.txt", "--bad", "new.txt", "--runs", "2", "--format", "json")
    return json.loads(lab.repro("culprit", *flags, *words, status=status).stdout)


def first_bad_releases(answer):
    """Return a list for each cause, with the name and the first bad release of each of its packages."""
    return [[(blamed["package"], blamed["first_bad"]) for blamed in cause["packages"]] for cause in answer["causes"]]


def test_a_uv_workspace_needs_no_flag_and_is_left_as_it_was(lab, app):
    lab.index.publish_pytest()
    lab.index.publish("colorama", "0.4")
    lab.releases({"1.0": gives(1)})
    lab.index.publish("harmless", "1.0")
    app.write(
        {
            "pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n'
            'dependencies = ["inner", "harmless"]\n[dependency-groups]\ndev = ["pytest"]\n[tool.uv]\npackage = true\n'
            '[tool.uv.workspace]\nmembers = ["libs/*"]\n[tool.uv.sources]\ninner = {workspace = true}\n',
            "libs/inner/pyproject.toml": '[project]\nname = "inner"\nversion = "1"\ndependencies = ["widget"]\n',
            "libs/inner/src/inner/__init__.py": "from widget import work",
            "src/app/__init__.py": "from inner import work",
            "tests/test_app.py": "import os, app\ndef test_work(): assert app.work() == 1\n"
            "def test_no_secret(): assert not os.path.exists('.env') and not os.path.exists('keys.txt')\n"
            "def test_broken(): assert False\n",
            ".gitignore": "keys.txt\n",
            "keys.txt": "secret",
        }
    )
    lock = [find_uv_bin(), "lock", "-q", "--no-cache", "--upgrade", "--default-index", lab.index.url]
    lock += ["--python", sys.executable]
    subprocess.run(lock, check=True)
    app.commit({})
    app.write({".env": "KEY=secret"})
    assert "add --good HEAD~1" in lab.repro("culprit", *PYTEST, status=125).stdout
    lab.releases({"1.1": gives(1), "1.2": gives(7), "1.3": gives(7)})
    lab.index.publish("harmless", "2.0")
    subprocess.run(lock, check=True)
    lab.releases({"1.4": gives(1)})
    before = app.git("status", "--porcelain", "--ignored"), app.git("diff")
    printed = lab.repro("culprit", "--runs", "2", "--", "uv", "run", "pytest", status=1).stdout
    assert printed.startswith("widget 1.2 broke 1 test. It is fixed in widget 1.4.")
    assert "assert 7 == 1" in printed
    assert "failing before and after the upgrade: tests/test_app.py::test_broken" in printed
    assert printed.endswith("uv lock --upgrade-package 'widget>=1.4'\n")
    assert (app.git("status", "--porcelain", "--ignored"), app.git("diff")) == before


def test_two_causes_are_told_apart_and_one_set_of_pins_avoids_both(lab, app):
    lab.index.publish_pytest()
    lab.releases({"1.0": GOOD, "1.1": BAD})
    lab.index.publish("gadget", "1.0", "new = 1")
    lab.index.publish("gadget", "2.0", "")
    app.write(
        {
            "test_a.py": "import widget\ndef test_work(): widget.work()\n",
            "test_b.py": "from gadget import new\ndef test_new(): pass\n",
        }
    )
    answer = run_culprit(lab, app, "widget==1.0 gadget==1.0", "widget==1.1 gadget==2.0", *PYTEST)
    causes = {cause["packages"][0]["package"]: cause["tests"] for cause in answer["causes"]}
    assert causes == {"widget": ["test_a.py::test_work"], "gadget": ["test_b.py::test_new"]}
    assert (answer["fix"]["requirements"], answer["fix"]["verified"]) == (["gadget<2.0", "widget<1.1"], True)


def test_a_test_that_needs_another_to_run_first_is_explained_too(lab, app):
    lab.index.publish_pytest()
    lab.releases({"1.0": GOOD, "1.1": BAD})
    tests = "def test_first(): ready.append(1)\ndef test_second(): ready.pop(), widget.work()\n"
    app.write({"test_a.py": "import widget\nready = []\n" + tests})
    answer = run_culprit(lab, app, "widget==1.0", "widget==1.1", *PYTEST)
    assert (first_bad_releases(answer), answer["unexplained"]) == ([[("widget", "1.1")]], [])


def test_the_action_writes_the_answer_to_the_jobs_summary(lab, app):
    lab.releases({"1.0": GOOD, "1.1": BAD})
    app.commit({"my check.py": CHECK, "requirements.txt": "widget==1.0"})
    app.commit({"requirements.txt": "widget==1.1"})
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    script = next(step["run"] for step in steps if "COMMAND" in step.get("env", {}))
    env = {"COMMAND": "python 'my check.py'", "FLAGS": "--runs 1", "GITHUB_ACTION_PATH": str(ROOT)}
    summary = lab.folder / "summary.md"
    env["GITHUB_STEP_SUMMARY"] = str(summary)
    assert subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=os.environ | env).returncode == 1
    assert "**widget 1.1 broke the command." in summary.read_text()


def test_a_forced_upgrade_is_not_blamed_and_no_forbidden_mix_is_run(lab, app):
    lab.index.publish("core", "1.0", "api = 1")
    lab.index.publish("core", "2.0", "api = 2")
    lab.index.publish("widget", "1.0", GOOD, requires=["core"])
    lab.index.publish("widget", "1.1", f"import core\nassert core.api == 2\n{GOOD}", requires=["core>=2"])
    lab.index.publish("widget", "1.2", f"import core\nassert core.api == 2\n{BAD}", requires=["core>=2"])
    app.write({"check.py": CHECK})
    answer = run_culprit(lab, app, "widget==1.0 core==1.0", "widget==1.2 core==2.0")
    assert first_bad_releases(answer) == [[("widget", "1.2")]]
    assert answer["causes"][0]["along"] == {"core": ["1.0", "2.0"]}
    assert answer["causes"][0]["packages"][0]["requirement"] == "widget<1.2"
    lab.index.publish("core", "3.0", "api = 3")
    lab.index.publish("widget", "1.3", GOOD, requires=["core>=3"])
    (blamed,) = run_culprit(lab, app, "widget==1.0 core==1.0", "widget==1.2 core==2.0")["causes"][0]["packages"]
    assert (blamed["fixed_in"], blamed["cure_moves"]) == ("1.3", {"core": ["2.0", "3.0"]})


def test_a_good_side_that_fails_shows_its_output_and_a_range_is_refused(lab, app):
    lab.releases({"1.0": GOOD, "1.1": GOOD})
    app.write({"check.py": "import os\nprint('looking for the key')\nos.environ['KEY']"})
    answer = run_culprit(lab, app, "widget==1.0", "widget==1.1", status=125)
    assert "looking for the key" in answer["output"]
    assert "no test passes on the good side: KeyError: 'KEY'" in answer["stopped"]
    assert run_culprit(lab, app, "widget==1.0", "widget==1.1", "--env", "KEY=1", status=0)["output"] == ""
    app.write({"new.txt": "widget>=1.1"})
    printed = lab.refusal("culprit", "--good", "old.txt", "--bad", "new.txt", *PYTEST)
    assert 'new.txt:1: "widget>=1.1" is a range' in printed


def test_two_days_need_no_lock_and_the_search_goes_on_to_the_commit(lab, app):
    lab.index.publish("tool", "1.0", day="2020-01-01")
    lab.index.publish("widget", "1.0", GOOD, day="2024-01-01")
    lab.index.publish("widget", "1.1", BAD, day="2024-06-01")
    repo = Checkout(lab.folder / "widget")
    repo.git("tag", "v1.0", repo.code(GOOD))
    repo.commit({"README": "before"})
    breaking = repo.code(BAD)
    repo.git("tag", "v1.1", repo.commit({"README": "after"}))
    app.write({"check.py": CHECK, "requirements.txt": "widget>=1"})
    days = {"good": "2024-02-01", "bad": "2024-07-01"}
    (cause,) = harness.culprit(["python", "check.py"], lab.options(runs=1), commits=str(repo.folder), **days).causes
    assert (cause.error, cause.packages[0].commit.hash) == ("ValueError: the bug", breaking)


def test_packages_from_git_and_from_a_path_are_built_and_can_be_blamed(lab, app):
    lab.index.publish("tool", "1.0", day="2020-01-01")
    repo = Checkout(lab.folder / "widget")
    old = repo.code(GOOD)
    new = repo.code(BAD)
    Checkout(lab.folder / "near").write(sources.project("near", "1.0", ""))
    app.write({"check.py": "import near\n" + CHECK})
    good, bad = (f"../near widget@git+file://{repo.folder}@{commit}" for commit in (old, new))
    assert first_bad_releases(run_culprit(lab, app, good, bad)) == [[("widget", f"1.0+g{new[:10]}")]]
    app.write({"new.txt": "widget @ git+https://example.invalid/widget@abc"})
    assert "--fetch example.invalid" in lab.refusal("culprit", "--good", "old.txt", "--bad", "new.txt", *PYTEST)


def test_what_the_projects_build_makes_is_there_for_its_tests(lab, app):
    lab.index.publish("tool", "1.0", day="2020-01-01")
    lab.releases({"1.0": GOOD, "1.1": BAD})
    files = sources.project("app", "1.0", "from . import made")
    files["backend.py"] = "open('app/made.py', 'w').close()\n" + files["backend.py"]
    app.write(files | {"check.py": "import app\n" + CHECK})
    assert first_bad_releases(run_culprit(lab, app, "widget==1.0", "widget==1.1")) == [[("widget", "1.1")]]
    assert not (app.folder / "app/made.py").exists()


def test_a_launcher_is_the_command_and_a_service_is_there(lab, app):
    lab.publish_launcher()
    lab.releases({"1.0": GOOD, "1.1": "import os\ndef work(): os.environ['RANK'] == '0' or open('failed', 'w')"})
    app.write({"check.py": "import socket\nsocket.create_connection(('127.0.0.1', 8000))\nopen('ran', 'w')\n" + CHECK})
    service = "{command: [python, -m, http.server, '8000'], port: 8000}"
    command = ("--", "sh", "-c", "torchrun --nproc_per_node=2 check.py && test -e ran && test ! -e failed")
    answer = run_culprit(lab, app, "widget==1.0 torch==2.0", "widget==1.1 torch==2.0", "--service", service, *command)
    assert first_bad_releases(answer) == [[("widget", "1.1")]]


def test_the_report_shows_the_break_without_the_project(lab, app):
    box = "class Box:\n    def __init__(self, items): self.items = items\n    def size(self): return 0\n"
    right, wrong = (f"{box}    def join(self, by=''): return by.join(self.items{how})\n" for how in ("", "[:-1]"))
    lab.releases({"1.0": right, "1.1": wrong, "1.2": right})
    code = "import widget\nMY_PRICES = ['a', 'b']\nbox = widget.Box(MY_PRICES)\nbox.size()\n"
    app.write({"check.py": code + "assert box.join(by='-') == 'a-b'"})
    (cause,) = run_culprit(lab, app, "widget==1.0", "widget==1.1", "--report")["causes"]
    text = Path(cause["report"]).read_text()
    assert "widget.Box([" in text
    assert ".join(" in text
    assert "MY_PRICES" not in text
    assert "size" not in text
    assert not Path(cause["report"]).is_relative_to(app.folder)


def test_a_killed_call_goes_on_where_it_stopped(lab, app):
    lab.releases({"1.0": GOOD, "1.1": GOOD + "# not yet fetched", "1.2": BAD.replace("the bug", "a second ago")})
    app.write({"check.py": CHECK, "old.txt": "widget==1.0", "new.txt": "widget==1.2"})
    words = ("culprit", "--good", "old.txt", "--bad", "new.txt", "--", "python", "check.py")
    lab.index.faults["widget-1.1"] = "stall"
    process = lab.start(*words)
    wait_for(lab.index.stalled.is_set)
    process.kill()
    process.wait()
    lab.index.faults.clear()
    # No real run prints the new words, so they show that a stored result was reused.
    for path in Path(os.environ["REPRO_CACHE"]).glob("upgrades/runs-*/*.json"):
        text = path.read_text()
        if "a second ago" in text:
            path.write_text(text.replace("a second ago", "as it was kept"))
    assert "as it was kept" in lab.repro(*words, status=1).stdout


def test_the_answer_has_the_projects_line_and_the_warning_of_the_last_good_release(lab, app):
    lab.index.publish_pytest()
    warning = "import warnings\ndef work(): warnings.warn('work is deprecated; use toil', DeprecationWarning)"
    lab.releases({"1.0": GOOD, "1.1": warning, "2.0": ""})
    app.write(
        {"app.py": "import widget\ndef run():\n    widget.work()\n", "test_a.py": "from app import run as test_f"}
    )
    (cause,) = run_culprit(lab, app, "widget==1.0", "widget==2.0", "--", "pytest", "-W", "ignore")["causes"]
    assert (cause["place"], cause["code"], cause["warning"]) == (
        "app.py:3",
        "widget.work()",
        "work is deprecated; use toil",
    )


UNITTEST = """import unittest, widget
class T(unittest.TestCase):
    def test_broken(self): assert False
    def test_f(self):
        with self.subTest(1): pass
        with self.subTest(2): widget.work()
"""


@pytest.mark.parametrize(
    ("command", "test"),
    [
        ("python -m unittest --failfast", "test_a.T.test_f"),
        ("PYTHONPATH=elsewhere python -I -m pytest -x", "test_a.py::T::test_f"),
    ],
)
def test_each_test_is_reported_however_its_runner_is_started(lab, app, command, test):
    lab.index.publish_pytest()
    lab.releases({"1.0": GOOD, "1.1": BAD})
    app.write({"test_a.py": UNITTEST})
    assert run_culprit(lab, app, "widget==1.0", "widget==1.1", "--", *command.split())["causes"][0]["tests"] == [test]


def test_a_failure_from_a_missing_program_blames_no_package_and_names_the_flag(lab, app):
    lab.index.publish_pytest()
    lab.releases({"1.0": GOOD, "1.1": "import subprocess\ndef work(): subprocess.run(['git'])"})
    app.write({"test_a.py": "from widget import work as test_work"})
    assert "add --system git" in run_culprit(lab, app, "widget==1.0", "widget==1.1", *PYTEST, status=125)["stopped"]


def test_a_command_that_cannot_start_gives_no_answer(lab, app):
    lab.releases({"1.0": GOOD, "1.1": BAD})
    answer = run_culprit(lab, app, "widget==1.0", "widget==1.1", "--", "nose", status=125)
    assert "no package has the program nose" in answer["stopped"]


def test_the_user_adds_what_the_tests_need(lab, app):
    lab.releases({"1.0": GOOD, "1.1": BAD})
    for name in ("helper", "other"):
        lab.index.publish(name, "1.0")
    app.write({"check.py": "import helper, other\n" + CHECK, "more.txt": "other"})
    answer = run_culprit(lab, app, "widget==1.0", "widget==1.1", "--with", "helper", "-r", "more.txt", "--cpus", "2")
    assert answer["fix"]["pins"] == {"helper": "1.0", "other": "1.0", "widget": "1.0"}


def test_a_private_package_comes_from_its_own_index_and_only_with_consent(lab, app):
    lab.releases({"1.0": GOOD, "1.1": GOOD, "9.0": GOOD})
    with closing(Index()) as private:
        private.publish("widget", "1.0", GOOD + "# ours")
        private.publish("widget", "1.1", BAD)
        app.write({"check.py": CHECK})
        good, bad = (f"--index-url={private.url} widget=={version}" for version in ("1.0", "1.1"))
        assert run_culprit(lab, app, good, bad, "--fetch", "127.0.0.1")["fix"]["requirements"] == ["widget<1.1"]
        assert "add --fetch 127.0.0.1" in lab.refusal("culprit", "--good", "old.txt", "--bad", "new.txt", *PYTEST)


def test_a_file_with_another_hash_than_the_locks_is_not_run(lab, app):
    lab.releases({"1.0": GOOD, "1.1": GOOD})
    app.write({"old.txt": "widget==1.0", "new.txt": f"widget==1.1 --hash=sha256:{'0' * 64}"})
    printed = lab.refusal("culprit", "--good", "old.txt", "--bad", "new.txt", "--", "python")
    assert "has a hash that new.txt lists" in printed


def test_a_package_for_windows_and_an_unused_one_that_does_not_build_are_left_out(lab, app):
    lab.releases({"1.0": GOOD, "1.1": BAD})
    lab.index.upload("pywin32", "pywin32-306-cp312-cp312-win_amd64.whl", b"")
    app.write({"check.py": CHECK})
    for version in ("1.0", "2.0"):
        lab.index.publish_source("server", version, "", files={"backend.py": "raise SystemExit('no header')"})
    answer = run_culprit(lab, app, "widget==1.0 pywin32==306 server==1.0", "widget==1.1 pywin32==306 server==2.0")
    assert (first_bad_releases(answer), list(answer["moved"]), len(answer["notes"])) == (
        [[("widget", "1.1")]],
        ["widget"],
        2,
    )


def test_no_secret_reaches_a_container_an_answer_a_draft_or_the_cache(lab, app):
    lab.releases({"1.0": "def work(key): pass", "1.1": "def work(key): raise ValueError(key)"})
    check = "import os, widget\nassert os.path.exists('ci.env') and not {'prod.env', '.env-prod'} & set(os.listdir())\n"
    app.commit(
        {"ci.env": "MODE=ci", "check.py": check + "assert not os.path.exists('.envs')\nwidget.work(os.environ['KEY'])"}
    )
    app.write(dict.fromkeys(("prod.env", ".env-prod", ".envs/db"), "KEY=1"))
    answer = run_culprit(lab, app, "widget==1.0", "widget==1.1", "--report", "--env", "KEY=made-up-s3cret")
    assert answer["causes"][0]["error"] == "ValueError: $KEY"
    assert ".env-prod, .envs/db and prod.env" in answer["notes"][0]
    assert "s3cret" not in json.dumps(answer) + Path(answer["causes"][0]["report"]).read_text()


def test_without_a_script_the_report_has_the_verified_facts(lab, app):
    lab.releases({"1.0": "def work(given): pass", "1.1": "def work(given): raise ValueError('the bug')"})
    app.write({"check.py": "import widget\nclass Private: pass\nwidget.work(Private())"})
    text = Path(run_culprit(lab, app, "widget==1.0", "widget==1.1", "--report")["causes"][0]["report"]).read_text()
    assert "widget/__init__.py:1 in work" in text
    assert "check.py" not in text


def test_the_budget_ends_with_what_is_known(lab, app):
    lab.releases({"1.0": GOOD, "1.1": BAD})
    app.write({"check.py": "import time\ntime.sleep(500)"})
    assert (
        "budget ran out" in run_culprit(lab, app, "widget==1.0", "widget==1.1", "--budget", "2", status=125)["stopped"]
    )


def test_a_member_of_a_workspace_takes_the_lock_further_up_and_its_overrides(lab, app, monkeypatch):
    lab.index.publish("widget", "1.0", GOOD, requires=["absent"])
    root = '[tool.uv.workspace]\nmembers = ["inner"]\n[tool.uv]\n'
    root += """override-dependencies = ["absent; python_version < '3'"]\n"""
    member = '[project]\nname = "inner"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["widget"]\n'
    app.write({"pyproject.toml": root, "inner/pyproject.toml": member, "inner/check.py": CHECK})
    lock = [find_uv_bin(), "lock", "-q", "--no-cache", "--upgrade", "--default-index", lab.index.url]
    subprocess.run([*lock, "--python", sys.executable], check=True)
    app.commit({})
    lab.index.publish("widget", "1.1", BAD, requires=["absent"])
    subprocess.run([*lock, "--python", sys.executable], check=True)
    monkeypatch.chdir(app.folder / "inner")
    assert harness.culprit(["python", "check.py"], lab.options(runs=1)).fix.verified


def test_a_crash_of_ours_does_not_exit_as_if_a_cause_were_found(desk, monkeypatch):
    monkeypatch.setattr("harness.commands.culprit.read_project", lambda *_: 1 / 0)
    assert harness.cli.run(["culprit", "--", "pytest"]) == 3


def test_a_wheel_of_a_find_links_folder_is_run_and_not_the_indexes_of_that_name(lab, app):
    lab.releases({"1.0": GOOD, "1.1": GOOD})
    filename, content = wheel("widget", "1.1", BAD)
    app.write({"check.py": CHECK, "wheels/README": ""})
    (app.folder / "wheels" / filename).write_bytes(content)
    answer = run_culprit(lab, app, "--find-links=wheels widget==1.0", "--find-links=wheels widget==1.1")
    assert (first_bad_releases(answer), answer["fix"]["verified"]) == ([[("widget", "1.1")]], True)


def test_a_package_that_no_side_pins_is_the_newest_that_each_sides_pins_allow(lab, app):
    for version, code in (("1.0", GOOD), ("2.0", BAD)):
        lab.index.publish("core", version)
        lab.index.publish("widget", version, code, requires=[f"core>={version}"])
    lab.index.publish("gadget", "1.0", requires=["widget"])
    app.write({"check.py": CHECK})
    answer = run_culprit(lab, app, "gadget==1.0 core==1.0", "gadget==1.0 core==2.0")
    assert (first_bad_releases(answer), answer["fix"]["command"]) == (
        [[("widget", "2.0")]],
        "In new.txt, add widget==1.0.",
    )


def test_a_release_that_only_the_bad_side_cannot_build_is_not_left_out(lab, app):
    lab.index.publish("server", "1.0")
    lab.index.publish_source("server", "2.0", "", files={"backend.py": "raise SystemExit('no header')"})
    app.write({"old.txt": "server==1.0", "new.txt": "server==2.0"})
    assert "server 2.0 did not build" in lab.refusal("culprit", "--good", "old.txt", "--bad", "new.txt", "--", "python")


def test_a_failure_from_a_file_that_was_not_copied_blames_no_package(lab, app):
    lab.releases({"1.0": GOOD, "1.1": "def work(): open('.env')"})
    app.write({"check.py": CHECK, ".env": "KEY=1"})
    assert "it needed .env" in run_culprit(lab, app, "widget==1.0", "widget==1.1", status=125)["stopped"]


def test_a_pin_in_a_further_file_of_requirements_counts_and_so_does_uvs_cutoff(lab, app):
    lab.releases({"1.0": GOOD, "1.1": BAD})
    lab.index.publish("widget", "1.2", GOOD, day="2025-06-01")
    project = (
        '[project]\nname = "app"\nversion = "1"\ndependencies = ["widget"]\n[tool.uv]\nexclude-newer = "2025-01-01"\n'
    )
    app.commit(
        {"pyproject.toml": project, "check.py": CHECK, "requirements.txt": "", "requirements/prod.txt": "widget==1.0"}
    )
    app.write({"requirements/prod.txt": "widget==1.1"})
    fix = harness.culprit(["python", "check.py"], lab.options(runs=1)).fix
    assert fix.command == "In requirements/prod.txt, replace widget==1.1 with widget==1.0."
