import pytest

from harness.reports.parsing.interpret import unframed_interpretations
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import report_from_text

FIRST = "```python\nimport widget\nsize = widget.old()\n```\n"


@pytest.mark.parametrize(
    ("second", "kept"),
    [
        ("size = 3\nwidget.f(size)", ["import widget", "size = 3", "widget.f(size)"]),
        ("widget.f(size)", ["import widget", "size = widget.old()", "widget.f(size)"]),
    ],
)
def test_a_block_that_stands_alone_is_tried_without_the_earlier_ones(second, kept):
    interpretation = unframed_interpretations(
        parse(report_from_text("issue", "issue.md", f"{FIRST}\n```python\n{second}\n```\n"))
    )[0]
    places = interpretation.within_block(interpretation.needed_for(len(interpretation.steps) - 1))
    assert [interpretation.steps[place].code for place in places] == kept
