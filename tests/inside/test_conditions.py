import pytest

from harness.inside.conditions import capped

UNLIMITED = -1


@pytest.mark.parametrize(
    ("wanted", "hard_limit", "expected"),
    [(10, 20, 10), (10, 5, 5), (10, 0, 0), (10, UNLIMITED, 10), (UNLIMITED, 5, 5), (UNLIMITED, UNLIMITED, UNLIMITED)],
)
def test_a_limit_never_exceeds_the_hard_limit(wanted, hard_limit, expected):
    assert capped(wanted, hard_limit) == expected
