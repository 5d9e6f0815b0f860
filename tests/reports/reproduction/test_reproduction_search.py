from dataclasses import replace
from datetime import UTC, datetime

import pytest
from support.tables import BOOM

from harness.reports.parsing.report import report_from_text
from harness.reports.parsing.script import read_script
from harness.reports.reproduction.reproduction_search import ReproductionSearch

RAISES = f"# A bug in widget 1.0\n```pycon\n>>> import widget\n>>> widget.f()\n{BOOM}\n```\n"


@pytest.fixture
def search(context_of, scripted_runner):
    """Return a function that gives the description of the attempt that was chosen, and of all that were made."""

    def run(report, outcomes, **flags):
        context = context_of(report, **flags)
        search = ReproductionSearch(context, scripted_runner(outcomes))
        chosen = search.find_start(context.interpretations)
        (description,) = [description for description, builder in search.attempts.items() if builder is chosen]
        return description, list(search.attempts)

    return run


def test_nothing_else_is_tried_if_the_reporters_release_shows_the_error(search):
    assert search(RAISES, {"widget.f()": BOOM}) == ("widget 1.0", ["widget 1.0"])


def test_neighbours_come_before_other_settings_and_the_oldest_python(search):
    assert search(RAISES + "On Python 3.9.", {"widget.f()": "5"}) == (
        "widget 1.0",
        [
            "widget 1.0",
            "widget 1.1",
            "widget 0.9",
            "widget 1.0 with Python 3.9",
            "widget 1.0 with the dependencies as of latest",
            "widget 1.0 with Python 3.8",
        ],
    )


def test_the_search_stops_at_the_first_release_that_shows_the_error(search):
    outcomes = {"widget.f()": {"1.0": "5", "1.1": BOOM, "0.9": BOOM}}
    assert search(RAISES, outcomes) == ("widget 1.1", ["widget 1.0", "widget 1.1"])


def test_the_dependencies_at_the_date_of_the_report_are_tried(search):
    report = replace(report_from_text("issue", "issue.md", RAISES), day=datetime(2024, 3, 1, tzinfo=UTC))
    outcomes = {"widget.f()": lambda program: BOOM if program.settings.as_of else "5"}
    assert search(report, outcomes)[0] == "widget 1.0 with the dependencies as of 2024-03-01"


def test_the_users_python_is_never_replaced(search):
    _, attempts = search(RAISES + "On Python 3.9.", {"widget.f()": "5"}, python=["3.11"])
    assert [attempt for attempt in attempts if "Python" in attempt] == []


def test_a_release_that_is_too_old_for_a_script_is_not_its_start(search, tmp_path):
    code = "import widget\nwidget.f(size=1)\n"
    (tmp_path / "bug.py").write_text(code)
    script = read_script(tmp_path / "bug.py")
    outcomes = {code: {"1.1": "TypeError: unexpected keyword argument", "1.0": BOOM}}
    assert search(script.report, outcomes, script=script, packages=["widget"])[0] == "widget 1.0"


def test_without_a_version_the_start_is_the_newest_release_that_does_something_else(search):
    text = "# It is odd\n```python\nimport widget\nwidget.f()\n```\n"
    outcomes = {"widget.f()": {"0.9": "4", "1.0": "5", "1.1": "6", "1.2": "6"}}
    assert search(text, outcomes, packages=["widget"])[0] == "widget 1.0"
