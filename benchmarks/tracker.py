"""A tracker on loopback: a hundred light issues, a second call with nothing new, and thousands of issues."""

import json
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from .bench import Bench, Row, Timed, ratio, took

# annotated-types has about ten releases, and `Unit` came with 0.7.0.
_ISSUE = """With annotated-types 0.5.0:
```python
import annotated_types
annotated_types.Unit("m{number}")
```
```
AttributeError: module 'annotated_types' has no attribute 'Unit'
```
"""
_PROSE = "It would be good if number {number} had a name. " * 40


@contextmanager
def _tracker(bodies: Sequence[str]) -> Iterator[str]:
    issues = [
        {"number": number, "title": "No unit", "body": body.format(number=number)}
        for number, body in enumerate(bodies, 1)
    ]

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            start = int(parse_qs(urlsplit(self.path).query).get("start", ["0"])[0])
            self.send_response(200)
            if issues[start + 100 :]:
                self.send_header("Link", f'<{site}{urlsplit(self.path).path}?start={start + 100}>; rel="next"')
            self.end_headers()
            self.wfile.write(json.dumps(issues[start : start + 100]).encode())

        def log_message(self, *words: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        site = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"{site}/team/annotated-types"
        server.shutdown()


def _triage(bench: Bench, bodies: Sequence[str], *, is_fresh: bool = True) -> Timed:
    for folder in (bench.results, bench.folder / "recipes") if is_fresh else ():
        shutil.rmtree(folder, ignore_errors=True)
    with _tracker(bodies) as address:
        done = bench.repro("triage", address)
    if f"{bodies.count(_ISSUE)} can be closed" not in done.output:
        sys.exit(f"the tracker got another answer:\n{done.output[-2000:]}")
    return done


def measure(bench: Bench) -> Iterator[Row]:
    for engine in bench.engines():
        _triage(bench, [_ISSUE])
        yield took(f"{engine}: each of 100 light issues, warm", _triage(bench, [_ISSUE] * 100).seconds / 100)
        yield took("  a second call", _triage(bench, [_ISSUE] * 100, is_fresh=False).seconds)
    few, many = (_triage(bench, [_PROSE] * size) for size in (200, 2000))
    yield Row("2,000 issues with nothing to run: memory", f"{many.memory / 1e6:.0f} MB")
    yield ratio("  their time over that of 200", many.seconds, few.seconds)
