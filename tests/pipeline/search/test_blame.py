import pytest
from support.made_up import entry, record
from support.scripted import Scripted

from harness.judge.claims import claims
from harness.pipeline.search.blame import find_blame
from harness.pipeline.tasks import CellTask

BUMPED = {"1": {"dep": "1", "other": "1"}, "2": {"dep": "2", "other": "2"}}


def blame(own, has_bug, **more):
    runner = Scripted(own, has_bug, **more)
    return find_blame(runner, *runner.run_all([CellTask(entry(version, "G").but(), 1) for version in "12"]))


def accused(found):
    return found.package, found.package_good, found.package_bad


def test_a_dependency_is_told_from_a_bystander():
    assert accused(blame(BUMPED, lambda has: has["other"] == "2")) == ("other", "1", "2")


def test_a_package_that_was_added_can_be_to_blame():
    assert accused(blame({"1": {}, "2": {"dep": "1"}}, lambda has: "dep" in has)) == ("dep", None, "1")


def test_a_package_that_was_removed_can_be_to_blame():
    assert accused(blame({"1": {"dep": "1"}, "2": {}}, lambda has: "dep" not in has)) == ("dep", "1", None)


def test_a_package_that_was_added_can_be_innocent():
    assert blame({"1": {}, "2": {"dep": "1"}}, lambda has: has["widget"] == "2").package == "widget"


def test_a_later_backport_is_not_to_blame():
    assert blame(BUMPED, lambda has: has["dep"] != "1", days={"1.1": "2024-09-01"}).package_bad == "2"


def test_a_bug_that_takes_both_says_so():
    found = blame(BUMPED, lambda has: has["dep"] == has["widget"] == "2")
    assert (found.package, found.needs_subject) == ("dep", True)


def test_nothing_is_said_to_be_held_equal_that_was_not():
    found = blame(BUMPED, lambda has: has["widget"] == "2", forced={"1": {"dep": "1"}, "2": {"dep": "2"}})
    assert "dep could not be held equal" in found.detail
    assert "With those held equal" not in found.detail


@pytest.mark.parametrize(
    ("has_bug", "package"),
    [(lambda has: has["python"] == "3.12", "Python"), (lambda has: has["widget"] == "2", "widget")],
)
def test_across_a_change_of_python_both_releases_are_run_on_one(has_bug, package):
    runner = Scripted({"1": {}, "2": {}}, has_bug)
    cells = [
        entry(version, "G", python=python, auto_python=True).but() for version, python in (("1", "3.9"), ("2", "3.12"))
    ]
    good, bad = runner.run_all([CellTask(cell, 1) for cell in cells])
    assert claims(record("..", cells=(good, bad))).introduced_in is None
    assert find_blame(runner, good, bad).package == package
