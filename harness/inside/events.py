"""How a rank's processes report to the supervisor: an append-only file per rank, on a tmpfs of our own."""

from __future__ import annotations

import marshal
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Not under /run, where Podman mounts a tmpfs of its own.
STATE = "/var/repro"
WORK = "/work"
HOME = "/home/probe"
PROGRAMS = "/opt/repro"
SERVICES = "/var/services"
# One line for each input file that was asked for and is not fetched yet, and for each that is no input at all.
MISSED, UNSERVED = SERVICES + "/missed", SERVICES + "/unserved"
# `load_dataset` asks the Hub's viewer and a bucket for a converted copy of a dataset, and does without one.
VIEWER_HOST, BUCKET_HOST = "datasets-server.127.0.0.1", "storage.googleapis.com"
INPUTS = "/opt/inputs"
SYSTEM = "/opt/system"
PATH = "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
# Names the rank's folder under STATE. Children inherit it, which is how their stacks and warnings find their rank.
RANK_VARIABLE = "REPRO_RANK_FOLDER"
# Written into both output pipes as the probe is called: what an import printed before it must not match a symptom.
START_MARK = b"\0repro: the probe starts here\0"
# How much of its output and value a rank keeps for `differs`.
MOST_COMPARED = 256 << 10
# Of a statement's first line, a session reports this many characters.
LONGEST_STATEMENT = 200
# What a program prints after its answer, if it takes another request.
READY = b"ready\n"
# What a program of ours writes here comes back in the envelope, however much else the probe prints.
ATTACHMENT = STATE + "/attachment"
RELEASE = STATE + "/release"
# Exists if the symptom has `warns`.
WATCH_WARNINGS = STATE + "/watch-warnings"
# Exists if the results of single tests are wanted.
RECORD_TESTS = STATE + "/record-tests"


def read_request() -> dict[str, Any]:
    with open(STATE + "/request", "rb") as file:
        request: dict[str, Any] = marshal.loads(file.read())
    return request


class Writer:
    """Sends a rank's events.

    It opens its file early, since a probe may use up its descriptors, and again if the probe closed it.
    """

    def __init__(self, folder: str) -> None:
        self._path = folder + "/events"
        self._open()

    def _open(self) -> None:
        self._descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self._identity = os.fstat(self._descriptor)

    # The defaults hold the real functions, whatever the probe patches later.
    def send(self, kind: str, value: Any = None, _now: Any = time.monotonic, _write: Any = os.write) -> None:
        try:
            intact = os.path.samestat(os.fstat(self._descriptor), self._identity)
        except OSError:
            intact = False
        if not intact:
            self._open()
        body = marshal.dumps((kind, _now(), value))
        _write(self._descriptor, len(body).to_bytes(4, "big") + body)


class Reader:
    def __init__(self, folder: str) -> None:
        self._descriptor = os.open(folder + "/events", os.O_RDONLY | os.O_CREAT, 0o600)
        self._pending = b""

    def receive(self) -> list[tuple[str, float, Any]]:
        self._pending += b"".join(iter(lambda: os.read(self._descriptor, 1 << 16), b""))
        events: list[tuple[str, float, Any]] = []
        while True:
            end = 4 + int.from_bytes(self._pending[:4], "big")
            if len(self._pending) < end:
                return events
            events.append(marshal.loads(self._pending[4:end]))
            self._pending = self._pending[end:]


def shorten(text: str, limit: int) -> str:
    """Return the head and tail of a text, as valid Unicode."""
    if len(text) > limit:
        text = f"{text[: limit // 2]}\n[... {len(text) - limit} characters left out ...]\n{text[-limit // 2 :]}"
    return text.encode("utf-8", "backslashreplace").decode()
