from packaging.version import Version
from support.tables import BOOM
from support.tables import did as outcome

from harness.reports.parsing.output_matcher import OutputMatch
from harness.reports.reproduction.conclusion import Reason
from harness.reports.reproduction.explain import REASON_TEXTS, explanation
from harness.reports.reproduction.table import Column, Result, Row, Table

START = Version("1.0")


def lines_about(table):
    """Without the first line, which names the start, and the last, which names the rule."""
    return [line.strip() for line in explanation("widget", table, Reason.ALL_FIXED)][1:-1]


def test_every_reason_has_its_text():
    assert set(REASON_TEXTS) == set(Reason)


def test_revisions_are_sorted_and_neighbours_that_do_the_same_share_a_line():
    failing = Column(1, {0: Result(outcome(BOOM), OutputMatch(is_failure=True))})
    columns = {
        "0123456789abcdef": Column(1, {0: Result(outcome("6"), is_expected=True)}),
        Version("1.10"): Column(1),
        Version("1.2"): Column(0),
        Version("1.1"): failing,
        START: failing,
    }
    assert lines_about(Table(rows=(Row("f()", expected="6"),), start=START, columns=columns)) == [
        "f()",
        "expected: 6",
        f"on 1.0, 1.1: {BOOM}  (as pasted)",
        "on 1.2: cannot be installed",
        "on 1.10: not reached, or differs from run to run",
        "on commit 0123456789: 6  (as expected)",
    ]


def test_statements_without_output_are_only_counted():
    column = Column(1, {0: Result(outcome("")), 1: Result(outcome("None"))})
    table = Table(rows=(Row("import widget"), Row("f()")), start=START, columns={START: column})
    assert lines_about(table) == ["Not listed: 2 other statements."]


def test_what_keeps_a_change_from_being_a_fix_is_listed():
    table = Table(rows=(), start=START, errors_not_shown=(BOOM,), last_seen=Version("1.1"))
    assert lines_about(table) == [
        f"Pasted, and shown by no run: {BOOM}",
        "The newest release on which the thread saw the bug: 1.1.",
    ]
