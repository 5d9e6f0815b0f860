import time

import pytest
from support.github import TOKEN
from support.lab import closed_port

from harness.base.errors import InputError, SourceError
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import MARKER, read_report
from harness.sources.clients import Sources
from harness.sources.github import Comment, GitHub


def open_issue_numbers(address):
    return [issue.number for issue in GitHub(Sources(), address).open_issues()]


def test_every_page_is_read_without_pull_requests_and_of_a_moved_repository(github):
    for _ in range(5):
        github.open("text")
    github.issues[3]["pull_request"] = {}
    assert open_issue_numbers(github.address.replace("team", "old")) == [5, 4, 2, 1]


def test_what_has_not_changed_comes_from_the_cache(github):
    for _ in range(3):
        github.open("text")
    assert open_issue_numbers(github.address) == open_issue_numbers(github.address)
    assert [status for _, _, status, _ in github.log] == [200, 200, 304, 304]


@pytest.mark.parametrize(
    ("status", "headers"),
    [(429, {"Retry-After": 0}), (403, {"Retry-After": 0}), (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1})],
)
def test_a_rate_limit_is_waited_for(github, status, headers):
    github.open("text")
    github.interruptions.append((status, {}, headers))
    assert open_issue_numbers(github.address) == [1]


def test_a_wait_of_hours_is_refused(github):
    github.interruptions.append((403, {}, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 9000}))
    with pytest.raises(SourceError, match="limits our requests"):
        open_issue_numbers(github.address)


def test_the_token_goes_only_to_the_server_that_the_user_names(github, monkeypatch):
    open_issue_numbers(github.address)
    monkeypatch.delenv("GH_HOST")
    open_issue_numbers(github.address)
    assert [token for *_, token in github.log] == [f"Bearer {TOKEN}", None]


@pytest.mark.parametrize(
    ("site", "api"),
    [("github.com", "api.github.com"), ("team.ghe.com", "api.team.ghe.com"), ("git.example", "git.example/api/v3")],
)
def test_each_kind_of_server_is_asked_at_its_own_address(site, api):
    assert GitHub(Sources(), f"https://{site}/team/widget").api == f"https://{api}"


def test_a_link_to_another_server_is_not_followed(github):
    github.interruptions.append((200, [], {"Link": f'<http://127.0.0.1:{closed_port()}/more>; rel="next"'}))
    with pytest.raises(SourceError, match="another server"):
        open_issue_numbers(github.address)


@pytest.mark.parametrize(
    ("status", "words"), [(401, "GITHUB_TOKEN"), (403, "not allowed"), (404, "does not exist"), (410, "deleted")]
)
def test_a_refusal_names_its_cause(github, status, words):
    github.interruptions.append((status, {}, {}))
    with pytest.raises(SourceError if status < 404 else InputError, match=words):
        read_report(github.open("text"), Sources())


def test_the_comment_that_an_address_names_comes_first_and_our_own_is_left_out(github):
    address = github.open("the issue")
    for text in ("first", MARKER + " ours", "third"):
        github.add_comment(1, text)
    assert [post.text for post in read_report(address, Sources()).posts] == ["the issue", "first", "third"]
    assert [post.text for post in read_report(address + "#issuecomment-3", Sources()).posts] == ["third", "the issue"]


def test_too_many_comments_are_refused_before_any_is_fetched(github):
    with pytest.raises(InputError, match="500 comments"):
        read_report(github.open("text", comments=501), Sources())
    assert len(github.log) == 1


def test_a_servers_error_is_tried_again(github):
    github.open("text")
    github.interruptions.append((502, {}, {}))
    assert open_issue_numbers(github.address) == [1]


def test_a_page_that_was_full_may_have_gained_a_next_one(github):
    github.per_page = 100
    address = github.open("text")
    for count in (100, 1):
        for _ in range(count):
            github.add_comment(1, "text")
        assert len(read_report(address, Sources()).posts) == 1 + len(github.comments)


def test_the_token_is_kept_after_a_redirect_whatever_netrc_says(github, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login somebody password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    open_issue_numbers(github.address.replace("team", "old"))
    assert [token for *_, token in github.log] == [f"Bearer {TOKEN}"] * 2


def test_an_issue_that_was_moved_is_not_open_here_but_one_of_a_renamed_repository_is(github):
    for repository in ("team/widget", "team/other"):
        github.open("text", repository_url=f"http://{github.host}/api/v3/repos/{repository}")
    renamed = GitHub(Sources(), github.address.replace("team", "old"))
    assert [bool(renamed.issue_if_open(number)) for number in (1, 2)] == [True, False]


def test_a_report_of_too_many_blocks_is_refused(github):
    with pytest.raises(InputError, match="1000 blocks"):
        parse(read_report(github.open("```\nx = 1\n```\n" * 1001), Sources()))


def test_a_new_comment_is_not_sent_again_after_a_server_error(github):
    github.open("text")
    github.interruptions.append((502, {}, {}))
    with pytest.raises(SourceError, match="answered 502"):
        GitHub(Sources(), github.address).write_comment(1, "answer", None)
    assert github.writes == ["POST"]


def test_a_comment_is_edited_in_place(github):
    github.open("text")
    github.add_comment(1, "old answer")
    assert GitHub(Sources(), github.address).write_comment(1, "new answer", 1) == 1
    assert [comment["body"] for comment in github.comments.values()] == ["new answer"]


def test_closed_and_deleted_issues_and_pull_requests_are_not_open(github):
    github.open("text", state="closed")
    github.open("text", pull_request={})
    github.deleted.add(3)
    client = GitHub(Sources(), github.address)
    assert [client.issue_if_open(number) for number in (1, 2, 3)] == [None, None, None]


def test_an_issue_is_not_taken_for_deleted_if_its_repository_is_hidden(github):
    github.failing["/issues"] = 404
    with pytest.raises(InputError, match="does not exist, or is private"):
        GitHub(Sources(), github.address).issue_if_open(1)


@pytest.mark.parametrize(
    ("login", "author", "is_ours", "may_be_ours"),
    [
        ("ann", "ann", True, True),
        ("ann", "github-actions[bot]", False, False),
        ("github-actions[bot]", "github-actions[bot]", True, True),
        ("github-actions[bot]", "other[bot]", False, True),
        ("github-actions[bot]", "ann", False, False),
    ],
)
def test_our_own_comments_are_told_by_their_author(github, monkeypatch, login, author, is_ours, may_be_ours):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    github.login = login
    client = GitHub(Sources(), github.address)
    comment = Comment(user={"login": author})
    assert (client.is_ours(comment), client.may_be_ours(comment)) == (is_ours, may_be_ours)


def test_an_answer_that_is_not_a_list_of_issues_is_refused(github):
    github.interruptions.append((200, {"message": "welcome"}, {}))
    with pytest.raises(SourceError, match="does not answer as GitHub does"):
        open_issue_numbers(github.address)
