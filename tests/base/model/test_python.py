import pytest

from harness.base.model.python import release_day, released_pythons, sorted_pythons


def test_versions_are_sorted_by_number_without_auto_and_duplicates():
    assert sorted_pythons(["3.14t", "3.10", "auto", "3.9", "3.14", "3.10"]) == ["3.9", "3.10", "3.14", "3.14t"]


@pytest.mark.parametrize(("python", "day"), [("3.7.17", "2018-06-27"), ("3.13", "2024-10-07"), ("3.14t", "2025-10-07")])
def test_a_release_day_is_that_of_the_minor_version(python, day):
    assert release_day(python).date().isoformat() == day


def test_the_released_versions_start_at_3_7_and_exclude_future_ones():
    assert released_pythons()[:7] == ["3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13"]
    assert "3.90" not in released_pythons()
