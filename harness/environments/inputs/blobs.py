"""The files of inputs in the cache, each stored once under its hash."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import requests

from harness.base.errors import InputError, SourceError
from harness.base.host.disk import write_atomically
from harness.base.model.inputs import InputFile
from harness.base.model.values import from_json, to_json
from harness.base.progress import Progress
from harness.base.text import format_size
from harness.sources.clients import Sources
from harness.sources.web import Opener

_SHA1_HEX_DIGITS = 40


class Blobs:
    """Downloads the files of inputs, checks them, and keeps them in the cache's section "inputs"."""

    def __init__(self, sources: Sources) -> None:
        self._cache = sources.cache
        self._web = sources.web
        self._progress = sources.progress

    def has(self, sha256: str) -> bool:
        return bool(self._cache.intact_tree("inputs", sha256))

    def remember(self, alias: str, file: InputFile) -> None:
        """Note a file's hash under an alias. Another recipe knows the file's commit and path, but not yet its hash."""
        write_atomically(self._cache.path("inputs", f"{alias}.json"), to_json(file))

    def recall(self, alias: str, wanted: InputFile) -> InputFile | None:
        """Return the file that was noted under an alias, if it is the wanted one and is still in the cache."""
        with suppress(OSError, ValueError):
            file = from_json(InputFile, self._cache.path("inputs", f"{alias}.json").read_bytes())
            if wanted.sha256 in (None, file.sha256) and self.has(str(file.sha256)):
                return file
        return None

    def read(self, file: InputFile) -> bytes:
        return self._cache.path("inputs", str(file.sha256)).joinpath("files/content").read_bytes()

    def add(self, path: str, content: bytes) -> InputFile:
        """Store a file that was not downloaded, and return it with its size and hash."""
        sha256 = hashlib.sha256(content).hexdigest()
        self._cache.tree("inputs", sha256, lambda root: write_atomically(root / "content", content))
        return InputFile(path=path, size=len(content), sha256=sha256)

    def download(self, label: str, opener: Opener, expected: InputFile, room: int) -> tuple[InputFile, str]:
        """Download a file of at most `room` bytes, and store it if it is what was expected.

        Returns the file with its size and hash, and its content type.
        """
        _check_room(label, needed=expected.size or 0, room=room)
        with self._cache.scratch() as scratch, ExitStack() as progress_bar:
            path = scratch / "content"
            monitor = _DownloadMonitor(label, self._progress, progress_bar, expected_size=expected.size, room=room)
            self._web.save(opener, path, has_hash=bool(expected.sha256 or expected.oid), watch=monitor.update)
            file = _verify(label, path, expected)
            self._cache.tree("inputs", str(file.sha256), lambda root: os.rename(path, root / "content"))
        printable_content_type = re.sub(r"[^ -~]", "", monitor.content_type)
        return file, printable_content_type


class _DownloadMonitor:
    """Shows a download's progress, stops it when it passes the limit, and notes its content type."""

    def __init__(
        self, label: str, progress: Progress, progress_bar: ExitStack, *, expected_size: int | None, room: int
    ) -> None:
        self._label = label
        self._progress = progress
        self._progress_bar = progress_bar
        self._expected_size = expected_size
        self._room = room
        self._advance: Callable[[int], None] | None = None
        self._bytes_shown = 0
        self.content_type = "application/octet-stream"

    def update(self, response: requests.Response, bytes_done: int) -> None:
        if not self._advance:
            self._advance = self._start(response)
        _check_room(self._label, needed=bytes_done, room=self._room)
        # A download that starts again counts from 0, and the bar must not go back.
        self._advance(max(0, bytes_done - self._bytes_shown))
        self._bytes_shown = max(self._bytes_shown, bytes_done)

    def _start(self, response: requests.Response) -> Callable[[int], None]:
        total = self._expected_size or _content_length(response)
        _check_room(self._label, needed=total or 0, room=self._room)
        if total:
            self._progress.notice(f"Downloading {self._label} ({format_size(total)}).")
        else:
            self._progress.notice(f"Downloading {self._label}.")
        self.content_type = response.headers.get("Content-Type", self.content_type)
        return self._progress_bar.enter_context(self._progress.transfer(self._label, total))


def _content_length(response: requests.Response) -> int | None:
    header = response.headers.get("Content-Length", "")
    return int(header) if header.isdecimal() else None


def _check_room(label: str, *, needed: int, room: int) -> None:
    if needed > room:
        raise InputError(
            f"{label} is {format_size(needed)} or more, and only {format_size(room)} is left of the size limit "
            "for inputs; raise it with --max-input"
        )


def _git_blob_id(path: Path) -> str:
    header = b"blob %d\0" % path.stat().st_size
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(header)).hexdigest()


def _verify(label: str, path: Path, expected: InputFile) -> InputFile:
    """Check a download against its pinned hash or else the Hub's listing, and return it with its size and hash."""
    length = path.stat().st_size
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    if expected.sha256 not in (None, sha256):
        raise SourceError(
            f"{label} has changed since it was pinned, or was cut short. "
            "To pin it as it is now, run `repro matrix RECIPE --relock`"
        )
    if not expected.sha256:
        # The Hub names a small file by its hash in git, and a large one by its SHA-256.
        oid = _git_blob_id(path) if len(expected.oid or "") == _SHA1_HEX_DIGITS else sha256
        if expected.size not in (None, length) or expected.oid not in (None, oid):
            raise SourceError(f"{label} was cut short, or is not the file that the Hub lists; try again")
    return replace(expected, size=length, sha256=sha256)
