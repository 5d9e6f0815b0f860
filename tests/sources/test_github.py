import time

import pytest
from support.github import TOKEN
from support.lab import closed_port

from harness.base.errors import InputError, SourceError
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import MARKER, read_report
from harness.sources.clients import Sources
from harness.sources.github import GitHub


def numbers(address):
    return [issue.number for issue in GitHub(Sources(), address).open_issues()]


def test_every_page_is_read_without_pull_requests_and_of_a_moved_repository(github):
    for place in range(5):
        github.open("text", **({"pull_request": {}} if place == 2 else {}))
    assert numbers(github.address.replace("team", "old")) == [5, 4, 2, 1]


def test_what_has_not_changed_comes_from_the_cache(github):
    for _ in range(3):
        github.open("text")
    assert numbers(github.address) == numbers(github.address)
    assert [status for _, _, status, _ in github.log] == [200, 200, 304, 304]


@pytest.mark.parametrize(
    ("status", "headers"),
    [(429, {"Retry-After": 0}), (403, {"Retry-After": 0}), (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1})],
)
def test_a_rate_limit_is_waited_for(github, status, headers):
    github.open("text")
    github.interruptions.append((status, {}, headers))
    assert numbers(github.address) == [1]


def test_a_wait_of_hours_is_refused(github):
    github.interruptions.append((403, {}, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 9000}))
    with pytest.raises(SourceError, match="limits our requests"):
        numbers(github.address)


def test_the_token_goes_only_to_the_server_that_the_user_names(github, monkeypatch):
    numbers(github.address)
    monkeypatch.delenv("GH_HOST")
    numbers(github.address)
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
        numbers(github.address)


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
    assert numbers(github.address) == [1]


def test_a_page_that_was_full_may_have_gained_a_next_one(github):
    github.per_page, address = 100, github.open("text")
    for count in (100, 1):
        for _ in range(count):
            github.add_comment(1, "text")
        assert len(read_report(address, Sources()).posts) == 1 + len(github.comments)


def test_the_token_outlasts_a_redirect_whatever_netrc_says(github, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login somebody password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    numbers(github.address.replace("team", "old"))
    assert [token for *_, token in github.log] == [f"Bearer {TOKEN}"] * 2


def test_an_issue_that_was_moved_is_not_open_here_but_one_of_a_renamed_repository_is(github):
    for home in ("team/widget", "team/other"):
        github.open("text", repository_url=f"http://{github.host}/api/v3/repos/{home}")
    renamed = GitHub(Sources(), github.address.replace("team", "old"))
    assert [bool(renamed.still_open(number)) for number in (1, 2)] == [True, False]


def test_a_report_of_too_many_blocks_is_refused(github):
    with pytest.raises(InputError, match="1000 blocks"):
        parse(read_report(github.open("```\nx = 1\n```\n" * 1001), Sources()))
