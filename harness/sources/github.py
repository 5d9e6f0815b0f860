"""A client for GitHub's REST API: one repository's issues and their comments."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode, urlsplit

import requests
from pydantic import BaseModel, ValidationError

from harness.base.errors import InputError, Refused, SourceError
from harness.base.host.disk import write_atomically

from .clients import Sources

# `https://github.com/OWNER/REPO`, optionally followed by `/issues/12` and `#issuecomment-345`.
_ADDRESS = re.compile(
    r"(?P<scheme>https?)://(?P<site>[^/@\s]+)/(?P<name>[\w.-]+/[\w.-]+?)(?:\.git)?"
    r"(?:/(?:issues|pull)(?:/(?P<number>\d+))?)?/?(?:\?[^#]*)?"
    r"(?:#(?:issuecomment-(?P<comment>\d+)|.*))?",
    re.ASCII,
)
_PUBLIC_SITES = ("github.com", "www.github.com")
# Every workflow of a repository writes under this name, when it uses its own token.
_WORKFLOW_BOT = "github-actions[bot]"
_PER_PAGE = 100

_SERVER_ERRORS = (500, 502, 503, 504)
_HANDLED_STATUSES = (201, 304, 401, 403, 404, 410, 422, 429, *_SERVER_ERRORS)
_MAX_ATTEMPTS = 5
_MAX_SERVER_ERROR_RETRIES = 3
# A rate limit resets every hour.
_MAX_WAIT_SECONDS = 3700
# GitHub asks for a minute's pause if a limit names no time, and for a second between two writes.
_DEFAULT_WAIT_SECONDS = 60
_SECONDS_BETWEEN_WRITES = 1


class User(BaseModel):
    """An account on GitHub. Like the classes below, it has the API's own field names."""

    login: str = ""


class IssueLabel(BaseModel):
    """A label on an issue, such as "bug"."""

    name: str


class _RepositoryInfo(BaseModel):
    full_name: str


class Comment(BaseModel):
    """A comment on an issue."""

    id: int = 0
    body: str | None = None
    user: User | None = None
    """None for a user who has been deleted."""
    author_association: str = "NONE"
    created_at: datetime | None = None

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""


class Issue(Comment):
    """An issue or a pull request. Its opening text has the fields of a comment."""

    number: int = 0
    title: str
    updated_at: str = ""
    comments: int = 0
    labels: list[IssueLabel] = []
    state: str = "open"
    repository_url: str = ""
    locked: bool = False
    pull_request: object = None
    """None unless this is a pull request."""


class NotFound(InputError):
    """An issue or repository that is deleted or private."""


class _Page(NamedTuple):
    content: Any
    next_url: str | None


ModelT = TypeVar("ModelT", bound=BaseModel)


def token_for(site: str) -> str:
    """Return GITHUB_TOKEN if this site may receive it, and otherwise "".

    Only GitHub itself and the server that GH_HOST names may.
    """
    if site not in (*_PUBLIC_SITES, os.environ.get("GH_HOST")):
        return ""
    return os.environ.get("GITHUB_TOKEN", "").strip()


def _api_url(scheme: str, site: str) -> str:
    if site in _PUBLIC_SITES or site.endswith(".ghe.com"):
        return f"https://api.{site.removeprefix('www.')}"
    # GitHub Enterprise Server.
    return f"{scheme}://{site}/api/v3"


def _rate_limit_wait(response: requests.Response) -> float | None:
    """Return how many seconds a rate limit asks us to wait, or None if the response is not a rate limit."""
    if response.status_code not in (403, 429):
        return None
    retry_after = response.headers.get("Retry-After", "")
    if retry_after.isdecimal():
        return int(retry_after)
    reset_time = response.headers.get("X-RateLimit-Reset", "")
    if response.headers.get("X-RateLimit-Remaining") == "0" and reset_time.isdecimal():
        return max(1, int(reset_time) - time.time() + 1)
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return _DEFAULT_WAIT_SECONDS
    return None


def _usable_etag(cached: dict[str, Any]) -> str:
    """Return a cached page's ETag, or "" if the page must be fetched again even when its content is the same."""
    content = cached.get("content")
    # An ETag does not cover the link to the next page, which a full last page may gain.
    if isinstance(content, list) and len(content) >= _PER_PAGE and not cached["next"]:
        return ""
    etag: str = cached.get("etag", "")
    return etag


def _is_in_repository(issue: Issue, full_name: str) -> bool:
    return issue.repository_url.lower().endswith(f"/{full_name.lower()}")


