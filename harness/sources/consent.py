"""What the user allows this machine to fetch for a recipe or a repository, which a stranger may have written."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

import requests

from harness.base.errors import InputError, SourceError

from .web import Web, host

DEFAULT_MAX_BYTES = 2 << 30
_MAX_REDIRECTS = 10


def _host_of_flag(text: str) -> str:
    """Return the host, with its port if there is one, from a value of --fetch: a host or a whole URL."""
    url = text if "://" in text else f"//{text}"
    return host(url).lower()


@dataclass(frozen=True)
class Consent:
    """The user's permissions. They come only from flags, never from a recipe."""

    hosts: Sequence[str] = ()
    """--fetch: the hosts that this machine may connect to."""
    hub_token: bool = False
    """--hub-token: whether the user's Hugging Face token may be used."""
    max_bytes: int = DEFAULT_MAX_BYTES
    """--max-input: how much may be downloaded."""

    def check(self, url: str, label: str) -> None:
        """Raise InputError unless the user has allowed this URL's host. `label` says what is wanted from there."""
        parts = urlsplit(url)
        allowed_hosts = {_host_of_flag(text) for text in self.hosts}
        is_allowed_host = parts.hostname in allowed_hosts or parts.netloc.lower() in allowed_hosts
        if parts.scheme not in ("http", "https", "git") or not is_allowed_host:
            raise InputError(
                f"{label} comes from {host(url)}. To let this machine connect to it, add --fetch {parts.hostname}"
            )


@contextmanager
def get_untrusted(
    web: Web, url: str, permit: Callable[[str], Mapping[str, str]], headers: Mapping[str, str]
) -> Iterator[requests.Response]:
    """GET an untrusted URL, and check every redirect before following it.

    `permit` is called with each URL, the first included. It raises to refuse it, or returns further headers for it.
    """
    for _ in range(_MAX_REDIRECTS):
        if re.search(r"[@\\]", urlsplit(url).netloc):
            # URL parsers disagree on which host such an address names.
            raise SourceError("an input's server redirected to an address with a user name in it")
        with web.get_anonymously(url, {**permit(url), **headers}) as response:
            if not response.is_redirect:
                yield response
                return
            url = urljoin(url, response.headers["Location"])
    raise SourceError(f"{host(url)} redirects too many times")
