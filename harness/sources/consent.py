"""A recipe says what it wants. Only the user says whom the host may call, with what, and for how much."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

import requests

from harness.base.errors import InputError, SourceError

from .web import Web, host

USUAL_LIMIT = 2 << 30
_MOST_REDIRECTS = 10


@dataclass(frozen=True)
class Consent:
    hosts: Sequence[str] = ()
    hub_token: bool = False
    most_bytes: int = USUAL_LIMIT

    def check(self, url: str, label: str) -> None:
        parts = urlsplit(url)
        named = {host(one if "://" in one else f"//{one}").lower() for one in self.hosts}
        if parts.scheme not in ("http", "https", "git") or not {parts.hostname, parts.netloc.lower()} & named:
            raise InputError(
                f"{label} comes from {host(url)}. To let this machine call it, add --fetch {parts.hostname}"
            )


@contextmanager
def fetching(
    web: Web, url: str, permit: Callable[[str], Mapping[str, str]], headers: Mapping[str, str]
) -> Iterator[requests.Response]:
    """Make a function that GETs an address.

    Each redirect is put to `permit`, which raises or gives the headers for it.
    """
    for _ in range(_MOST_REDIRECTS):
        if re.search(r"[@\\]", urlsplit(url).netloc):
            # Parsers disagree on which host that names.
            raise SourceError("an input's server redirected to an address with a user name in it")
        with web.anonymous(url, {**permit(url), **headers}) as response:
            if not response.is_redirect:
                yield response
                return
            url = urljoin(url, response.headers["Location"])
    raise SourceError(f"{host(url)} redirects without end")
