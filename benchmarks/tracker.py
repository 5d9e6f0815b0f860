"""`triage` on a tracker on loopback: a hundred light issues, a second call with nothing new, and 2,000 issues."""

import json
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from .bench import BenchmarkContext, Row, Timed, memory_row, ratio_row, seconds_row

# annotated-types has about ten releases, and `Unit` came with 0.7.0.
_FIXED_ISSUE = """With annotated-types 0.5.0:
```python
import annotated_types
annotated_types.Unit("m{number}")
```
```
AttributeError: module 'annotated_types' has no attribute 'Unit'
```
"""
_ISSUE_WITHOUT_CODE = "It would be good if number {number} had a name. " * 40
_PER_PAGE = 100


@contextmanager
def _serve_issues(bodies: Sequence[str]) -> Iterator[str]:
    """Serve a list of issues as GitHub's API does, and yield the repository's address."""
    issues = [
        {"number": number, "title": "No unit", "body": body.format(number=number)}
        for number, body in enumerate(bodies, 1)
    ]

    class _Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url = urlsplit(self.path)
            start = int(parse_qs(url.query).get("start", ["0"])[0])
            end = start + _PER_PAGE
            self.send_response(200)
            if end < len(issues):
                self.send_header("Link", f'<{site}{url.path}?start={end}>; rel="next"')
            self.end_headers()
            self.wfile.write(json.dumps(issues[start:end]).encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        site = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"{site}/team/annotated-types"
        server.shutdown()


def _time_triage(context: BenchmarkContext, bodies: Sequence[str], *, keep_results: bool = False) -> Timed:
    if not keep_results:
        shutil.rmtree(context.results, ignore_errors=True)
        shutil.rmtree(context.folder / "recipes", ignore_errors=True)
    with _serve_issues(bodies) as address:
        result = context.repro("triage", address)
    if f"{bodies.count(_FIXED_ISSUE)} can be closed" not in result.output:
        sys.exit(f"the tracker got another answer:\n{result.output[-2000:]}")
    return result


def measure(context: BenchmarkContext) -> Iterator[Row]:
    for engine in context.engines():
        # The first call downloads and builds, and does not count.
        _time_triage(context, [_FIXED_ISSUE])
        issues = [_FIXED_ISSUE] * 100
        first_call = _time_triage(context, issues)
        yield seconds_row(f"{engine}: each of 100 light issues, warm", first_call.seconds / len(issues))
        second_call = _time_triage(context, issues, keep_results=True)
        yield seconds_row("  a second call", second_call.seconds)
    few = _time_triage(context, [_ISSUE_WITHOUT_CODE] * 200)
    many = _time_triage(context, [_ISSUE_WITHOUT_CODE] * 2000)
    yield memory_row("2,000 issues with nothing to run: memory", many)
    yield ratio_row("  their time over that of 200", many.seconds, few.seconds)
