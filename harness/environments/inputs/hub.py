"""The Hugging Face Hub, at the address and with the token that its own library has."""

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
from harness.sources.consent import Consent, fetching
from harness.sources.web import Opener, Web, host

# Where the public Hub keeps its large files.
_OWN_DOMAINS = (".hf.co", ".huggingface.co")
_CARD_KEYS = ("cardData", "config", "library_name", "pipeline_tag", "tags")
_MOST_FILES = 100_000


def public_host() -> str:
    from huggingface_hub import constants

    return host(constants.HUGGINGFACE_CO_URL_HOME)


class HubClient:
    def __init__(self, web: Web, consent: Consent) -> None:
        from huggingface_hub import get_token

        self._web, self._consent = web, consent
        self._endpoint = (os.environ.get("HF_ENDPOINT") or f"https://{public_host()}").rstrip("/")
        self._token = get_token() if consent.hub_token else None
        if consent.hub_token and not self._token:
            raise InputError("--hub-token found no token; set HF_TOKEN, or run `hf auth login`")

    def _permit(self, name: str, url: str) -> dict[str, str]:
        if urlsplit(url)[:2] == urlsplit(self._endpoint)[:2]:
            return {"Authorization": f"Bearer {self._token}"} if self._token else {}
        if host(self._endpoint) != public_host() or not host(url).endswith(_OWN_DOMAINS):
            self._consent.check(url, f"the input {name}")
        return {}

    @contextmanager
    def _get(self, name: str, url: str, headers: Mapping[str, str]) -> Iterator[requests.Response]:
        with fetching(self._web, url, partial(self._permit, name), headers) as response:
            status, code = response.status_code, response.headers.get("X-Error-Code")
            if status in (401, 403):
                what = "is gated" if code == "GatedRepo" else "is gated, is private or does not exist"
                advice = "Your token has no access to it" if self._token else "If you have access, add --hub-token"
                raise InputError(f"on the Hub, the input {name} {what}. {advice}")
            if status == 404:
                raise InputError(f"the Hub does not have the input {name}, or no longer; check its name and revision")
            if status not in (200, 206):
                raise SourceError(f"the Hub answered {status} for the input {name}; try again later")
            yield response

    def pin(self, key: str, name: str, revision: str | None) -> Pin:
        api = f"{self._endpoint}/api/{name if name.startswith('datasets/') else 'models/' + name}"
        try:
            with self._get(name, f"{api}/revision/{quote(revision or 'main', safe='')}?blobs=true", {}) as response:
                info = response.json()
            files = [
                InputFile(
                    path=one["rfilename"],
                    size=one.get("size"),
                    oid=(one.get("lfs") or {}).get("sha256") or one.get("blobId"),
                )
                for one in info["siblings"]
            ]
            card = {field: info[field] for field in _CARD_KEYS if info.get(field)}
            pin = from_json(
                Pin, to_json(Pin(key=key, commit=info["sha"], files=tuple(files), card=_without_links(card)))
            )
        except (ValueError, KeyError, TypeError, AttributeError):
            raise SourceError(f"{host(self._endpoint)} does not answer for {name} as the Hub does") from None
        if len(files) > _MOST_FILES:
            raise InputError(f"the input {name} has {len(files)} files, and the limit is {_MOST_FILES}")
        return pin

    def file(self, name: str, commit: str, path: str) -> Opener:
        from huggingface_hub import hf_hub_url

        kind, repo = ("dataset", name.removeprefix("datasets/")) if name.startswith("datasets/") else (None, name)
        if ".." in path.split("/"):
            raise InputError(f"the input {name} lists a file outside itself")
        url = hf_hub_url(repo, path, repo_type=kind, revision=commit, endpoint=self._endpoint)
        return partial(self._get, f"{name} ({path})", url)


def _without_links(item: Any) -> Any:
    """Take the addresses out of what the Hub says.

    A model's card links to papers and pictures, which no client reads and a lock does not hold.
    """
    if isinstance(item, dict):
        return {key: _without_links(part) for key, part in item.items()}
    if isinstance(item, list):
        return list(map(_without_links, item))
    return "" if isinstance(item, str) and "://" in item else item
