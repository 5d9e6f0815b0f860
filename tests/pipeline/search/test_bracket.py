from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from harness.pipeline.search.bracket import Mark, bracket, next_position, next_release


def search(truth, start):
    """Return the brackets on the older and the newer side, and how many releases were tried."""
    marks = [None] * len(truth)
    marks[start] = Mark.BAD
    for direction in (-1, 1):
        while (position := next_position(marks, start, direction)) is not None:
            assert marks[position] is None
            marks[position] = truth[position]
    return bracket(marks, start, -1), bracket(marks, start, 1), len(marks) - marks.count(None)


@st.composite
def unbroken_ranges(draw, length, noise):
    first, start, last = sorted(draw(st.integers(0, length - 1)) for _ in range(3))
    truth = [Mark.BAD if first <= position <= last else Mark.GOOD for position in range(length)]
    for position in draw(st.sets(st.integers(0, length - 1), max_size=noise)) - {start}:
        truth[position] = draw(st.sampled_from([Mark.UNKNOWN, Mark.ABSENT]))
    return truth, first, start, last


@settings(max_examples=500)
@given(unbroken_ranges(200, 0))
def test_two_hundred_releases_take_at_most_thirty_cells(case):
    truth, first, start, last = case
    low, high, cells = search(truth, start)
    assert (low.bad, high.bad) == (first, last)
    assert (low.exact, high.exact) == (first > 0, last < 199)
    assert cells <= 30


@settings(max_examples=500)
@given(unbroken_ranges(40, 25))
def test_no_wrong_boundary_is_ever_claimed(case):
    truth, first, start, last = case
    low, high, _ = search(truth, start)
    assert first <= low.bad
    assert low.good is None or low.good < first
    assert not low.exact or low.bad == first
    assert high.bad <= last
    assert high.good is None or last < high.good
    assert not high.exact or high.bad == last


def test_it_steps_around_a_release_that_tells_nothing():
    truth = [Mark.GOOD, Mark.UNKNOWN, Mark.BAD, Mark.BAD, Mark.UNKNOWN, Mark.BAD, Mark.GOOD]
    low, high, _ = search(truth, 3)
    assert (low.good, low.bad, low.exact) == (0, 2, False)
    assert (high.bad, high.exact) == (5, True)


def test_a_fix_among_many_patch_releases_is_found_by_halving():
    releases = [*(Version(f"2.2.{patch}") for patch in range(64)), Version("3.0"), Version("3.1")]
    marks = [Mark.BAD, *[None] * 65]
    while (step := next_release(marks, releases, 3)) is not None:
        marks[step] = Mark.BAD if step < 7 else Mark.GOOD
    assert (marks[6], marks[7]) == (Mark.BAD, Mark.GOOD)
    assert len(list(filter(None, marks))) <= 12
