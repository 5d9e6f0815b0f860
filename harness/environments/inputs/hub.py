"""A client for the Hugging Face Hub. It takes the address and the token from where the Hub's own library does."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

import requests

from harness.base.errors import InputError, SourceError
from harness.base.model.inputs import InputFile, Pin
from harness.base.model.values import from_json, to_json
from harness.sources.consent import Consent, get_untrusted
from harness.sources.web import Opener, Web, host

# Where the public Hub keeps its large files.
_STORAGE_DOMAINS = (".hf.co", ".huggingface.co")
_CARD_KEYS = ("cardData", "config", "library_name", "pipeline_tag", "tags")
_DATASET_PREFIX = "datasets/"
_MOST_FILES = 100_000
_STAND_IN_ADVICE = (
    "Or name an open model of the same architecture, for a small stand-in: `--stand-in NAME=OPEN_MODEL` for `try`, "
    "or `tiny: true` and `like: OPEN_MODEL` in a recipe"
)
_WEIGHT_FORMATS = (".safetensors", ".bin")


def public_host() -> str:
    from huggingface_hub import constants

    return host(constants.HUGGINGFACE_CO_URL_HOME)


class HubClient:
    """Pins and downloads repositories. A `name` is "org/model", or "datasets/org/name" for a data set."""

    def __init__(self, web: Web, consent: Consent) -> None:
        from huggingface_hub import get_token

        self._web = web
        self._consent = consent
        self._endpoint = (os.environ.get("HF_ENDPOINT") or f"https://{public_host()}").rstrip("/")
        self._token = None
        if consent.hub_token:
            self._token = get_token()
            if not self._token:
                raise InputError("--hub-token found no token; set HF_TOKEN, or run `hf auth login`")

    def _authorize(self, name: str, url: str) -> dict[str, str]:
        """Check that a URL may be fetched, and return the headers to send. The token goes only to the Hub itself."""
        target = urlsplit(url)
        hub = urlsplit(self._endpoint)
        if (target.scheme, target.netloc) == (hub.scheme, hub.netloc):
            return {"Authorization": f"Bearer {self._token}"} if self._token else {}
        is_public_storage = host(self._endpoint) == public_host() and host(url).endswith(_STORAGE_DOMAINS)
        if not is_public_storage:
            self._consent.check(url, f"the input {name}")
        return {}

    @contextmanager
    def _get(self, name: str, url: str, headers: Mapping[str, str]) -> Iterator[requests.Response]:
        with get_untrusted(self._web, url, partial(self._authorize, name), headers) as response:
            self._check_status(name, response)
            yield response

    def _check_status(self, name: str, response: requests.Response) -> None:
        status = response.status_code
        if status in (401, 403):
            is_gated = response.headers.get("X-Error-Code") == "GatedRepo"
            problem = "is gated" if is_gated else "is gated, is private or does not exist"
            advice = "Your token has no access to it" if self._token else "If you have access, add --hub-token"
            if not name.startswith(_DATASET_PREFIX):
                advice += f". {_STAND_IN_ADVICE}"
            raise InputError(f"on the Hub, the input {name} {problem}. {advice}")
        if status == 404:
            raise InputError(f"the Hub does not have the input {name}, or no longer; check its name and revision")
        if status not in (200, 206):
            raise SourceError(f"the Hub answered {status} for the input {name}; try again later")

    def pin(self, *, key: str, name: str, revision: str | None) -> Pin:
        """Look up the commit and the files of a repository's revision, by default "main"."""
        repository = name if name.startswith(_DATASET_PREFIX) else f"models/{name}"
        quoted_revision = quote(revision or "main", safe="")
        url = f"{self._endpoint}/api/{repository}/revision/{quoted_revision}?blobs=true"
        try:
            with self._get(name, url, {}) as response:
                info = response.json()
            pin = _parse_pin(key, info)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise SourceError(f"the answer of {host(self._endpoint)} for {name} is not in the Hub's format") from None
        if len(pin.files) > _MOST_FILES:
            raise InputError(f"the input {name} has {len(pin.files)} files, and the limit is {_MOST_FILES}")
        return pin

    def weights_size(self, name: str) -> int:
        """Return the bytes of a model's weights, in the first format that it has. It is 0 without a config.json."""
        files = self.pin(key="0" * 12, name=name, revision=None).files
        if not any(file.path == "config.json" for file in files):
            return 0
        at_top = [file for file in files if "/" not in file.path]
        sizes = (sum(file.size or 0 for file in at_top if file.path.endswith(suffix)) for suffix in _WEIGHT_FORMATS)
        return next(filter(None, sizes), 0)

    def file_opener(self, *, name: str, commit: str, path: str) -> Opener:
        """Return the function that starts the download of one file."""
        from huggingface_hub import hf_hub_url

        if ".." in path.split("/"):
            raise InputError(f"the input {name} lists a file outside itself")
        repo_type = "dataset" if name.startswith(_DATASET_PREFIX) else None
        repo_id = name.removeprefix(_DATASET_PREFIX)
        url = hf_hub_url(repo_id, path, repo_type=repo_type, revision=commit, endpoint=self._endpoint)
        return partial(self._get, f"{name} ({path})", url)


def _parse_pin(key: str, info: Any) -> Pin:
    files = []
    for entry in info["siblings"]:
        lfs = entry.get("lfs") or {}
        oid = lfs.get("sha256") or entry.get("blobId")
        files.append(InputFile(path=entry["rfilename"], size=entry.get("size"), oid=oid))
    card = {field: info[field] for field in _CARD_KEYS if info.get(field)}
    pin = Pin(key=key, commit=info["sha"], files=tuple(files), card=_without_links(card))
    # A value is validated only when it is read from JSON.
    return from_json(Pin, to_json(pin))


def _without_links(value: Any) -> Any:
    """Replace each URL in a JSON value by an empty string.

    A model's card links to papers and pictures. No client reads those, and a lock holds no URL.
    """
    if isinstance(value, dict):
        return {key: _without_links(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_links(item) for item in value]
    if isinstance(value, str) and "://" in value:
        return ""
    return value
