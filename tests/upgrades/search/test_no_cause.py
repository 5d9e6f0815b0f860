import pytest

from harness.base.model.upgrade import COMMAND
from harness.upgrades.search.no_cause import notes_on_the_good_side, why_no_baseline, why_not_clean
from harness.upgrades.search.results import Failure, SuiteResult
from harness.upgrades.search.runs import Runs

COMMAND_FAILS = {COMMAND: Failure(error="coverage is too low")}


def result(passed=("f",), failed=None, status=0):
    return SuiteResult(
        passed=frozenset(passed), failed=failed or {}, status=status, has_runner=True, durations={"f": 1}
    )


def runs_of(good, bad):
    return Runs(suite=None, good_wheels={}, usual_runs=3, good=good, bad=bad)


@pytest.mark.parametrize(
    ("good", "reason"),
    [
        (result(["f", COMMAND]), "only the bad side fails the command, and no cause could be confirmed"),
        (
            result(failed=COMMAND_FAILS, status=1),
            "the command ends with status 1 on the good side, and with 2 on the bad one",
        ),
        (
            result(failed=COMMAND_FAILS, status=2),
            "the command fails on both sides, and not in a test: coverage is too low",
        ),
    ],
    ids=["only on the bad side", "with another status", "on both sides"],
)
def test_a_command_that_fails_outside_its_tests_leaves_doubt(good, reason):
    assert why_not_clean(runs_of(good, result(failed=COMMAND_FAILS, status=2))) == reason


def test_the_hint_is_the_one_that_helps_the_most_tests():
    no_git = Failure(error="no git", missing="add --system git")
    good = result([], {"a": Failure(error="No module named 'yaml'"), "b": no_git, "c": no_git})
    assert why_no_baseline(runs_of(good, good)) == "no test passes on the good side: add --system git"


def test_tests_that_already_fail_on_the_good_side_are_noted():
    good = result(failed={"g": Failure(error="no git", missing="add --system git")})
    assert notes_on_the_good_side(runs_of(good, result(["f", "g"]))) == [
        "Some tests already fail on the good side: add --system git.",
        "The good side fails 1 test that the bad side passes, such as g.",
    ]
