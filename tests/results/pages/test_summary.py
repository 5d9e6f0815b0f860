import pytest
from support.made_up import entry, evidence, record

from harness.base.model.record import About, Outcome, Reported
from harness.judge.claims import with_claims
from harness.results.pages.summary import summary


def test_a_change_has_both_outcomes_and_the_command_that_accepts_it():
    cells = (entry(1, "B", seen="printed: 5"), entry(2, "G", outcome=Outcome(kind="value", text="7")))
    result = summary(with_claims(record("..", cells=cells, about=About(probe="bug.py"))))
    assert result.pop("said").startswith("Not known to be fixed")
    assert result == {
        "state": "changed",
        "subject": "widget",
        "introduced_in": None,
        "fixed_in": None,
        "changed_in": "2",
        "first_fix": None,
        "statement": "bug.py",
        "old": {"release": "1", "outcome": "5"},
        "new": {"release": "2", "outcome": "7"},
        "lacks": "a maintainer's ruling",
        "next": "repro accept bug",
    }


def test_an_open_bug_has_only_the_old_side():
    result = summary(record(".", cells=(entry(1, "B", seen="KeyError", evidence=evidence()),)))
    assert (result["state"], result["old"], result["new"]) == ("open", {"release": "1", "outcome": "KeyError"}, None)


@pytest.mark.parametrize(("day", "first_fix"), [(None, "2"), ("2025-01-15", "2"), ("2025-03-15", "4")])
def test_the_first_fix_is_the_first_after_the_report(day, first_fix):
    published = {version: f"2025-0{version}-01" for version in "1234"}
    result = summary(with_claims(record("BGBG", published=published, reported=Reported(code="", day=day))))
    assert (result["first_fix"], result["fixed_in"]) == (first_fix, "4")
