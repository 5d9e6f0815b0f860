"""A stand-in for GitHub's API on loopback, with just what `try` and `triage` read."""

import json
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

_PAGE_SIZE = 100
_ISSUE_PATH = re.compile(r"/issues/(?P<number>\d+)(?P<comments>/comments)?$")


@dataclass(frozen=True)
class Issue:
    """An open issue."""

    number: int
    title: str
    body: str
    comments: tuple[str, ...] = ()
    created_at: str | None = None

    def _post(self, body: str) -> dict[str, object]:
        post: dict[str, object] = {"body": body, "user": {"login": "reporter"}, "author_association": "NONE"}
        if self.created_at:
            post["created_at"] = self.created_at
        return post

    def as_json(self) -> dict[str, object]:
        return self._post(self.body) | {"number": self.number, "title": self.title, "comments": len(self.comments)}

    def comments_as_json(self) -> list[dict[str, object]]:
        return [self._post(body) | {"id": number} for number, body in enumerate(self.comments, 1)]


@contextmanager
def serving(repository: str, issues: Sequence[Issue]) -> Iterator[str]:
    """Serve these issues until the block ends, and yield the repository's URL. `repository` is OWNER/REPO."""
    by_number = {issue.number: issue for issue in issues}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url = urlsplit(self.path)
            match = _ISSUE_PATH.search(url.path)
            if not match:
                self._list_issues(url.path, start=int(parse_qs(url.query).get("start", ["0"])[0]))
            elif int(match["number"]) not in by_number:
                self.send_error(404)
            elif match["comments"]:
                self._reply(by_number[int(match["number"])].comments_as_json())
            else:
                self._reply(by_number[int(match["number"])].as_json())

        def _list_issues(self, path: str, *, start: int) -> None:
            end = start + _PAGE_SIZE
            next_page = f"{site}{path}?start={end}" if end < len(issues) else None
            self._reply([issue.as_json() for issue in issues[start:end]], next_page)

        def _reply(self, content: object, next_page: str | None = None) -> None:
            self.send_response(200)
            if next_page:
                self.send_header("Link", f'<{next_page}>; rel="next"')
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        def log_message(self, *words: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"{site}/{repository}"
        finally:
            server.shutdown()
