import pytest

from harness.upgrades.search.results import Failure, SuiteResult
from harness.upgrades.search.runs import Runs, StableNames

BOOM = Failure(error="ValueError: boom")


def test_cases_whose_parameters_differ_between_the_sides_count_as_one_test():
    good = SuiteResult(passed=frozenset({"f[a-1.0]", "f[b-1.0]", "f[c-1.0]", "f[plain]"}))
    bad = SuiteResult(passed=frozenset({"f[c-2.0]", "f[plain]"}), failed={"f[a-2.0]": BOOM, "f[b-2.0]": BOOM})
    names = StableNames.between(good, bad)
    assert names.apply(good).passed == {"f[...]", "f[plain]"}
    assert names.apply(bad).passed == {"f[plain]"}
    assert names.apply(bad).failed == {"f[...]": Failure(error=BOOM.error, cases=2)}


def test_a_test_whose_file_could_not_be_loaded_has_that_files_failure():
    result = SuiteResult(failed={"tests/test_a.py": BOOM}, durations={"tests/test_b.py::test_g": 1})
    assert result.failure("tests/test_a.py::test_f") == BOOM
    assert result.failure("tests/test_ab.py::test_f") is None


@pytest.mark.parametrize(("flaky_tests", "runs"), [(0, 3), (1, 4), (5, 5), (300, 8)])
def test_more_flaky_tests_call_for_more_confirming_runs(flaky_tests, runs):
    flaky = {f"test_{number}" for number in range(flaky_tests)}
    assert Runs(suite=None, good_wheels={}, usual_runs=3, flaky=flaky).confirming_runs == runs
