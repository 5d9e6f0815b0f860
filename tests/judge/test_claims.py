import pytest
from support.made_up import entry, record

from harness.judge.claims import claims, findings


def claimed(signs, *more):
    made = record(signs)
    return claims(findings([*made.cells, *more], made.releases))


@pytest.mark.parametrize(
    ("signs", "expected"),
    [
        ("GBBG", ("2", "4")),
        ("G.B.G", (None, None)),
        ("G?B-G", (None, None)),
        ("GBGB", ("2", None)),
        ("GG", (None, None)),
        # Three clean runs say little of a bug that shows once in three.
        ("GFG", (None, None)),
    ],
)
def test_a_boundary_is_claimed_only_between_neighbours(signs, expected):
    assert claimed(signs) == expected


@pytest.mark.parametrize("change", [{"stale": True}, {"workaround": "x"}, {"candidate": "x"}])
def test_only_plain_current_cells_support_a_claim(change):
    assert claimed("GB.", entry(3, "G", **change)) == ("2", None)


def test_every_affected_series_must_agree():
    assert claimed("GBG", entry(2, "G", python="3.11")) == ("2", "3")
    assert claimed("GBG", entry(3, "B", python="3.11")) == (None, None)


def test_a_series_that_the_recipe_does_not_have_erases_no_claim():
    assert claimed("GBG", entry(2, "B", as_of="2024-01-01", planned=False)) == ("2", "3")


def test_a_pre_release_has_no_known_neighbour():
    assert claimed("G.", entry("2rc3", "B")) == (None, None)
