import pytest
from support.made_up import entry, record

from harness.base.model.record import Outcome
from harness.results.pages.workarounds import describe_unsuccessful, working_names


def attempt(effect, version=2, **fields):
    return entry(version, "G", workaround="cast", effect=effect, **fields)


def record_of(*cells):
    return record("..", cells=cells)


@pytest.mark.parametrize(
    ("attempts", "names"),
    [
        ([attempt("works")], ["cast"]),
        ([attempt("works", stale=True)], []),
        ([attempt("no-effect", version=2), attempt("works", version=1)], []),
        ([attempt("works"), attempt("no-effect", launcher="torchrun:2")], ["cast (in some series)"]),
    ],
)
def test_a_workaround_works_only_where_its_newest_current_attempt_does(attempts, names):
    assert working_names(record_of(*attempts), with_candidates=False) == names


def test_a_candidate_is_not_offered_as_a_workaround():
    made = record_of(entry(2, "G", candidate="fix.patch", effect="works"))
    assert working_names(made, with_candidates=False) == []
    assert working_names(made, with_candidates=True) == ["fix.patch"]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (attempt("no-effect"), "has no effect"),
        (attempt("changes-failure"), "changes the failure"),
        (attempt("inconclusive"), "is inconclusive"),
        (attempt("inconclusive", reason="import", detail="no numpy"), "is inconclusive (no numpy)"),
        (attempt("inconclusive", predates_bug=True), "does not show the bug, but is older than it"),
        (
            attempt("inconclusive", outcome=Outcome(kind="value", text="7")),
            "prints `7`; if that is right, add it to the recipe as `instead_of`",
        ),
        (
            attempt("inconclusive", outcome=Outcome(kind="unchecked", text="")),
            "is clean, but the probe does not check the whole report",
        ),
    ],
)
def test_an_attempt_that_does_not_count_says_why(cell, text):
    assert describe_unsuccessful(record_of(cell)) == [f"cast {text}"]
