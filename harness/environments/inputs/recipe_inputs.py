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
from harness.sources.consent import Consent, get_untrusted
from harness.sources.web import Opener, host

from .blobs import Blobs
from .hub import HubClient, public_host
from .stand_ins import StandInMaker

_PINS_FILE = "inputs.json"
_PINS_FORMAT = 1
_SHA256_HEX_DIGITS = 64


def _key_of(declared: Input) -> str:
    # This is added only for a stand-in, so that the keys of saved pins stay the same.
    stand_in = ["tiny", declared.like] if declared.tiny else []
    return digest(declared.hub, declared.revision, declared.url, *stand_in)[:12]


def _label_of(declared: Input) -> str:
    if declared.hub:
        return declared.hub
    url = declared.url or ""
    filename = posixpath.basename(urlsplit(url).path)
    return f"the input {filename or host(url)}"


def _known_sha256(file: InputFile) -> str | None:
    if file.sha256:
        return file.sha256
    # The Hub names a large file by its SHA-256.
    if file.oid and len(file.oid) == _SHA256_HEX_DIGITS:
        return file.oid
    return None


def _listing(pin: Pin, lock: Lock) -> list[dict[str, Any]]:
    """List a pin's files for the input server. A file that is not in the lock's image is listed without its hash."""
    served = lock.served
    listing = []
    for file in pin.files:
        if file.sha256 not in served:
            file = replace(file, sha256=None)
        listing.append(asdict(file))
    return listing


