"""`culprit` on locks of 200 and 2,000 made-up packages, cold. Half of them are upgraded, and one breaks the test."""

import hashlib
import os
import sys
import threading
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from .bench import BenchmarkContext, Row, ratio_row, timed

_BAD_NUMBER = 74
_VERSIONS = ("1.0", "2.0")


class _QuietHandler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def _served(folder: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def _publish(folder: Path, name: str) -> None:
    """Write a package's wheels, and its page of the index."""
    folder.mkdir(parents=True)
    links = []
    for version in _VERSIONS:
        wheel = folder / f"{name}-{version}-py3-none-any.whl"
        info = f"{name}-{version}.dist-info"
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr(f"{name}.py", f"VERSION = {version}\n")
            archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            archive.writestr(f"{info}/RECORD", "")
        sha256 = hashlib.sha256(wheel.read_bytes()).hexdigest()
        links.append(f'<a href="{wheel.name}#sha256={sha256}">{wheel.name}</a>')
    (folder / "index.html").write_text("\n".join(links))


def _time_culprit(folder: Path, size: int) -> float:
    names = [f"lock{size}package{number}" for number in range(size)]
    for name in names:
        _publish(folder / "index" / name, name)
    project = folder / "project"
    project.mkdir()
    (project / "old.txt").write_text("".join(f"{name}==1.0\n" for name in names))
    upgraded = set(names[::2])
    (project / "new.txt").write_text("".join(f"{name}=={_VERSIONS[name in upgraded]}\n" for name in names))
    bad_name = names[_BAD_NUMBER]
    (project / "check.py").write_text(f"import {bad_name}\nassert {bad_name}.VERSION < 2\n")
    command = [sys.executable, "-m", "harness", "culprit", "--good", "old.txt", "--bad", "new.txt"]
    with _served(folder / "index") as url:
        environment = os.environ | {"UV_DEFAULT_INDEX": url}
        search = timed([*command, "--", "python", "check.py"], project, environment, check=False)
    if f"{bad_name} 2.0 broke" not in search.output:
        sys.exit(f"the package was not found:\n{search.output[-3000:]}")
    return search.seconds


def measure(context: BenchmarkContext) -> Iterator[Row]:
    for engine in context.engines():
        # The first call prepares the base image, and does not count.
        _, small, large = (_time_culprit(context.folder / f"{engine}-{size}", size) for size in (100, 200, 2000))
        yield Row(f"{engine}: a lock of 200 / 2,000 packages", f"{small:.1f} s / {large:.1f} s")
        yield ratio_row("  ten times as much / ten times as long", large, 10 * small)
