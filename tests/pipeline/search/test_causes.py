import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.pipeline.search.bracket import Mark
from harness.pipeline.search.causes import smallest_cause


def search(upgraded, causes, width):
    """Return the packages that the search names, and how many different sets it tried."""
    tried = set()

    def mark(names):
        tried.add(frozenset(names))
        if any(cause.issubset(names) for cause in causes):
            return Mark.BAD
        return Mark.GOOD

    def marks_of(package_sets):
        return [mark(names) for names in package_sets]

    return set(smallest_cause(upgraded, marks_of, width)), len(tried)


@pytest.mark.parametrize("width", [1, 8])
@pytest.mark.parametrize("size", [81, 200])
def test_one_cause_takes_at_most_twelve_tries(size, width):
    upgraded = [f"p{number}" for number in range(size)]
    for name in upgraded:
        found, sets_tried = search(upgraded, [{name}], width)
        assert found == {name}
        assert sets_tried <= 12


@given(st.lists(st.sets(st.sampled_from("abcdefghij"), min_size=1, max_size=4), min_size=1), st.integers(1, 2))
def test_what_is_found_breaks_it_and_nothing_less_does(causes, width):
    found, _ = search(list("abcdefghij"), causes, width)
    assert found in causes
    assert not any(cause < found for cause in causes)
