"""One recipe's inputs: their pins, which all its cells share, and the files that probes have asked for."""

import codecs
import posixpath
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests

from harness.base.errors import RecordError, SourceError
from harness.base.host.disk import write_if_changed
from harness.base.model.inputs import InputFile, Pin, PinFile
from harness.base.model.lock import Lock
from harness.base.model.values import digest, from_json, to_json
from harness.inside.events import BUCKET_HOST
from harness.recipes.schema import Input
from harness.results.storage.formats import check_format
from harness.sources.clients import Sources
from harness.sources.consent import Consent, fetching
from harness.sources.web import host

from .blobs import Blobs
from .hub import HubClient, public_host

PINS_FILE = "inputs.json"


def _key(wanted: Input) -> str:
    return digest(wanted.hub, wanted.revision, wanted.url)[:12]


def _label(wanted: Input) -> str:
    return wanted.hub or f"the input {posixpath.basename(urlsplit(wanted.url or '').path) or host(wanted.url or '')}"


class RecipeInputs:
    def __init__(
        self, wanted: Sequence[Input], folder: Path, sources: Sources, consent: Consent, *, relock: bool
    ) -> None:
        """Open the inputs of one recipe. `folder` holds the recipe's locks."""
        self._wanted = {_key(one): one for one in wanted}
        self._path, self._web, self._consent, self._relock = folder / PINS_FILE, sources.web, consent, relock
        self._blobs, self._guard = Blobs(sources), threading.RLock()
        self._pins: dict[str, Pin] | None = None
        self._others: list[Pin] = []

    @cached_property
    def _hub(self) -> HubClient:
        return HubClient(self._web, self._consent)

    def _saved(self) -> dict[str, Pin]:
        if not self._path.exists():
            return {}
        text = self._path.read_bytes().removeprefix(codecs.BOM_UTF8)
        check_format(self._path, text, 1)
        try:
            return {pin.key: pin for pin in from_json(PinFile, text).inputs}
        except ValueError:
            raise RecordError(
                f"{self._path} is damaged. Restore it, or delete it to have the inputs pinned anew"
            ) from None

    def pins(self) -> dict[str, Pin]:
        """Return the inputs' pins, and first pin what is not pinned yet. Nobody is called unless everybody may be."""
        with self._guard:
            if self._pins is None:
                saved = self._saved() if self._wanted else {}
                self._others = [pin for key, pin in saved.items() if key not in self._wanted]
                fresh = {key: one for key, one in self._wanted.items() if self._relock or key not in saved}
                for one in (one for one in fresh.values() if one.url):
                    self._consent.check(str(one.url), _label(one))
                pins = {key: saved[key] for key in self._wanted if key not in fresh}
                for key, one in fresh.items():
                    pins[key] = self._hub.pin(key, one.hub, one.revision) if one.hub else self._pin_file(key, one, pins)
                self._pins = {key: pins[key] for key in self._wanted}
            return self._pins

    @property
    def fetched(self) -> int:
        """How many files of the inputs have been fetched."""
        return sum(len(pin.fetched) for pin in self.pins().values())

    def save(self) -> None:
        if pins := self.pins():
            write_if_changed(self._path, to_json(PinFile(inputs=(*pins.values(), *self._others)), 1) + b"\n")

    def _room(self, pins: Mapping[str, Pin], besides: InputFile) -> int:
        used = sum(file.size or 0 for pin in pins.values() for file in pin.fetched if file != besides)
        return max(0, self._consent.most_bytes - used)

    @contextmanager
    def _opened(self, wanted: Input, headers: Mapping[str, str]) -> Iterator[requests.Response]:
        def permit(url: str) -> dict[str, str]:
            self._consent.check(url, _label(wanted))
            return {}

        with fetching(self._web, str(wanted.url), permit, headers) as response:
            if response.status_code not in (200, 206):
                gone = "is not there, or no longer" if response.status_code in (404, 410) else "cannot be fetched"
                raise SourceError(f"{_label(wanted)} {gone}: {host(response.url)} answered {response.status_code}")
            yield response

    def _pin_file(self, key: str, wanted: Input, pins: Mapping[str, Pin]) -> Pin:
        blank = InputFile(path="")
        file, kind = self._blobs.save(_label(wanted), partial(self._opened, wanted), blank, self._room(pins, blank))
        return Pin(key=key, commit=str(file.sha256), files=(file,), content_type=kind)

    def _fetch(self, key: str, file: InputFile) -> InputFile:
        wanted, pins = self._wanted[key], self.pins()
        known = file.sha256 or (file.oid if len(file.oid or "") == 64 else None)
        if known and file.size is not None and self._blobs.has(known):
            return replace(file, sha256=known)
        label = f"{wanted.hub}/{file.path}" if wanted.hub else _label(wanted)
        name = digest(pins[key].commit, file.path)
        if kept := self._blobs.recall(name, file):
            return kept
        opened = (
            self._hub.file(wanted.hub, pins[key].commit, file.path) if wanted.hub else partial(self._opened, wanted)
        )
        saved, _ = self._blobs.save(label, opened, file, self._room(pins, file))
        return self._blobs.remember(name, saved)

    def ensure(self) -> None:
        """Fetch again what the pins name and the cache lacks."""
        with self._guard:
            for key, pin in self.pins().items():
                for file in pin.fetched:
                    self._fetch(key, file)

    def fetch(self, missed: Collection[str]) -> bool:
        """Fetch what a run asked for in vain, as far as the pins list it. Returns whether any of it was new."""
        with self._guard:
            pins, new = self.pins(), False
            for key, pin in list(pins.items()):
                for position, file in enumerate(pin.files):
                    if not file.sha256 and f"{key}/{file.path}" in missed:
                        files = list(pins[key].files)
                        files[position], new = self._fetch(key, file), True
                        pins[key] = replace(pin, files=tuple(files))
                        self.save()
            return new

    @property
    def is_unexplored(self) -> bool:
        """Whether it has repositories, and no probe has yet asked for a file of any."""
        repos = [pin for key, pin in self.pins().items() if self._wanted[key].hub]
        return bool(repos) and not any(pin.fetched for pin in repos)

    def added_to(self, lock: Lock) -> Lock:
        data = tuple(replace(pin, files=pin.fetched, card={}) for pin in self.pins().values())
        return replace(lock, data=data) if data else lock

    @cached_property
    def _certificates(self) -> dict[str, Any]:
        """Certificates for the hosts that the run's proxy stands in for.

        They are made anew each time, and trusted nowhere else.
        """
        import trustme

        hosts = {
            public_host(),
            BUCKET_HOST,
            "127.0.0.1",
            "localhost",
            *(urlsplit(one.url).hostname or "" for one in self._wanted.values() if one.url),
        }
        authority = trustme.CA()
        return {
            "hosts": sorted(hosts),
            "hub_host": public_host(),
            "authority": authority.cert_pem.bytes().decode(),
            "certificate": authority.issue_cert(*hosts).private_key_and_cert_chain_pem.bytes().decode(),
        }

    def for_a_run(self, lock: Lock) -> dict[str, Any] | None:
        """Return what inside/servers/input_server.py needs. Only the files of this lock are in its image."""
        if not self._wanted:
            return None
        repos, urls = [], []
        for key, pin in self.pins().items():
            wanted = self._wanted[key]
            files = [asdict(file if file.sha256 in lock.served else replace(file, sha256=None)) for file in pin.files]
            if wanted.hub:
                repos.append(
                    {
                        "key": key,
                        "name": wanted.hub,
                        "revision": wanted.revision,
                        "commit": pin.commit,
                        "card": pin.card,
                        "files": files,
                    }
                )
            else:
                urls.append({"url": wanted.url, "type": pin.content_type, "files": files})
        return {"repos": repos, "urls": urls, **self._certificates}
