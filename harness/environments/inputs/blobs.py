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
from harness.base.text import size
from harness.sources.clients import Sources
from harness.sources.web import Opener


class Blobs:
    def __init__(self, sources: Sources) -> None:
        self._cache, self._web, self._progress = sources.cache, sources.web, sources.progress

    def has(self, sha256: str) -> bool:
        return bool(self._cache.sound("inputs", sha256))

    def remember(self, name: str, file: InputFile) -> InputFile:
        """Note which hash a file has. Another recipe knows the file by its commit and path, and not yet by its hash."""
        write_atomically(self._cache.path("inputs", f"{name}.json"), to_json(file))
        return file

    def recall(self, name: str, wanted: InputFile) -> InputFile | None:
        with suppress(OSError, ValueError):
            file = from_json(InputFile, (self._cache.path("inputs", f"{name}.json")).read_bytes())
            return file if wanted.sha256 in (None, file.sha256) and self.has(str(file.sha256)) else None
        return None

    def save(self, label: str, opened: Opener, expected: InputFile, room: int) -> tuple[InputFile, str]:
        """Store the body if it is what was expected. Returns the file with its size and hash, and its content type."""
        kind, shown = "application/octet-stream", 0
        advance: Callable[[int], None] | None = None
        _check_room(label, expected.size or 0, room)

        def watch(response: requests.Response, done: int) -> None:
            nonlocal kind, shown, advance
            if not advance:
                length = response.headers.get("Content-Length", "")
                stated = expected.size or (int(length) if length.isdecimal() else None)
                _check_room(label, stated or 0, room)
                self._progress.notice(f"Downloading {label}" + (f" ({size(stated)})." if stated else "."))
                advance = bars.enter_context(self._progress.transfer(label, stated))
                kind = response.headers.get("Content-Type", kind)
            _check_room(label, done, room)
            advance(max(0, done - shown))
            shown = max(shown, done)

        with self._cache.scratch() as scratch, ExitStack() as bars:
            self._web.save(
                opened, path := scratch / "content", has_hash=bool(expected.sha256 or expected.oid), watch=watch
            )
            found = _checked(label, path, expected)
            self._cache.tree("inputs", str(found.sha256), lambda root: os.rename(path, root / "content"))
        return found, re.sub(r"[^ -~]", "", kind)


def _check_room(label: str, needed: int, room: int) -> None:
    if needed > room:
        raise InputError(
            f"{label} has {size(needed)} or more, and {size(room)} is left of the limit; raise it with --max-input"
        )


def _checked(label: str, path: Path, expected: InputFile) -> InputFile:
    length = path.stat().st_size
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        file.seek(0)
        as_git = len(expected.oid or "") == 40 and not expected.sha256
        oid = hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % length)).hexdigest() if as_git else sha256
    if expected.sha256 not in (None, sha256):
        raise SourceError(
            f"{label} has changed since it was pinned, or was cut short. To take it as it is now, add --relock"
        )
    if not expected.sha256 and (expected.size not in (None, length) or expected.oid not in (None, oid)):
        raise SourceError(f"{label} was cut short, or is not the file that the Hub lists; try again")
    return replace(expected, size=length, sha256=sha256)
