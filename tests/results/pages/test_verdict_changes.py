import pytest
from support.made_up import entry, record

from harness.results.pages.verdict_changes import describe_verdict_changes


def changes(before, after):
    return describe_verdict_changes(record(after), {cell.key: cell for cell in record(before).cells})


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        ("B", "BG", "widget 2: not reproduced in 3 runs; 1 has the bug. Fixed in 2."),
        ("G", "GB", "widget 2: reproduced in 3 of 3 runs; 1 is clean. Introduced in 2."),
        ("BG", "BGB", "widget 3: reproduced in 3 of 3 runs; 2 is clean. The bug is back."),
        ("B", "BF", "widget 2: reproduced in 1 of 3 runs; 1 is reproduced."),
        ("B", "G", "widget 1, Python 3.12: now not reproduced in 3 runs; it was reproduced."),
    ],
)
def test_a_changed_verdict_is_reported(before, after, line):
    assert changes(before, after) == [line]


def test_too_few_clean_runs_after_a_flaky_release_are_not_called_a_fix():
    assert changes("F", "FG") == ["widget 2: not reproduced in 3 runs; 1 has the bug."]


@pytest.mark.parametrize(("before", "after"), [("B", "BB"), ("BG", "BG"), ("B", "B-"), ("", "BG")])
def test_the_same_verdict_an_untestable_release_and_a_first_run_are_not_reported(before, after):
    assert changes(before, after) == []


def test_the_series_is_named_if_there_are_several():
    old_cells = (entry(1, "B"), entry(1, "G", launcher="torchrun:2"))
    made = record("..", cells=(*old_cells, entry(2, "G")))
    (line,) = describe_verdict_changes(made, {cell.key: cell for cell in old_cells})
    assert line.startswith("[plain python] widget 2: not reproduced")
