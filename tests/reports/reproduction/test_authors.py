from dataclasses import replace

import pytest
from support.tables import BOOM

from harness.base.model.report import Post
from harness.reports.parsing.report import report_from_text
from harness.reports.parsing.supplied_probe import SuppliedProbe

WITH_CODE = f"# A bug in widget 1.0\n```pycon\n>>> import widget\n>>> widget.f()\n{BOOM}\n```\n"
WITHOUT_CODE = "# A bug in widget 1.0\nIt is odd.\n"
ONLY_DEFINES = "# A bug in widget 1.0\n```python\nimport widget\nclass Mine(widget.Base): pass\n```\n"


def authors(builder):
    return {row.code: row.author for row in builder.table.rows}


def with_comment(text, lead, session, *, by_maintainer=False):
    report = report_from_text("issue", "issue.md", text)
    comment = Post(
        text=f"{lead}\n```pycon\n>>> import widget\n>>> {session}\n```\n", comment=1, by_maintainer=by_maintainer
    )
    return replace(report, posts=(*report.posts, comment))


@pytest.mark.parametrize(
    ("lead", "result", "author"),
    [
        ("A minimal example:", "5", "witness"),
        ("Try this instead:", "5", "helper"),
        ("Try this instead:", BOOM, "witness"),
        ("I looked around:", "KeyError: 'size'", "helper"),
    ],
    ids=["an example", "advice", "advice with the report's error", "another error"],
)
def test_a_comments_code_counts_only_if_it_shows_the_bug(builder_of, lead, result, author):
    report = with_comment(WITH_CODE, lead, f"widget.g()\n{result}")
    builder = builder_of(report, {"widget.f()": BOOM, "widget.g()": result})
    assert authors(builder)["widget.g()"] == author


@pytest.mark.parametrize(
    ("by_maintainer", "result", "author"), [(False, "5", "witness"), (True, "5", "helper"), (True, BOOM, "witness")]
)
def test_the_only_code_counts_unless_it_is_a_maintainers_and_works(builder_of, by_maintainer, result, author):
    report = with_comment(WITHOUT_CODE, "Like so:", "widget.g()", by_maintainer=by_maintainer)
    assert authors(builder_of(report, {"widget.g()": result}))["widget.g()"] == author


def test_a_comment_that_uses_what_the_report_only_defines_counts(builder_of):
    report = with_comment(ONLY_DEFINES, "Like so:", "Mine()")
    assert authors(builder_of(report, {"Mine()": "5"}))["Mine()"] == "witness"


def test_printing_a_version_does_not_count(builder_of):
    builder = builder_of(WITH_CODE.replace("widget.f()", "print(widget.__version__)\n>>> widget.f()"), {})
    assert authors(builder)["print(widget.__version__)"] == "helper"
    assert authors(builder)["widget.f()"] == "reporter"


def test_a_probes_check_of_a_version_does_not_count(builder_of):
    code = "import widget\nseen = widget.__version__\nmajor = seen[0]\nassert major == '2'\nassert widget.f()\n"
    builder = builder_of(WITHOUT_CODE, {}, probe=SuppliedProbe("mine.py", code))
    assert authors(builder)["assert major == '2'"] == "helper"
    assert authors(builder)["assert widget.f()"] == "witness"
