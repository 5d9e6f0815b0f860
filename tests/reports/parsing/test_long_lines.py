"""Lines of real reports on which a pattern that backtracks would take minutes."""

import time

import pytest

from harness.pipeline.session import Session
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.report import report_from_text
from harness.reports.reproduction.context import open_context

REPORT = (
    "# widget 2.0 stops\n```python\nimport widget\nwidget.total()\n```\n{}\n\n```\nOverflowError: it is full\n```\n"
)


@pytest.mark.parametrize(
    "line",
    ["![the till](data:image/jpeg;base64," + "QUJDRGVm" * 8000 + ")", "Result " + "=" * 60],
    ids=["an embedded image", "a row of equals signs"],
)
def test_a_long_line_neither_stalls_the_reader_nor_hides_the_error(desk, line):
    desk.releases({"2.0": ""})
    with Session(desk.options()) as session:
        began = time.process_time()
        report = report_from_text("issue", "issue.md", REPORT.format(line))
        errors = open_context(report, Flags(), session.releases).matcher.errors
        seconds = time.process_time() - began
    assert errors == ["OverflowError: it is full"]
    assert seconds < 5
