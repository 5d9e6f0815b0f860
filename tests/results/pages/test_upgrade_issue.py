from dataclasses import replace

import pytest

from harness.base.model.upgrade import Blamed
from harness.results.pages.upgrade_issue import issue_with_a_script, issue_without_a_script

WIDGET = Blamed(package="widget", good="1", bad="4", last_good="2", first_bad="3")


def test_each_output_is_shown_under_its_release():
    text = issue_with_a_script(WIDGET, "f()", old="", new="KeyError", python="3.12")
    assert "With widget 2:\n\n```text\n(no output, and no error)\n```" in text
    assert "With widget 3:\n\n```text\nKeyError\n```" in text


@pytest.mark.parametrize(
    ("changes", "later"),
    [
        ({}, ""),
        ({"newest_bad": "6"}, " They still fail with 6."),
        ({"fixed_in": "5"}, " They pass with 5."),
        ({"fixed_in": "5", "broken_again_in": "6"}, " They pass with 5, and fail again from 6."),
    ],
)
def test_later_releases_are_mentioned_if_they_were_run(changes, later):
    text = issue_without_a_script(replace(WIDGET, **changes), "KeyError", frames=[], python="3.12")
    assert f"Our tests pass with widget 2, and fail with 3.{later} With 3, the error is:" in text
