import pytest
from support.lab import BAD, GOOD

from harness.base.errors import InputError
from harness.pipeline.cell_selection import CellSelector, select_cell
from harness.pipeline.session import Session
from harness.recipes import load_recipe


@pytest.fixture
def two_series(double):
    """Only the second series, with dep 2.0, reproduces."""
    double.releases({"1.0": GOOD})
    double.index.publish("dep", "1.0", GOOD)
    double.index.publish("dep", "2.0", BAD)
    double.recipe("import dep\ndep.work()\n", matrix={"widget": "1.0", "dep": ["1.0", "2.0"]})
    return double


def select(lab, **selector):
    with Session(lab.options()) as session:
        return select_cell(session, load_recipe("bug"), CellSelector("1.0", **selector)).cell


def test_a_series_that_reproduces_is_preferred(two_series):
    assert select(two_series).versions["dep"] == "1.0"
    two_series.matrix()
    assert select(two_series).versions["dep"] == "2.0"


def test_where_picks_a_series(two_series):
    assert select(two_series, where=["dep=2.0"]).versions["dep"] == "2.0"


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ({"where": ["dep=3.0"]}, "dep is 1.0 or 2.0"),
        ({"where": ["colour=red"]}, "the axes are dep, python"),
        ({"workaround": "cast"}, 'has no workaround "cast"; it has none'),
    ],
)
def test_a_selector_that_names_no_cell_is_told_the_choices(two_series, selector, message):
    with pytest.raises(InputError, match=message):
        select(two_series, **selector)
