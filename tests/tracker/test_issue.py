"""What an error while answering an issue makes of its row."""

import pytest

from harness.base.errors import InputError, MachineError, NoSuchPackage, Stopped
from harness.base.model.state import State
from harness.base.model.tracker import Basis, IssueAnswer
from harness.pipeline.session import Session
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.report import report_from_text
from harness.tracker import issue


@pytest.mark.parametrize(
    ("error", "state", "text"),
    [
        (Declined("it has no code"), State.DECLINED, "This report cannot be run: it has no code."),
        (InputError("it is too long"), State.DECLINED, "it is too long"),
        (NoSuchPackage("no such package"), State.TROUBLE, "no such package"),
        (MachineError("the disk is full"), State.TROUBLE, "the disk is full"),
        (Stopped("interrupted"), State.TROUBLE, "Its budget of 60 s ran out. Run the command again to continue."),
        (KeyError(1), State.TROUBLE, "The harness failed on it: KeyError: 1. --debug shows the traceback."),
    ],
)
def test_only_a_fault_of_the_issue_itself_declines_it(desk, monkeypatch, error, state, text):
    def fail(*arguments):
        raise error

    monkeypatch.setattr(issue, "answer_report", fail)
    report = report_from_text("widget_1", "issue.md", "An idea.")
    blank = IssueAnswer(number=1, title="", state=State.TROUBLE)
    with Session(desk.options()) as session:
        row = issue.answer_issue(session, report, Flags(budget=60), blank, Basis())
    assert (row.state, row.said) == (state, text)
    assert row.basis.is_cut_short is (state is State.TROUBLE)
