import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.pipeline.search.bracket import Mark
from harness.pipeline.search.causes import smallest_cause


def search(moved, causes, width):
    tried = set()

    def marks_of(sets):
        tried.update(map(frozenset, sets))
        return [Mark.BAD if any(cause <= set(names) for cause in causes) else Mark.GOOD for names in sets]

    return set(smallest_cause(moved, marks_of, width)), len(tried)


@pytest.mark.parametrize("width", [1, 8])
@pytest.mark.parametrize("size", [81, 200])
def test_one_cause_takes_at_most_twelve_mixes(size, width):
    moved = [f"p{number}" for number in range(size)]
    for name in moved:
        found, mixes = search(moved, [{name}], width)
        assert found == {name}
        assert mixes <= 12


@given(st.lists(st.sets(st.sampled_from("abcdefghij"), min_size=1, max_size=4), min_size=1), st.integers(1, 2))
def test_what_is_found_breaks_it_and_nothing_less_does(causes, width):
    found, _ = search(list("abcdefghij"), causes, width)
    assert found in causes
    assert not any(cause < found for cause in causes)
