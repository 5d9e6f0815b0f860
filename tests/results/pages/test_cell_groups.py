import pytest
from support.made_up import entry, record

from harness.results.pages.cell_groups import CellGroupNames, describe_versions, describe_versions_briefly

PLAIN = entry(1, "B")
ONE_RANK = entry(1, "B", launcher="torchrun:1")
TWO_RANKS = entry(1, "B", launcher="torchrun:2")
TWO_GPUS = entry(1, "B", launcher="torchrun:2", variant="cuda")


def test_a_range_never_includes_a_release_that_is_not_meant():
    assert describe_versions(record("......"), ["1", "2", "3", "5", "6"]) == "1 to 3, 5 and 6"


def test_a_brief_range_of_clean_releases_does_not_reach_across_an_affected_one():
    made = record("G.G.G.G.G.G.BG.G.G.G.G.G")
    clean = [cell.version for cell in made.cells if cell.verdict == "not-reproduced"]
    assert describe_versions_briefly(made, clean) == "1 to 11 (6 of them) and 14 to 24 (6 of them)"


def test_many_scattered_releases_are_only_counted():
    assert describe_versions_briefly(record("GB" * 12), map(str, range(1, 24, 2))) == "12 releases between 1 and 23"


@pytest.mark.parametrize(
    ("chosen", "name"),
    [
        ([PLAIN, ONE_RANK, TWO_RANKS, TWO_GPUS], ""),
        ([ONE_RANK, TWO_RANKS, TWO_GPUS], "torchrun"),
        ([TWO_RANKS, TWO_GPUS], "torchrun:2"),
        ([ONE_RANK, TWO_GPUS], "torchrun:1 and [torchrun:2, cuda]"),
        ([PLAIN], "plain python"),
    ],
)
def test_series_are_named_by_a_trait_only_if_no_other_series_has_it(chosen, name):
    names = CellGroupNames(record(".", cells=(PLAIN, ONE_RANK, TWO_RANKS, TWO_GPUS)))
    assert names.name_series([cell.series for cell in chosen]) == name
