import pytest

from harness.inside.plain_text import contains, uncoloured


def test_colours_links_and_resets_are_removed():
    assert uncoloured("\x1b[1;31ma\x1b(B\x1b]8;;http://a.invalid\x1b\\b\x1b]0;title\x07c") == "abc"


@pytest.mark.parametrize(
    ("text", "needle", "expected"),
    [
        ("bad\u00a0value\r\nhere", "bad value here", True),
        ("\x1b[31mbad\x1b[0m value", "bad value", True),
        ("rank 10", "rank 1", True),
        ("rank 10", "rank 1\n", False),
        ("rank 1.", "rank 1\n", True),
        ("crank 1", " rank 1", False),
        ("a x b", "a . b", False),
        ("anything", " ", False),
    ],
)
def test_white_space_matches_any_other_and_marks_a_word_boundary_at_the_ends(text, needle, expected):
    assert contains(text, needle) is expected
