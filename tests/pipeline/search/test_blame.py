import pytest
from support.made_up import entry, record
from support.scripted import Scripted

from harness.judge.claims import claims
from harness.pipeline.search.blame import find_blame
from harness.pipeline.tasks import CellTask

# The dependencies of widget 1, which is clean, and of widget 2, which is affected.
BOTH_UPGRADED = {"1": {"dep": "1", "other": "1"}, "2": {"dep": "2", "other": "2"}}
ADDED = {"1": {}, "2": {"dep": "1"}}
REMOVED = {"1": {"dep": "1"}, "2": {}}


def blame_for(dependencies, has_bug, **script):
    runner = Scripted(dependencies, has_bug, **script)
    good, bad = runner.run_or_raise([CellTask(entry(version, "G").but(), 1) for version in "12"])
    return find_blame(runner, good, bad)


def cause(blame):
    return blame.package, blame.package_good, blame.package_bad


def test_a_dependency_is_told_from_a_bystander():
    blame = blame_for(BOTH_UPGRADED, lambda installed: installed["other"] == "2")
    assert cause(blame) == ("other", "1", "2")


def test_a_dependency_is_narrowed_to_its_first_bad_release():
    days = {"1.1": "2024-01-10", "1.2": "2024-01-20"}
    blame = blame_for(BOTH_UPGRADED, lambda installed: installed["dep"] >= "1.2", days=days)
    assert cause(blame) == ("dep", "1.1", "1.2")


def test_a_package_that_was_added_can_be_to_blame():
    assert cause(blame_for(ADDED, lambda installed: "dep" in installed)) == ("dep", None, "1")


def test_a_package_that_was_removed_can_be_to_blame():
    assert cause(blame_for(REMOVED, lambda installed: "dep" not in installed)) == ("dep", "1", None)


def test_a_package_that_was_added_can_be_innocent():
    assert blame_for(ADDED, lambda installed: installed["widget"] == "2").package == "widget"


def test_a_later_backport_is_not_to_blame():
    blame = blame_for(BOTH_UPGRADED, lambda installed: installed["dep"] != "1", days={"1.1": "2024-09-01"})
    assert blame.package_bad == "2"


def test_a_bug_that_takes_both_says_so():
    blame = blame_for(BOTH_UPGRADED, lambda installed: installed["dep"] == installed["widget"] == "2")
    assert (blame.package, blame.needs_subject) == ("dep", True)


def test_no_package_is_named_if_the_subject_and_a_dependency_each_bring_the_bug():
    blame = blame_for(BOTH_UPGRADED, lambda installed: "2" in (installed["dep"], installed["widget"]))
    assert blame.package is None


def test_nothing_is_said_to_be_held_equal_that_was_not():
    forced = {"1": {"dep": "1"}, "2": {"dep": "2"}}
    blame = blame_for(BOTH_UPGRADED, lambda installed: installed["widget"] == "2", forced=forced)
    assert "could not be run with the same dep" in blame.detail
    assert "With the same dependencies" not in blame.detail


@pytest.mark.parametrize(
    ("has_bug", "package"),
    [
        (lambda installed: installed["python"] == "3.12", "Python"),
        (lambda installed: installed["widget"] == "2", "widget"),
    ],
)
def test_across_a_change_of_python_both_releases_are_run_on_one(has_bug, package):
    runner = Scripted({"1": {}, "2": {}}, has_bug)
    old = entry("1", "G", python="3.9", auto_python=True).but()
    new = entry("2", "G", python="3.12", auto_python=True).but()
    good, bad = runner.run_or_raise([CellTask(old, 1), CellTask(new, 1)])
    assert claims(record("..", cells=(good, bad))).introduced_in is None
    assert find_blame(runner, good, bad).package == package
