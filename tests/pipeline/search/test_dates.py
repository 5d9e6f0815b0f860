from dataclasses import replace

import pytest
from support.made_up import entry
from support.scripted import Scripted

from harness.base.errors import InputError
from harness.pipeline.search.dates import days_between, search_between_dates

CELL = entry(1, "B").but()
JANUARY_TO_MARCH = days_between("2024-01-02", "2024-03-31")


class ByDate(Scripted):
    """widget 1 requires dep, whose release 2 came out on 2024-02-01."""

    def __init__(self, has_bug):
        super().__init__({"1": {"dep": "1"}}, has_bug)
        self.days_run = set()

    def lock(self, cell):
        newest = "2" if cell.as_of >= "2024-02-01" else "1"
        return super().lock(replace(cell, held=cell.held or {"dep": newest}))

    def run_or_raise(self, tasks):
        self.days_run.update(task.cell.as_of for task in tasks)
        return super().run_or_raise(tasks)


def test_days_go_from_the_good_one_to_the_bad_one():
    assert days_between("2024-03-01", "2024-02-28") == ["2024-03-01", "2024-02-29", "2024-02-28"]


@pytest.mark.parametrize("bad", ["yesterday", "2024-01-01", "1999-12-31", "2999-01-01"])
def test_a_day_that_cannot_be_searched_is_refused(bad):
    with pytest.raises(InputError, match="--dates takes"):
        days_between("2024-01-01", bad)


def test_the_day_and_the_dependency_are_named():
    blame = search_between_dates(ByDate(lambda installed: installed["dep"] == "2"), CELL, JANUARY_TO_MARCH)
    assert (blame.good, blame.bad, blame.package, blame.package_bad) == ("2024-01-31", "2024-02-01", "dep", "2")


def test_only_the_ends_and_the_two_days_that_are_named_are_run():
    runner = ByDate(lambda installed: installed["dep"] == "2")
    search_between_dates(runner, CELL, JANUARY_TO_MARCH)
    assert runner.days_run == {"2024-01-02", "2024-01-31", "2024-02-01", "2024-03-31"}


@pytest.mark.parametrize(("has_bug", "advice"), [(False, "Give the bad day second"), (True, "try an earlier day")])
def test_two_days_with_the_same_verdict_give_advice(has_bug, advice):
    assert advice in search_between_dates(ByDate(lambda installed: has_bug), CELL, JANUARY_TO_MARCH)