class GitHub:
    """The issues of one repository, on GitHub or on a company's own GitHub server.

    `address` is the URL of the repository, of an issue or of a comment:

        github = GitHub(sources, "https://github.com/pallets/click/issues/12")
        issue = github.issue(github.number)
    """

    def __init__(self, sources: Sources, address: str) -> None:
        match = _ADDRESS.fullmatch(address)
        if not match:
            raise InputError(f"{address} is not the address of a repository or an issue on GitHub")
        self.site = match["site"]
        self.name = match["name"]
        """OWNER/REPO"""
        self.number = int(match["number"] or 0)
        """The issue that the address names, or 0."""
        self.comment = int(match["comment"] or 0)
        """The id of the comment that the address names, or 0."""
        self.page = f"{match['scheme']}://{self.site}/{self.name}"
        """The repository's web page."""
        self.api = _api_url(match["scheme"], self.site)
        self._repository_api = f"{self.api}/repos/{self.name}"
        self._sources = sources
        self._token = token_for(self.site)
        self._last_write_time = 0.0

    def check_token(self, flag: str) -> None:
        """Raise InputError unless there is a token to write with. `flag` is the option that needs it."""
        if not self._token:
            raise InputError(f"{flag} needs GITHUB_TOKEN and, for a server other than GitHub, GH_HOST={self.site}")

    def _headers(self, etag: str) -> dict[str, str]:
        headers = {"Accept": "application/vnd.github+json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        if etag:
            headers["If-None-Match"] = etag
        return headers

    def _send(self, url: str, *, method: str = "GET", body: object = None, etag: str = "") -> requests.Response:
        """Send a request. Wait for rate limits, and retry after server errors."""
        target = urlsplit(url)
        api = urlsplit(self.api)
        if (target.scheme, target.netloc) != (api.scheme, api.netloc):
            raise SourceError(f"{self.site} sent a link to another server, which is not followed")
        headers = self._headers(etag)
        longest_wait = _MAX_WAIT_SECONDS if self._token else _DEFAULT_WAIT_SECONDS
        # A new comment may have been written even if the answer was an error, so a POST is not repeated.
        may_retry = method != "POST"

        for attempt in range(_MAX_ATTEMPTS):
            response = self._sources.web.request(
                url, method=method, headers=headers, allow=_HANDLED_STATUSES, body=body, retry=False
            )
            if response.status_code in _SERVER_ERRORS and may_retry and attempt < _MAX_SERVER_ERROR_RETRIES:
                self._sources.stop.sleep(0.5 * 2**attempt)
                continue
            wait = _rate_limit_wait(response)
            if wait is None:
                self._raise_for_status(response.status_code)
                return response
            if wait > longest_wait:
                break
            self._sources.progress.notice(f"{self.site} asks for a pause of {wait:.0f} s.")
            self._sources.stop.sleep(wait)

        message = f"{self.site} limits our requests; try later"
        if not self._token:
            message += ", or set GITHUB_TOKEN"
        raise SourceError(message)

    def _raise_for_status(self, status: int) -> None:
        advice = "" if self._token else "; a private repository needs GITHUB_TOKEN"
        if status == 401:
            raise SourceError(f"{self.site} answered 401: GITHUB_TOKEN is missing, wrong or expired")
        if status == 404:
            raise NotFound(f"{self.site} answered 404 for {self.name}: it does not exist, or is private{advice}")
        if status == 410:
            raise NotFound(f"{self.site} answered 410 for {self.name}: it was deleted{advice}")
        if status in _SERVER_ERRORS:
            raise SourceError(f"{self.site} answered {status}; try again later")
        if status >= 400:
            raise Refused(f"{self.site} answered {status} for {self.name}: that is not allowed{advice}")

    def _get(self, url: str) -> _Page:
        """GET a page of JSON. An unchanged page comes from the cache, and does not count against the rate limit."""
        cache_key = hashlib.sha256(f"{self._token} {url}".encode()).hexdigest()
        cache_file = self._sources.cache.path("github", cache_key)
        cached: dict[str, Any] = {}
        with suppress(OSError, ValueError):
            cached = json.loads(cache_file.read_bytes())

        response = self._send(url, etag=_usable_etag(cached))
        if response.status_code == 304:
            return _Page(cached["content"], cached["next"])
        content = self._json_of(response)
        next_url = response.links.get("next", {}).get("url")
        etag = response.headers.get("ETag")
        if etag:
            write_atomically(cache_file, json.dumps({"etag": etag, "content": content, "next": next_url}).encode())
        return _Page(content, next_url)

    def _unexpected_answer(self) -> SourceError:
        return SourceError(f"{self.site} does not answer as GitHub does")

    def _json_of(self, response: requests.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise self._unexpected_answer() from None

    def _parse(self, model: type[ModelT], content: object) -> ModelT:
        try:
            # JSON can hold half of a surrogate pair, which cannot be written to a file or a page. It is replaced.
            encoded = json.dumps(content, ensure_ascii=False).encode(errors="replace")
            return model.model_validate_json(encoded)
        except ValidationError:
            raise self._unexpected_answer() from None

    def _get_one(self, model: type[ModelT], url: str) -> ModelT:
        return self._parse(model, self._get(url).content)

    def _get_all(self, model: type[ModelT], path: str, **query: str) -> Iterator[ModelT]:
        """Yield the items of a list. Each page is fetched only when it is needed."""
        url: str | None = f"{self._repository_api}/{path}?{urlencode({**query, 'per_page': _PER_PAGE})}"
        visited = set()
        while url and url not in visited:
            visited.add(url)
            page = self._get(url)
            if not isinstance(page.content, list):
                raise self._unexpected_answer()
            for item in page.content:
                yield self._parse(model, item)
            url = page.next_url

    def issue(self, number: int) -> Issue:
        return self._get_one(Issue, f"{self._repository_api}/issues/{number}")

    def _was_transferred(self, issue: Issue) -> bool:
        if not issue.repository_url or _is_in_repository(issue, self.name):
            return False
        # GitHub redirects for a renamed repository just as it does for a transferred issue.
        current_name = self._get_one(_RepositoryInfo, self._repository_api).full_name
        return not _is_in_repository(issue, current_name)

    def issue_if_open(self, number: int) -> Issue | None:
        """Return an issue, unless it was closed, deleted or transferred to another repository."""
        try:
            issue = self.issue(number)
        except NotFound:
            # This raises if the whole repository is gone, rather than the issue.
            self._get(f"{self._repository_api}/issues?per_page=1")
            return None
        if self._was_transferred(issue) or issue.number != number:
            return None
        if issue.state != "open" or issue.pull_request is not None:
            return None
        return issue

    def open_issues(self, labels: Sequence[str] = (), limit: int | None = None) -> Iterator[Issue]:
        """List the open issues, newest first, without pull requests."""
        query = {"state": "open"}
        if labels:
            query["labels"] = ",".join(labels)
        issues = (issue for issue in self._get_all(Issue, "issues", **query) if issue.pull_request is None)
        return islice(issues, limit)

    def comments(self, number: int, limit: int) -> list[Comment]:
        return list(islice(self._get_all(Comment, f"issues/{number}/comments"), limit))

    @cached_property
    def _login(self) -> str | None:
        """The token's account. None for the token of an App or a workflow, which is not allowed to ask."""
        with suppress(Refused):
            return self._get_one(User, f"{self.api}/user").login
        return None

    def is_ours(self, comment: Comment) -> bool:
        """Say whether a comment is known to come from our token's account."""
        if self._login:
            return comment.author == self._login
        return os.environ.get("GITHUB_ACTIONS") == "true" and comment.author == _WORKFLOW_BOT

    def may_be_ours(self, comment: Comment) -> bool:
        """Say whether a comment may come from our token's account."""
        if self._login:
            return comment.author == self._login
        # An App writes as NAME[bot], which no person can.
        return comment.author.endswith("[bot]")

    def _wait_before_writing(self) -> None:
        self._sources.stop.sleep(self._last_write_time + _SECONDS_BETWEEN_WRITES - time.monotonic())

    def write_comment(self, number: int, body: str, replacing: int | None) -> int:
        """Add a comment to an issue, or edit the comment with the id `replacing`. Returns the comment's id."""
        self._wait_before_writing()
        issues_api = f"{self._repository_api}/issues"
        if replacing:
            response = self._send(f"{issues_api}/comments/{replacing}", method="PATCH", body={"body": body})
        else:
            response = self._send(f"{issues_api}/{number}/comments", method="POST", body={"body": body})
        self._last_write_time = time.monotonic()
        return replacing or self._parse(Comment, self._json_of(response)).id

    def close_issue(self, number: int) -> None:
        self._wait_before_writing()
        body = {"state": "closed", "state_reason": "completed"}
        self._send(f"{self._repository_api}/issues/{number}", method="PATCH", body=body)