class RecipeInputs:
    """Pins and fetches the `inputs` of one recipe. Its methods may be called from several threads.

    An input with a URL is downloaded when it is pinned. A Hub repository is pinned to a commit and a list of files,
    and a file is downloaded only after a run has asked for it. A stand-in is made when it is pinned.
    """

    def __init__(
        self,
        inputs: Sequence[Input],
        folder: Path,
        sources: Sources,
        consent: Consent,
        *,
        relock: bool,
        stand_ins: StandInMaker | None = None,
    ) -> None:
        """`folder` holds the recipe's locks. With `relock`, saved pins are replaced."""
        self._inputs = {_key_of(declared): declared for declared in inputs}
        self._path = folder / _PINS_FILE
        self._web = sources.web
        self._consent = consent
        self._relock = relock
        self._stand_ins = stand_ins
        self._blobs = Blobs(sources)
        self._guard = threading.RLock()
        self._pins: dict[str, Pin] | None = None
        # Saved pins of inputs that the recipe no longer has. They are written back.
        self._unused_pins: list[Pin] = []

    @cached_property
    def _hub(self) -> HubClient:
        return HubClient(self._web, self._consent)

    def _read_saved_pins(self) -> dict[str, Pin]:
        if not self._path.exists():
            return {}
        text = self._path.read_bytes().removeprefix(codecs.BOM_UTF8)
        check_format(self._path, text, _PINS_FORMAT)
        try:
            return {pin.key: pin for pin in from_json(PinFile, text).inputs}
        except ValueError:
            raise RecordError(
                f"{self._path} is damaged. Restore it, or delete it to have the inputs pinned anew"
            ) from None

    def pins(self) -> dict[str, Pin]:
        """Return the inputs' pins by key. The first call pins what is not pinned yet."""
        with self._guard:
            if self._pins is None:
                self._pins = self._pin_all()
            return self._pins

    def _pin_all(self) -> dict[str, Pin]:
        if not self._inputs:
            return {}
        saved = self._read_saved_pins()
        self._unused_pins = [pin for key, pin in saved.items() if key not in self._inputs]
        # A file of the recipe may have been edited, so a stand-in from one is made each time.
        unpinned = {
            key: declared
            for key, declared in self._inputs.items()
            if self._relock or key not in saved or declared.config_file
        }
        # No server is contacted unless the user has allowed all of them.
        for declared in unpinned.values():
            if declared.url:
                self._consent.check(str(declared.url), _label_of(declared))
        pins = {key: saved[key] for key in self._inputs if key not in unpinned}
        for key, declared in unpinned.items():
            if declared.tiny:
                pins[key] = self._pin_stand_in(key, declared)
            elif declared.hub:
                pins[key] = self._hub.pin(key=key, name=declared.hub, revision=declared.revision)
            else:
                pins[key] = self._pin_url(key, declared, pins)
        return {key: pins[key] for key in self._inputs}

    @property
    def fetched_count(self) -> int:
        """How many files of the inputs have been fetched."""
        return sum(len(pin.fetched) for pin in self.pins().values())

    def save(self) -> None:
        """Write the pins to the recipe's lock folder, if there are any."""
        pins = self.pins()
        if pins:
            pin_file = PinFile(inputs=(*pins.values(), *self._unused_pins))
            write_if_changed(self._path, to_json(pin_file, indent=1) + b"\n")

    def _room_for(self, new_file: InputFile, pins: Mapping[str, Pin]) -> int:
        """Return how much of --max-input the other fetched files leave."""
        used = sum(file.size or 0 for pin in pins.values() for file in pin.fetched if file != new_file)
        return max(0, self._consent.max_bytes - used)

    @contextmanager
    def _open_url(self, declared: Input, headers: Mapping[str, str]) -> Iterator[requests.Response]:
        label = _label_of(declared)

        def authorize(url: str) -> dict[str, str]:
            self._consent.check(url, label)
            return {}

        with get_untrusted(self._web, str(declared.url), authorize, headers) as response:
            status = response.status_code
            if status not in (200, 206):
                problem = "is not there, or no longer" if status in (404, 410) else "cannot be fetched"
                raise SourceError(f"{label} {problem}: {host(response.url)} answered {status}")
            yield response

    def _pin_url(self, key: str, declared: Input, pins: Mapping[str, Pin]) -> Pin:
        unknown = InputFile(path="")
        opener = partial(self._open_url, declared)
        file, content_type = self._blobs.download(_label_of(declared), opener, unknown, self._room_for(unknown, pins))
        return Pin(key=key, commit=str(file.sha256), files=(file,), content_type=content_type)

    def _pin_stand_in(self, key: str, declared: Input, source_commit: str | None = None) -> Pin:
        assert self._stand_ins
        return self._stand_ins.pin(key, declared, self._hub, source_commit)

    def _restore_stand_in(self, key: str, pin: Pin) -> None:
        if all(self._blobs.has(str(file.sha256)) for file in pin.files):
            return
        declared = self._inputs[key]
        if self._pin_stand_in(key, declared, pin.source_commit).commit != pin.commit:
            advice = "To pin it as it is now, run `repro matrix RECIPE --relock`"
            raise SourceError(f"the stand-in for {declared.hub} now has other bytes than when it was pinned. {advice}")

    def _fetch_file(self, key: str, file: InputFile) -> InputFile:
        """Download one file of an input unless the cache has it, and return it with its hash."""
        declared = self._inputs[key]
        pins = self.pins()
        sha256 = _known_sha256(file)
        if sha256 and file.size is not None and self._blobs.has(sha256):
            return replace(file, sha256=sha256)
        commit = pins[key].commit
        alias = digest(commit, file.path)
        cached = self._blobs.recall(alias, file)
        if cached:
            return cached
        opener: Opener
        if declared.hub:
            label = f"{declared.hub}/{file.path}"
            opener = self._hub.file_opener(name=declared.hub, commit=commit, path=file.path)
        else:
            label = _label_of(declared)
            opener = partial(self._open_url, declared)
        downloaded, _ = self._blobs.download(label, opener, file, self._room_for(file, pins))
        self._blobs.remember(alias, downloaded)
        return downloaded

    def restore_cached_files(self) -> None:
        """Download again the fetched files that the cache has lost."""
        with self._guard:
            for key, pin in self.pins().items():
                if self._inputs[key].tiny:
                    self._restore_stand_in(key, pin)
                    continue
                for file in pin.fetched:
                    self._fetch_file(key, file)

    def fetch(self, missed: Collection[str]) -> bool:
        """Fetch the files that a run asked for and did not get, and say whether any was new.

        Each is named KEY/PATH. A file that the pins do not list is ignored.
        """
        with self._guard:
            pins = self.pins()
            fetched_any = False
            for key, pin in list(pins.items()):
                files = list(pin.files)
                for position, file in enumerate(pin.files):
                    if file.sha256 or f"{key}/{file.path}" not in missed:
                        continue
                    files[position] = self._fetch_file(key, file)
                    pins[key] = replace(pin, files=tuple(files))
                    self.save()
                    fetched_any = True
            return fetched_any

    @property
    def awaits_first_request(self) -> bool:
        """Whether the recipe has Hub repositories, and no probe has yet asked for a file of any."""
        repositories = [pin for key, pin in self.pins().items() if self._inputs[key].hub]
        return bool(repositories) and not any(pin.fetched for pin in repositories)

    def add_to_lock(self, lock: Lock) -> Lock:
        """Return the lock with the inputs' pins, each with only its fetched files."""
        data = tuple(replace(pin, files=pin.fetched, card={}) for pin in self.pins().values())
        if not data:
            return lock
        return replace(lock, data=data)

    @cached_property
    def _certificates(self) -> dict[str, Any]:
        """Certificates for the hosts that the input server imitates in a run.

        They are made for each invocation, and are trusted nowhere else.
        """
        import trustme

        hosts = {public_host(), BUCKET_HOST, "127.0.0.1", "localhost"}
        hosts.update(urlsplit(declared.url).hostname or "" for declared in self._inputs.values() if declared.url)
        authority = trustme.CA()
        return {
            "hosts": sorted(hosts),
            "hub_host": public_host(),
            "authority": authority.cert_pem.bytes().decode(),
            "certificate": authority.issue_cert(*hosts).private_key_and_cert_chain_pem.bytes().decode(),
        }

    def server_settings(self, lock: Lock) -> dict[str, Any] | None:
        """Return what inside/servers/input_server.py needs to serve a lock's files; None if there are no inputs."""
        if not self._inputs:
            return None
        repositories = []
        urls = []
        for key, pin in self.pins().items():
            declared = self._inputs[key]
            files = _listing(pin, lock)
            if declared.hub:
                repository = {
                    "key": key,
                    "name": declared.hub,
                    "revision": declared.revision,
                    "commit": pin.commit,
                    "card": pin.card,
                    "files": files,
                }
                repositories.append(repository)
            else:
                urls.append({"url": declared.url, "type": pin.content_type, "files": files})
        return {"repos": repositories, "urls": urls, **self._certificates}
