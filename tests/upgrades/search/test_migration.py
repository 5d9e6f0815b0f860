import pytest

from harness.upgrades.search.migration import deprecation_warning, failing_project_line, frames_within
from harness.upgrades.search.results import Failure

LIBRARY = "/usr/local/lib/python3.12/site-packages/widget/core.py"
TRACEBACK = f"""Traceback (most recent call last):
  File "/work/test_app.py", line 1, in test_f
  File "/work/app.py", line 2, in start
  File "{LIBRARY}", line 9, in call
"""
GONE = Failure(error="AttributeError: 'App' object has no attribute 'warm_up'", traceback=TRACEBACK)


def test_the_projects_innermost_line_is_found():
    files = {"app.py": b"def start():\n    app.warm_up()\n", "test_app.py": b""}
    assert failing_project_line(GONE, files) == ("app.py:2", "app.warm_up()")


def test_only_the_frames_of_the_package_go_into_a_report():
    assert frames_within(GONE, [LIBRARY]) == ["widget/core.py:9 in call"]


@pytest.mark.parametrize(
    ("place", "text", "is_chosen"),
    [
        ("app.py:2", "this is deprecated", True),
        ("other.py:7", "'warm_up' will be removed in 3", True),
        ("other.py:7", "'cool_down' is deprecated", False),
        ("app.py:2", "the cache is full", False),
    ],
)
def test_a_warning_counts_if_it_announces_this_failure(place, text, is_chosen):
    assert deprecation_warning([(place, text)], "app.py:2", GONE) == (text if is_chosen else None)
