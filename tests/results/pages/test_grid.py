from dataclasses import replace

import pytest
from support.made_up import entry, evidence, record

from harness.base.model.record import Head, Ratio
from harness.base.model.verdict import Verdict
from harness.results.pages.grid import full_grid, label


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (None, "-"),
        (entry(1, "F"), "flaky 1/3"),
        (entry(1, "-", verdict=None), "unfinished"),
        (entry(1, "-", stale=True), "untestable (no-wheel, stale)"),
        (entry(1, "G", ratio=Ratio(median=1, low=1, high=1), evidence=evidence()), "not-reproduced (the baseline)"),
    ],
)
def test_a_label_has_the_verdict_and_what_qualifies_it(cell, text):
    assert label(cell) == text


@pytest.mark.parametrize(
    ("pythons", "titles"), [(("3.9", "3.9"), ["1", "2"]), (("3.9", "3.12"), ["1, Python 3.9", "2, Python 3.12"])]
)
def test_picked_pythons_are_shown_only_if_they_differ(pythons, titles):
    cells = tuple(entry(version, "B", python=python, auto_python=True) for version, python in enumerate(pythons, 1))
    assert [row.title for row in full_grid(record("..", cells=cells)).rows] == titles


def test_the_days_of_a_search_between_dates_are_sorted():
    cells = tuple(entry(1, "B", as_of=day) for day in ("2024-03-01", "latest", "2024-01-01"))
    assert full_grid(record(".", cells=cells)).columns == ("as of latest", "as of 2024-01-01", "as of 2024-03-01")


def test_unreleased_commits_come_after_the_releases():
    cells = (entry(1, "G", candidate="main"),)
    main = Head(commit="a" * 40, verdict=Verdict.NOT_REPRODUCED, title="", date="2025-02-01T00", cells=cells)
    made = record("B", main=main, reported_commit=replace(main, commit="b" * 40))
    titles = [row.title for row in full_grid(made).rows]
    assert titles == ["1", "commit bbbbbbbbbb (2025-02-01)", "main aaaaaaaaaa (2025-02-01)"]
