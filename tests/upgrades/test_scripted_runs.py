"""All of `culprit` except the containers. Each release of widget is a function, and a double makes up the runs."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.doubles import MACHINE, FakeExecutor
from support.repository import Checkout

import harness
from harness.base.errors import Stopped
from harness.base.model.observation import Rank, Run
from harness.base.model.values import to_json
from harness.containers.executors.job import JobResult
from harness.pipeline.session import Session

# The calls that the project's test makes into widget, as the watcher records them.
CALLS = [
    {"pid": 1, "imports": ["widget"], "name": "v1", "call": "widget.total([])", "is_plain": True},
    {"pid": 1, "imports": ["widget"], "name": "v2", "call": "widget.total([1, 2])", "is_plain": True},
]


def wrong_total(numbers):
    return sum(numbers[1:])


class ScriptedExecutor(FakeExecutor):
    """The project's only test checks that `widget.total([1, 2])` is 3."""

    def __init__(self, totals, calls):
        self.totals = totals
        self.calls = calls
        self.versions_run = []

    def run(self, job):
        answers = tuple(self._answer(job, step) for step in job.steps)
        return JobResult(machine=MACHINE, images=("none",) * len(answers), answers=answers)

    def _answer(self, job, step):
        (version,) = [wheel.version for wheel in step.lock.wheels if wheel.name == "widget"]
        self.versions_run.append(version)
        total = self.totals[version]
        if "script.py" in job.files:
            rank = self._run_script(job.files["script.py"], total)
        elif total([1, 2]) == 3:
            rank = Rank(rank=0, outcome="returned", status=0)
        else:
            rank = Rank(rank=0, outcome="exited", status=1, stderr="AssertionError: wrong total")
        answer = json.loads(to_json(Run(ending="finished", ranks=(rank,))))
        answer["attachment"] = "\n".join(json.dumps(call) for call in self.calls)
        return json.dumps(answer).encode()

    def _run_script(self, script, total):
        printed = []
        builtins = {"__import__": lambda *_: SimpleNamespace(total=total), "print": printed.append, "repr": repr}
        exec(script, {"__builtins__": builtins})
        return Rank(rank=0, outcome="returned", status=0, stdout="\n".join(printed))


@pytest.fixture
def executor(app, index, monkeypatch, tmp_path):
    executor = ScriptedExecutor({"1.0": sum, "1.1": sum, "1.2": wrong_total, "1.3": wrong_total}, CALLS)
    for version in executor.totals:
        index.publish("widget", version)
    # Kept results belong to a project's content, and the tests share a cache. So each test's project must differ.
    app.write({"old.txt": "widget==1.0", "new.txt": "widget==1.3", "check.py": f"# {tmp_path}"})
    monkeypatch.setattr(Session, "executor", executor)
    return executor


def culprit(**arguments):
    return harness.culprit(["python", "check.py"], harness.Options(runs=1), good="old.txt", bad="new.txt", **arguments)


def draft(tmp_path):
    (cause,) = culprit(report=True, report_folder=tmp_path / "drafts").causes
    return Path(cause.report).read_text()


def test_the_answer_has_the_first_bad_release_and_the_pin_to_replace(executor):
    upgrade = culprit()
    assert upgrade.moved == {"widget": ("1.0", "1.3")}
    assert upgrade.causes[0].packages[0].first_bad == "1.2"
    assert upgrade.fix.command == "In new.txt, replace widget==1.3 with widget==1.1."


def test_a_stopped_search_goes_on_without_repeating_its_runs(executor):
    def stop(numbers):
        raise Stopped("time is up")

    executor.totals["1.2"] = stop
    assert culprit().stopped.startswith("the budget ran out")
    executor.totals["1.2"] = wrong_total
    executor.versions_run.clear()
    assert culprit().fix.verified
    assert "1.3" not in executor.versions_run


def test_a_finished_search_keeps_no_results(executor):
    culprit()
    executor.totals["1.3"] = sum
    assert culprit().nothing_broke


def test_of_many_secret_files_only_five_are_named(app, executor):
    app.write({f"{name}.env": "" for name in "abcdefg"})
    assert culprit().notes[0].endswith(": a.env, b.env, c.env, d.env, e.env and 2 more.")


def test_the_drafts_script_has_only_the_call_that_differs(executor, tmp_path):
    assert "```python\nimport widget\nv2 = widget.total([1, 2])\nprint(repr(v2))\n```" in draft(tmp_path)


def test_without_a_call_that_differs_the_draft_has_the_error_and_no_script(executor, tmp_path):
    executor.calls = CALLS[:1]
    text = draft(tmp_path)
    assert "AssertionError: wrong total" in text
    assert "import widget" not in text


def test_a_difference_that_the_fix_does_not_undo_is_not_drafted_as_the_break(executor, index, tmp_path):
    index.publish("widget", "1.4")
    executor.totals["1.2"] = lambda numbers: None
    executor.totals["1.4"] = lambda numbers: sum(numbers) or None
    executor.calls = CALLS[:1]
    assert "import widget" not in draft(tmp_path)


def test_a_package_without_a_repository_gets_a_note_instead_of_a_commit(executor):
    (note,) = culprit(commits=True).notes
    assert note.endswith("its metadata names no repository; give one after --commits.")


def test_a_release_without_a_tag_gets_a_note_instead_of_a_commit(executor, tmp_path):
    repository = Checkout(tmp_path / "widget")
    repository.git("tag", "v1.1", repository.commit({}))
    (note,) = culprit(commits=str(repository.folder)).notes
    assert note.endswith("has no tag for 1.2.")
