"""GitHub's REST API, for one repository: its issues and their comments."""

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
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

import requests
from pydantic import BaseModel, ValidationError

from harness.base.errors import InputError, Refused, SourceError
from harness.base.host.disk import write_atomically

from .clients import Sources

_ADDRESS = re.compile(
    r"(https?)://([^/@\s]+)/([\w.-]+/[\w.-]+?)(?:\.git)?(?:/(?:issues|pull)(?:/(\d+))?)?/?(?:\?[^#]*)?"
    r"(?:#(?:issuecomment-(\d+)|.*))?",
    re.A,
)
_PUBLIC = ("github.com", "www.github.com")
_MOST_WAITS, _MOST_RETRIES, _PER_PAGE = 5, 3, 100
_SERVER_ERRORS = (500, 502, 503, 504)
_LONGEST_WAIT = 3700
# The name under which every workflow of a repository writes, with its own token.
_WORKFLOW_BOT = "github-actions[bot]"
# GitHub asks for a minute's pause where a limit names no time, and for a second between two writes.
_USUAL_WAIT, _BETWEEN_WRITES = 60, 1


class User(BaseModel):
    login: str = ""


class IssueLabel(BaseModel):
    name: str


class RepositoryName(BaseModel):
    full_name: str


class Comment(BaseModel):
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
    number: int = 0
    title: str
    updated_at: str = ""
    comments: int = 0
    labels: list[IssueLabel] = []
    state: str = "open"
    repository_url: str = ""
    locked: bool = False
    pull_request: object = None


class Gone(InputError):
    """An issue or repository that is deleted or private."""


M = TypeVar("M", bound=BaseModel)


def token_for(site: str) -> str:
    """Return the token for a site, if it may have it.

    GITHUB_TOKEN goes only to GitHub, and to the server that GH_HOST names.
    """
    return os.environ.get("GITHUB_TOKEN", "").strip() if site in (*_PUBLIC, os.environ.get("GH_HOST")) else ""


