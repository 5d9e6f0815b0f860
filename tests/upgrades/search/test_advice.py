import pytest

from harness.base.model.upgrade import Blamed
from harness.upgrades.search.advice import merge_specifiers, release_bounds


@pytest.mark.parametrize(
    ("releases", "upgrade", "hold_back"),
    [
        ({"last_good": "2", "first_bad": "4", "undecided": ("3",)}, None, "<=2"),
        ({"last_good": "3", "first_bad": "2"}, ">=3", None),
        ({"last_good": "1+acme", "first_bad": "2+acme", "fixed_in": "3"}, "==3", "==1+acme"),
        ({}, None, None),
    ],
    ids=["an undecided release", "a downgrade", "a local version", "not searched"],
)
def test_the_bounds_allow_only_releases_on_the_passing_side(releases, upgrade, hold_back):
    bounds = release_bounds(Blamed(package="widget", good="1", bad="4", **releases))
    assert getattr(bounds.upgrade, "specifier", None) == upgrade
    assert getattr(bounds.hold_back, "specifier", None) == hold_back


@pytest.mark.parametrize(
    ("specifiers", "merged"),
    [
        (["<3", ">=1,<2"], ">=1,<2"),
        ([">=1.9", ">=1.10"], ">=1.10"),
        (["<=2", "<2"], "<2"),
        (["<3", "==2"], "==2"),
        (["<2", "==2"], "<2,==2"),
        (["!=2", "!=2"], "!=2"),
    ],
)
def test_only_redundant_specifiers_are_dropped(specifiers, merged):
    assert merge_specifiers(specifiers) == merged
