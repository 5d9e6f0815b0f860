from support.made_up import entry, record

from harness.results.pages.grid import label
from harness.results.pages.short_grid import short_grid


def test_equal_neighbours_are_merged_and_gaps_are_counted():
    table, omitted = short_grid(record("GGGBB.BBGG"))
    assert [(row.name, label(row.entries[0])) for row in table.rows] == [
        ("1 to 3", "not-reproduced 0/9"),
        ("4 to 8 (4 of 5)", "reproduced 12/12"),
        ("9 and 10", "not-reproduced 0/6"),
    ]
    assert omitted == 0


def test_of_many_rows_the_ends_of_the_span_and_the_newest_are_kept():
    table, omitted = short_grid(record("G?GB?G?G?"))
    assert [row.name for row in table.rows] == ["3", "4", "5", "6", "9"]
    assert omitted == 4


def test_without_an_affected_release_the_newest_rows_are_kept():
    table, omitted = short_grid(record("G?G?G?G?G"))
    assert [row.name for row in table.rows] == ["3", "4", "5", "6", "7", "8", "9"]
    assert omitted == 2


def test_a_series_without_any_run_is_dropped():
    table, _ = short_grid(record(".", cells=(entry(1, "B"), entry(1, "-", variant="cuda"))))
    assert table.columns == ("cpu",)
