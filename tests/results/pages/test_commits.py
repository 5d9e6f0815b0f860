import pytest
from support.made_up import entry, record

from harness.base.model.commits import Commit, CommitSearch
from harness.results.pages.answer import build_answer
from harness.results.pages.commits import commit_links, describe_search

COMMIT = Commit(hash="a" * 40, title="Speed up", date="2024-01-02T03:04:05Z", link="https://example.test/c/a")
NAME = 'aaaaaaaaaaaa "Speed up" (2024-01-02)'


def search(**fields):
    return CommitSearch(turn="introduced", series=entry(1, "B").but(), old="1", new="2", recipe_part="", **fields)


def test_a_found_commit_is_named_with_its_requirements_and_its_link_last():
    found = search(commit=COMMIT, changed={"dep": ("1", "2"), "six": ("1", None)})
    assert describe_search(found) == f"{NAME}, which also requires dep 2 and no six https://example.test/c/a"


@pytest.mark.parametrize(
    ("hindrance", "reason"),
    [
        ("no-tag", "the repository has no tag for DETAIL; give bisect two commits with --good and --bad"),
        ("ends-disagree", "built from source, DETAIL"),
        ("other-branch", f"{NAME} already gives the same verdict as 2, and does not descend from 1"),
        ("too-rare", "the bug is too rare for clean runs to rule it out"),
    ],
)
def test_a_search_without_a_result_says_why(hindrance, reason):
    failed = search(hindrance=hindrance, detail="DETAIL", suspects=(COMMIT,))
    assert describe_search(failed) == f"no commit is named: {reason}"


def test_commits_without_an_answer_leave_a_range():
    hidden = search(hindrance="hidden", detail="no build", suspects=(COMMIT, COMMIT), suspect_count=5)
    assert describe_search(hidden) == f"one of 5 commits, from {NAME} to {NAME}, of which some give no answer: no build"


@pytest.mark.parametrize(
    ("commit", "headline"),
    [(COMMIT, "Introduced by aaaaaaaaaaaa."), (None, "The search could not narrow it down to one commit.")],
)
def test_without_releases_the_search_is_the_headline(commit, headline):
    result = build_answer(record("", commits=(search(commit=commit),)))
    assert result.headline == headline
    assert [label for label, _ in result.facts] == ["Began in"]


def test_only_a_web_url_becomes_a_link():
    unsafe = Commit(hash="b" * 40, title="", date="", link="javascript:alert(1)")
    made = record("", commits=(search(commit=COMMIT), search(commit=unsafe), search()))
    assert commit_links(made) == {"https://example.test/c/a"}
