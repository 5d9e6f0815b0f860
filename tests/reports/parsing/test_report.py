from types import SimpleNamespace

import pytest

from harness import InputError
from harness.reports.parsing.report import MARKER, is_script, read_report, report_from_issue, report_from_text
from harness.sources.github import Comment, Issue

ISSUE = Issue(number=7, title="It fails", body="Steps")
COMMENTS = [
    Comment(id=1, body="Me too", author_association="MEMBER"),
    Comment(id=2, body=f"{MARKER}\nFixed in 1.1."),
    Comment(id=3, body="A smaller script"),
]


def github(comment=0):
    return SimpleNamespace(page="https://github.com/acme/widget", name="acme/widget", comment=comment)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("bug.py", "print(1)", True),
        ("bug.txt", "print(1)", True),
        ("bug.py", "print(1 2)", True),
        ("bug.md", "print(1)", False),
        ("bug.txt", "It does not work", False),
        ("bug.py", ">>> print(1)\n1", False),
    ],
)
def test_a_script_is_told_from_a_report_by_its_name_and_content(name, content, expected, tmp_path):
    (tmp_path / name).write_text(content)
    assert is_script(str(tmp_path / name)) is expected


def test_a_copied_thread_is_split_into_a_title_and_posts():
    report = report_from_text("issue", "issue.md", "# It fails\nSteps\nada commented on May 3\nMe too")
    assert report.title == "It fails"
    assert [(post.comment, post.text.strip()) for post in report.posts] == [(None, "Steps"), (1, "Me too")]


def test_the_harnesss_own_comment_is_not_part_of_the_report():
    report = report_from_issue(github(), ISSUE, COMMENTS)
    assert [post.comment for post in report.posts] == [None, 1, 3]
    assert report.was_answered


def test_a_member_of_the_project_counts_as_a_maintainer():
    assert [post.by_maintainer for post in report_from_issue(github(), ISSUE, COMMENTS).posts] == [False, True, False]


def test_a_link_to_a_comment_gives_that_comment_and_the_issue():
    report = report_from_issue(github(comment=3), ISSUE, COMMENTS)
    assert [post.text for post in report.posts] == ["A smaller script", "Steps"]
    assert report.address == "https://github.com/acme/widget/issues/7#issuecomment-3"


def test_a_link_to_a_comment_that_does_not_exist_is_refused():
    with pytest.raises(InputError, match="has no comment 9"):
        report_from_issue(github(comment=9), ISSUE, COMMENTS)


def test_a_file_is_named_after_its_stem(tmp_path):
    (tmp_path / "crash.md").write_text("It fails.")
    assert read_report(str(tmp_path / "crash.md"), sources=None).name == "crash"


def test_a_report_of_more_than_a_mebibyte_is_refused():
    with pytest.raises(InputError, match="at most 1 MiB"):
        report_from_issue(github(), Issue(title="Long", body="x" * ((1 << 20) + 1)), [])
