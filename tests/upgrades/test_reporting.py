import pytest

from harness.upgrades.reporting import _error_in

TRACEBACK = 'Traceback (most recent call last):\n  File "bug.py", line 1, in <module>\n    work()\n'


@pytest.mark.parametrize(
    ("stderr", "error"),
    [
        (f"a warning\n{TRACEBACK}ValueError: boom\n", "ValueError: boom"),
        (f"{TRACEBACK}ValueError: first\nsecond\n", "ValueError: first"),
        ("one\ntwo\nlast words\n", "last words"),
    ],
)
def test_a_scripts_error_is_the_first_line_of_its_exception(stderr, error):
    assert _error_in(stderr) == error
