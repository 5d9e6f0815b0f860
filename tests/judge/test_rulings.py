from dataclasses import replace

import pytest
from support.made_up import entry, record

from harness.base.model.record import Head, Outcome, Reported
from harness.base.model.ruling import Ruling
from harness.judge.claims import claims
from harness.judge.rulings import ruling_applies, with_ruling

ISSUE = "https://example.invalid/a/b/issues/1"
ACCEPTED = Ruling(ruling="accepted", issue=ISSUE, release="2", code="code", results="results", probe="probe")
REPORTED = Reported(code="code", results="results")


@pytest.mark.parametrize(
    ("today", "expected"),
    [
        ({}, True),
        ({"issue": ISSUE.upper()}, True),
        ({"issue": None, "reported": None, "probe": None}, True),
        ({"reported": replace(REPORTED, last_seen="1")}, True),
        ({"issue": ISSUE + "0"}, False),
        ({"probe": "edited"}, False),
        ({"reported": replace(REPORTED, code="edited")}, False),
        ({"reported": replace(REPORTED, results="edited")}, False),
        ({"reported": replace(REPORTED, last_seen="2")}, False),
    ],
)
def test_a_ruling_expires_when_what_it_was_made_on_changes(today, expected):
    unchanged = {"issue": ISSUE, "reported": REPORTED, "probe": "probe"}
    assert ruling_applies(ACCEPTED, **unchanged | today) is expected


def test_a_ruling_without_digests_does_not_apply_to_a_report():
    assert not ruling_applies(Ruling(ruling="dismissed"), issue=None, reported=REPORTED, probe=None)


def raising(version, text, **more):
    return entry(version, "?", reason="exception", outcome=Outcome(kind="error", text=text), **more)


def changed_record(*more_cells, **fields):
    """Release 1 has the bug, and release 2 raises another error."""
    return record("B..", cells=(entry(1, "B"), raising(2, "TypeError: bad"), *more_cells), **fields)


def test_accepting_a_change_makes_it_the_fix():
    assert claims(changed_record()).fixed_in is None
    assert with_ruling(changed_record(), ACCEPTED).fixed_in == "2"


@pytest.mark.parametrize(
    ("text", "verdict"), [("TypeError: new", "not-reproduced"), ("KeyError: bad", "other-failure")]
)
def test_a_later_release_is_clean_if_it_raises_the_accepted_class(text, verdict):
    assert with_ruling(changed_record(raising(3, text)), ACCEPTED).cells[-1].verdict == verdict


@pytest.mark.parametrize(("predates_bug", "effect"), [(False, "works"), (True, None)])
def test_a_candidate_with_the_accepted_outcome_works_unless_it_predates_the_bug(predates_bug, effect):
    candidate = raising(1, "TypeError: bad", candidate="fix.patch", predates_bug=predates_bug)
    assert with_ruling(changed_record(candidate), ACCEPTED).cells[-1].effect == effect


def test_the_head_follows_the_ruling():
    cell = raising(3, "TypeError: bad", candidate="commit")
    head = Head(commit="a" * 40, verdict=cell.verdict, title="", date="", cells=(cell,))
    assert with_ruling(changed_record(main=head), ACCEPTED).main.verdict == "not-reproduced"


def test_accepting_a_release_that_shows_no_change_does_nothing():
    assert with_ruling(record("BB"), ACCEPTED).ruling is None


def test_an_expired_ruling_does_nothing():
    assert with_ruling(changed_record(reported=Reported(code="edited")), ACCEPTED).ruling is None


def test_nothing_is_claimed_of_a_dismissed_record():
    dismissed = with_ruling(record("GBG"), Ruling(ruling="dismissed"))
    assert (claims(dismissed).state, dismissed.introduced_in, dismissed.fixed_in) == ("dismissed", None, None)
