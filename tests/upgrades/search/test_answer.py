import pytest

from harness.base.model.upgrade import COMMAND, Upgrade
from harness.upgrades.search.answer import with_same_packages
from harness.upgrades.search.results import Failure, SuiteResult
from harness.upgrades.search.runs import Runs

SAME = "a.txt and b.txt have the same packages"
PASSES = SuiteResult(passed=frozenset({"test_f", COMMAND}), has_runner=True)
FAILS = SuiteResult(failed={COMMAND: Failure(error="status 1")}, has_runner=True)
ALL_SKIPPED = SuiteResult(passed=frozenset({COMMAND}), skipped=frozenset({"test_f"}), has_runner=True)


def answer_for(result, good="a.txt"):
    runs = Runs(suite=None, good_wheels={}, usual_runs=3, good=result, bad=result)
    return with_same_packages(Upgrade(good=good, bad="b.txt"), runs)


@pytest.mark.parametrize(
    ("result", "nothing_broke", "reason"),
    [
        (PASSES, True, f"the command passes, and {SAME}"),
        (FAILS, False, f"the command fails, but {SAME}"),
        (ALL_SKIPPED, False, f"the command exits with status 0 but no test passes, and {SAME}"),
    ],
    ids=["a test passes", "the command fails", "every test is skipped"],
)
def test_with_the_same_packages_the_answer_says_how_the_command_ended(result, nothing_broke, reason):
    upgrade = answer_for(result)
    assert upgrade.nothing_broke is nothing_broke
    assert upgrade.stopped == reason


def test_with_the_same_packages_as_at_head_the_commit_before_is_suggested():
    assert answer_for(FAILS, good="uv.lock at HEAD").stopped.endswith("add --good HEAD~1")
