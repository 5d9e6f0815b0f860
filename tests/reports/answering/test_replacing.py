from dataclasses import replace
from pathlib import Path

import pytest
from packaging.version import Version

from harness.base.model.release import Release
from harness.reports.answering.replacing import discard_earlier_answer
from harness.reports.parsing.draft import Draft, WantedReleases
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.report import report_from_text
from harness.reports.parsing.supplied_probe import SuppliedProbe
from harness.reports.reproduction.context import open_context

REPOSITORY = "https://example.invalid/team/widget"
ISSUE = f"{REPOSITORY}/issues/1"
PROBE = "import widget\nwidget.f()\n"
GUESS = Draft(name="issue", probe=PROBE.encode(), matrix={"widget": WantedReleases(("1.0",))}, source=ISSUE)
KEPT = ["issue.py", "issue.yaml"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files_after_new_answer(new_draft=None, **flags):
    report = replace(report_from_text("issue", ISSUE, f"# widget 1.0\n```python\n{PROBE}```\n"), repository=REPOSITORY)
    context = open_context(report, Flags(**flags), lambda name: {Version("1.0"): Release(version="1.0", files=())})
    discard_earlier_answer(Path("results"), context, new_draft)
    return sorted(path.name for path in Path("recipes").iterdir())


def test_an_unedited_guess_for_the_same_issue_is_discarded():
    GUESS.save(None, is_sealed=True)
    assert files_after_new_answer() == []


def test_a_guess_stays_if_the_new_one_is_the_same():
    GUESS.save(None, is_sealed=True)
    assert files_after_new_answer(GUESS) == KEPT


def test_an_edited_guess_stays():
    GUESS.save(None, is_sealed=True).with_suffix(".py").write_text("import widget\nwidget.g()\n")
    assert files_after_new_answer() == KEPT


def test_the_guess_for_another_issue_stays():
    replace(GUESS, source=f"{REPOSITORY}/issues/2").save(None, is_sealed=True)
    assert files_after_new_answer() == KEPT


def test_a_recipe_that_cannot_be_read_stays():
    GUESS.save(None, is_sealed=True).write_text("probe: [")
    assert files_after_new_answer() == KEPT


def test_nothing_is_discarded_if_the_new_answer_is_saved_elsewhere():
    GUESS.save(None, is_sealed=True)
    assert files_after_new_answer(save="elsewhere") == KEPT


def test_a_supplied_probe_is_replaced_only_by_another_and_a_copy_is_kept():
    replace(GUESS, supplied=True).save(None, is_sealed=True)
    assert files_after_new_answer() == KEPT
    assert files_after_new_answer(probe=SuppliedProbe("mine.py", PROBE)) == ["issue.py.replaced", "issue.yaml.replaced"]
