import pytest

from harness.judge.message_matching import is_same_message, normalised, stable_part


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("<Row at 0x7f3a>", "<Row at ~>"),
        ("in /home/me/a.py:3, twice", "in ~, twice"),
        ("2024-06-01 12:00:05 took 0.25 s", "~ took ~"),
        ("=====  FAILED =======", "= FAILED ="),
        ("3/4 of 12 rows", "3/4 of 12 rows"),
    ],
)
def test_what_differs_between_machines_is_masked(line, expected):
    assert normalised(line) == expected


def test_the_stable_part_is_the_longest_one_without_a_path():
    assert stable_part("in /tmp/x/a.csv: the header has no names\nsecond line") == "the header has no names"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("cannot parse the header", "could not parse the header", True),
        ("no such row", "no such row in this table; check the spelling of its name", True),
        ("cannot parse the header", "division by zero", False),
        ("object has no attribute 'size'", "object has no attribute 'shape'", False),
    ],
)
def test_messages_are_the_same_if_they_share_their_words_and_quoted_names(old, new, expected):
    assert is_same_message(old, new) is expected