class GitHub:
    def __init__(self, sources: Sources, address: str) -> None:
        """Name a repository. `address` is that of a repository, an issue or a comment."""
        if not (found := _ADDRESS.fullmatch(address)):
            raise InputError(f"{address} is not the address of a repository or an issue on GitHub")
        scheme, self.site, self.name, number, comment = found.groups()
        self.number, self.comment = int(number or 0), int(comment or 0)
        self.page = f"{scheme}://{self.site}/{self.name}"
        self._sources, self._last_write = sources, 0.0
        has_own_host = self.site in _PUBLIC or self.site.endswith(".ghe.com")
        self.api = f"https://api.{self.site.removeprefix('www.')}" if has_own_host else f"{scheme}://{self.site}/api/v3"
        self._token = token_for(self.site)

    def check_token(self, flag: str) -> None:
        """Raise InputError unless there is a token to write with."""
        if not self._token:
            raise InputError(f"{flag} needs GITHUB_TOKEN and, for a server other than GitHub, GH_HOST={self.site}")

    def _wait_for(self, response: requests.Response) -> float | None:
        """Say how long a rate limit asks us to wait; None for any other answer."""
        headers = response.headers
        if response.status_code not in (403, 429):
            return None
        if headers.get("Retry-After", "").isdecimal():
            return int(headers["Retry-After"])
        if headers.get("X-RateLimit-Remaining") == "0" and headers.get("X-RateLimit-Reset", "").isdecimal():
            return max(1, int(headers["X-RateLimit-Reset"]) - time.time() + 1)
        return _USUAL_WAIT if response.status_code == 429 or "rate limit" in response.text.lower() else None

    def _send(self, url: str, method: str = "GET", body: object = None, etag: str = "") -> requests.Response:
        if urlsplit(url)[:2] != urlsplit(self.api)[:2]:
            raise SourceError(f"{self.site} points to another server, which is not followed")
        headers = {"Accept": "application/vnd.github+json"}
        headers |= {"Authorization": f"Bearer {self._token}"} if self._token else {}
        headers |= {"If-None-Match": etag} if etag else {}
        allowed = (201, 304, 401, 403, 404, 410, 422, 429, *_SERVER_ERRORS)
        for attempt in range(_MOST_WAITS):
            response = self._sources.web.request(
                url, method=method, headers=headers, allow=allowed, body=body, retry=False
            )
            # A comment that was answered with an error may have been written all the same.
            if response.status_code in _SERVER_ERRORS and method != "POST" and attempt < _MOST_RETRIES:
                self._sources.stop.sleep(0.5 * 2**attempt)
                continue
            if (wait := self._wait_for(response)) is None:
                return self._accepted(response)
            if wait > (_LONGEST_WAIT if self._token else _USUAL_WAIT):
                break
            self._sources.progress.notice(f"{self.site} asks for a pause of {wait:.0f} s.")
            self._sources.stop.sleep(wait)
        raise SourceError(
            f"{self.site} limits our requests; try later" + ("" if self._token else ", or set GITHUB_TOKEN")
        )

    def _accepted(self, response: requests.Response) -> requests.Response:
        status = response.status_code
        advice = "" if self._token else "; a private repository needs GITHUB_TOKEN"
        if status == 401:
            raise SourceError(f"{self.site} answered 401: GITHUB_TOKEN is missing, wrong or expired")
        if status in (404, 410):
            cause = "it does not exist, or is private" if status == 404 else "it was deleted"
            raise Gone(f"{self.site} answered {status} for {self.name}: {cause}{advice}")
        if status in _SERVER_ERRORS:
            raise SourceError(f"{self.site} answered {status}; try again later")
        if status >= 400:
            raise Refused(f"{self.site} answered {status} for {self.name}: that is not allowed{advice}")
        return response

    def _get(self, url: str) -> tuple[Any, str | None]:
        """Return the content, and the next page.

        What has not changed comes from the cache, and costs none of the limit.
        """
        path = self._sources.cache.path("github", hashlib.sha256(f"{self._token} {url}".encode()).hexdigest())
        kept: dict[str, Any] = {}
        with suppress(OSError, ValueError):
            kept = json.loads(path.read_bytes())
        # An ETag does not cover the link to the next page, which a full last page may gain.
        may_gain_a_page = (
            isinstance(kept.get("content"), list) and len(kept["content"]) >= _PER_PAGE and not kept["next"]
        )
        response = self._send(url, etag="" if may_gain_a_page else kept.get("etag", ""))
        if response.status_code == 304:
            return kept["content"], kept["next"]
        content = self._content(response)
        following = response.links.get("next", {}).get("url")
        if etag := response.headers.get("ETag"):
            write_atomically(path, json.dumps({"etag": etag, "content": content, "next": following}).encode())
        return content, following

    def _content(self, response: requests.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            raise SourceError(f"{self.site} does not answer as GitHub does") from None

    def _read(self, kind: type[M], content: object) -> M:
        try:
            # JSON can spell half of a character, which no file or page can hold.
            return kind.model_validate_json(json.dumps(content, ensure_ascii=False).encode(errors="replace"))
        except ValidationError:
            raise SourceError(f"{self.site} does not answer as GitHub does") from None

    def _pages(self, kind: type[M], path: str, **query: str) -> Iterator[M]:
        url: str | None = f"{self.api}/repos/{self.name}/{path}?{urlencode({**query, 'per_page': _PER_PAGE})}"
        seen = set()
        while url and url not in seen:
            seen.add(url)
            content, url = self._get(url)
            yield from (self._read(kind, item) for item in (content if isinstance(content, list) else [None]))

    def issue(self, number: int) -> Issue:
        return self._read(Issue, self._get(f"{self.api}/repos/{self.name}/issues/{number}")[0])

    def still_open(self, number: int) -> Issue | None:
        """Return an issue, unless it was closed or deleted, or moved to another repository, where it has another
        number.
        """
        try:
            issue = self.issue(number)
        except Gone:
            # Raises if it is the repository that cannot be seen.
            self._get(f"{self.api}/repos/{self.name}/issues?per_page=1")
            return None
        if not issue.repository_url.lower().endswith(f"/{self.name.lower()}") and issue.repository_url:
            # A repository that was renamed is redirected just like an issue that was moved.
            today = self._read(RepositoryName, self._get(f"{self.api}/repos/{self.name}")[0]).full_name
            if not issue.repository_url.lower().endswith(f"/{today.lower()}"):
                return None
        return issue if (issue.number, issue.state, issue.pull_request) == (number, "open", None) else None

    def open_issues(self, labels: Sequence[str] = (), limit: int | None = None) -> Iterator[Issue]:
        """List the open issues, the newest first, without pull requests."""
        query = {"labels": ",".join(labels)} if labels else {}
        listed = self._pages(Issue, "issues", state="open", **query)
        return islice((one for one in listed if one.pull_request is None), limit)

    def comments(self, number: int, most: int) -> list[Comment]:
        return list(islice(self._pages(Comment, f"issues/{number}/comments"), most))

    @cached_property
    def _login(self) -> str | None:
        """Whose the token is. That of an App or a workflow may not ask."""
        with suppress(Refused):
            return self._read(User, self._get(f"{self.api}/user")[0]).login
        return None

    def is_ours(self, comment: Comment) -> bool:
        """Say whether a comment is known to have been written with our token's name."""
        if self._login:
            return comment.author == self._login
        return os.environ.get("GITHUB_ACTIONS") == "true" and comment.author == _WORKFLOW_BOT

    def may_be_ours(self, comment: Comment) -> bool:
        """Say whether our token may have written a comment. An App writes as NAME[bot], which no person can."""
        return comment.author == self._login if self._login else comment.author.endswith("[bot]")

    def write_comment(self, number: int, body: str, replacing: int | None) -> int:
        """Write or edit a comment, and return its id."""
        self._sources.stop.sleep(self._last_write + _BETWEEN_WRITES - time.monotonic())
        path, method = (f"comments/{replacing}", "PATCH") if replacing else (f"{number}/comments", "POST")
        response = self._send(f"{self.api}/repos/{self.name}/issues/{path}", method, {"body": body})
        self._last_write = time.monotonic()
        return replacing or self._read(Comment, self._content(response)).id

    def close_issue(self, number: int) -> None:
        self._sources.stop.sleep(self._last_write + _BETWEEN_WRITES - time.monotonic())
        self._send(
            f"{self.api}/repos/{self.name}/issues/{number}", "PATCH", {"state": "closed", "state_reason": "completed"}
        )
