"""The paths and limits that the container's programs share, and the events by which a rank reports to the supervisor.

Each rank has an append-only file of events, on a tmpfs of our own. An event is its length in four bytes, and then the
tuple (kind, time, value) in `marshal` format. `supervision/rank.py` lists the kinds.
"""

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
INPUTS = "/opt/inputs"
SYSTEM = "/opt/system"
PATH = "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"

# One line for each input file that the probe requested before the host had fetched it.
MISSED = SERVICES + "/missed"
# One line for each request for something that is not among the recipe's inputs.
UNSERVED = SERVICES + "/unserved"
# What our programs write to this file comes back in the envelope, however much the probe prints.
ATTACHMENT = STATE + "/attachment"
# Exists once every rank's probe has ended. Where the symptom is a hang, a rank that has returned waits for it.
RELEASE = STATE + "/release"
# Exists if the symptom has `warns`.
WATCH_WARNINGS = STATE + "/watch-warnings"
# Exists if the host wants the result of each test.
RECORD_TESTS = STATE + "/record-tests"
# Exists if collectives are recorded. Its file of events is a named pipe, to which all processes write.
COLLECTIVES = STATE + "/collectives"
# Exists if optimizer steps are recorded.
TRAINING = STATE + "/training"

# `load_dataset` asks these two hosts for a converted copy of a dataset, and continues without one.
VIEWER_HOST = "datasets-server.127.0.0.1"
BUCKET_HOST = "storage.googleapis.com"

# Holds the rank's folder under STATE. Children inherit it, so their stacks and warnings reach the right rank.
RANK_VARIABLE = "REPRO_RANK_FOLDER"
# Holds the number of simulated GPUs. Every Python process that has it gets the simulation.
SIMULATED_GPUS_VARIABLE = "REPRO_SIMULATED_GPUS"
# Holds the arguments that the launcher has added for a rank's script, such as DeepSpeed's --local_rank=1.
LAUNCHER_ARGUMENTS_VARIABLE = "REPRO_LAUNCHER_ARGUMENTS"
# Written to both output pipes when the probe is called. What an import printed before it must not match a symptom.
START_MARK = b"\0repro: the probe starts here\0"
# A program prints this after its answer, if it will take another request.
READY = b"ready\n"
# How much of its output and of its return value a rank keeps for the symptom `differs`.
MAX_COMPARED_LENGTH = 256 << 10
# A session reports this many characters of each statement's first line.
MAX_STATEMENT_LENGTH = 200
# The smallest hashes of an optimizer step's samples stand for all of them. Those of several ranks can be merged.
MAX_SAMPLE_HASHES = 64

_LENGTH_BYTES = 4
_READ_BYTES = 1 << 16


def read_request() -> dict[str, Any]:
    """Return the host's request for this run, which the supervisor has saved."""
    with open(STATE + "/request", "rb") as file:
        request: dict[str, Any] = marshal.loads(file.read())
    return request


def without_unset(environment: dict[str, Any]) -> dict[str, str]:
    """Drop the variables whose value is None, which is how a request unsets one."""
    return {name: value for name, value in environment.items() if value is not None}


class EventWriter:
    """Sends a rank's events.

    It opens its file early, since a probe may use up all descriptors. It opens it again if the probe has closed it.
    """

    def __init__(self, folder: str) -> None:
        self._path = folder + "/events"
        # The probe may patch these modules. And a finalizer may run while the interpreter is emptying them.
        self._fstat = os.fstat
        self._write = os.write
        self._now = time.monotonic
        self._dumps = marshal.dumps
        self._length_bytes = _LENGTH_BYTES
        self._open()

    def _open(self) -> None:
        self._descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self._file_status = os.fstat(self._descriptor)

    def _is_still_open(self) -> bool:
        try:
            status = self._fstat(self._descriptor)
        except OSError:
            return False
        return (status.st_dev, status.st_ino) == (self._file_status.st_dev, self._file_status.st_ino)

    def send(self, kind: str, value: Any = None) -> None:
        if not self._is_still_open():
            self._open()
        body = self._dumps((kind, self._now(), value))
        self._write(self._descriptor, len(body).to_bytes(self._length_bytes, "big") + body)


class EventReader:
    """Reads a rank's events while they are being written."""

    def __init__(self, folder: str) -> None:
        # As one of a named pipe's writers, we never read an end of file from it.
        self.descriptor = os.open(folder + "/events", os.O_RDWR | os.O_CREAT | os.O_NONBLOCK, 0o600)
        self._pending = b""

    def _read_chunk(self) -> bytes:
        try:
            return os.read(self.descriptor, _READ_BYTES)
        except BlockingIOError:
            return b""

    def receive(self) -> list[tuple[str, float, Any]]:
        """Return the complete events that have arrived since the last call."""
        received = self._pending + b"".join(iter(self._read_chunk, b""))
        events: list[tuple[str, float, Any]] = []
        start = 0
        while True:
            body_start = start + _LENGTH_BYTES
            end = body_start + int.from_bytes(received[start:body_start], "big")
            if len(received) < end:
                self._pending = received[start:]
                return events
            events.append(marshal.loads(received[body_start:end]))
            start = end


def shorten(text: str, limit: int) -> str:
    """Return the text as valid Unicode. If it is longer than the limit, cut out its middle."""
    if len(text) > limit:
        head = text[: limit // 2]
        tail = text[-limit // 2 :]
        text = f"{head}\n[... {len(text) - limit} characters left out ...]\n{tail}"
    return text.encode("utf-8", "backslashreplace").decode()
