import pytest
from packaging.version import Version

from harness.base.model.release import Release
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import report_from_text
from harness.reports.parsing.report_digest import summarise_report

REPORT = "It fails on widget 1.1.\n```pycon\n>>> widget.f()\n5\n```\nIt should be `4`.\n"


def summary(text, address="issue.md", **subject):
    return summarise_report(parse(report_from_text("issue", address, text)), **subject)


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("It fails", "Sadly, it fails", []),
        ("widget.f()", "widget.g()", ["code"]),
        ("\n5\n", "\n6\n", ["results"]),
        ("`4`", "`3`", ["results"]),
    ],
)
def test_only_an_edit_of_code_or_results_changes_a_digest(old, new, changed):
    before = summary(REPORT)
    after = summary(REPORT.replace(old, new))
    assert [field for field in ("code", "results") if getattr(before, field) != getattr(after, field)] == changed


def test_prose_counts_in_a_file_without_code():
    assert summary("It is slow.").results != summary("It is wrong.").results


def test_a_report_from_stdin_has_no_origin():
    assert summary(REPORT, address="-").origin == ""


def test_the_release_that_the_report_names_is_where_the_bug_was_last_seen():
    releases = {Version(version): Release(version=version, files=()) for version in ("1.0", "1.1", "1.2")}
    assert summary(REPORT, subject="widget", releases=releases).last_seen == "1.1"
