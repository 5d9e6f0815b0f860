"""Everything that we fetch goes through here: one set of certificates, credentials, timeouts and messages."""

import hashlib
import logging
import os
import re
import ssl
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import certifi
import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InsecureRequestWarning, ProtocolError
from urllib3.util import Retry, create_urllib3_context

from harness.base.errors import InputError, SourceError, Unreachable, without_credentials
from harness.base.host.cache import Cache
from harness.base.host.disk import write_if_changed
from harness.base.host.threads import Stop, in_background

from .config import IndexConfig

T = TypeVar("T")
# Makes a GET with these further headers.
Opener = Callable[[Mapping[str, str]], AbstractContextManager[requests.Response]]
# How long an optional source (a registry, PyTorch's index) gets to answer before its fallback is taken.
OPTIONAL_SECONDS = 4
# How often in a row a download may break off without having got further.
_FRUITLESS_TRIES = 3
_log = logging.getLogger(__name__)


def host(url: str) -> str:
    """Return all that a message says of a URL: its path may hold a token too."""
    return urlsplit(url).netloc.rpartition("@")[2]


def promptly(url: str, ask: Callable[[], T]) -> T:
    """Return the answer of an optional source. A name look-up that stalls obeys no socket timeout, hence the thread."""
    try:
        return in_background(ask).result(OPTIONAL_SECONDS)
    except TimeoutError:
        raise Unreachable(f"{host(url)} gave no answer in {OPTIONAL_SECONDS} s") from None


def _as_given(request: requests.PreparedRequest) -> requests.PreparedRequest:
    """Leave a request's headers as they are.

    With any `auth`, requests leaves the headers alone, instead of putting in what .netrc holds.
    """
    return request


@cache
def _trusting(bundle: str) -> ssl.SSLContext:
    """Return the TLS settings for a bundle of certificates.

    urllib3 would read the bundle again for each connection, which takes a tenth of a second.
    """
    context = create_urllib3_context()
    context.load_verify_locations(bundle)
    vars(context)["load_verify_locations"] = lambda *_: None
    return context


def _tag_of(response: requests.Response) -> str:
    """Return the server's word for this very content. A weak one does not vouch for its bytes."""
    tag = response.headers.get("ETag") or response.headers.get("Last-Modified", "")
    return "" if tag.startswith("W/") else tag


def _size_if_it_goes_on(response: requests.Response, have: int, tag: str, size: str) -> str:
    """Return the file's whole size, if a partial answer is of the same file and begins where ours ends.

    Otherwise empty.
    """
    found = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
    is_same = found and int(found[1]) == have and size in ("", found[2]) and _tag_of(response) in ("", tag)
    return found[2] if found and is_same else ""


class _Session(requests.Session):
    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        """Keep our own credentials.

        After a redirect on one host, requests would put what .netrc holds in the place of our token.
        """
        is_kept = not self.should_strip_auth(response.request.url, prepared_request.url)  # type: ignore[no-untyped-call]
        if not (is_kept and "Authorization" in prepared_request.headers):
            super().rebuild_auth(prepared_request, response)  # type: ignore[no-untyped-call]


class _Adapter(HTTPAdapter):
    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        address, settings = super().build_connection_pool_key_attributes(request, verify, cert)
        # A trusted host and a client's certificate each change the context, so they cannot share it.
        if isinstance(verify, str) and not cert:
            settings["ssl_context"] = _trusting(verify)
        return address, settings


class Web:
    def __init__(self, config: IndexConfig, cache: Cache, stop: Stop) -> None:
        self.config, self._cache, self._stop = config, cache, stop
        setting = os.environ.get("REPRO_TIMEOUT") or "30"
        if not (setting.isdecimal() and int(setting)):
            raise InputError(f'REPRO_TIMEOUT is a whole number of seconds, not "{setting}"')
        self.timeout = int(setting)
        self._credentials: dict[tuple[str, str], tuple[str, str]] = {}
        for url in (*config.extras, config.index):
            self.remember_credentials(url)
        retry = Retry(
            connect=0,
            read=False,
            other=0,
            status=3,
            status_forcelist=(429, 500, 502, 503, 504),
            backoff_factor=0.4,
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        self._session, self._impatient = _Session(), _Session()
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, _Adapter(max_retries=retry, pool_maxsize=32))
        if config.trusted_hosts:
            warnings.simplefilter("ignore", InsecureRequestWarning)

    def remember_credentials(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.username or parts.password:
            self._credentials[parts.scheme, host(url)] = unquote(parts.username or ""), unquote(parts.password or "")

    @cached_property
    def certificates(self) -> str:
        """One bundle of the public, the system's and the user's, so that a private index hides no other source."""
        paths = [certifi.where(), ssl.get_default_verify_paths().cafile or "", *self.config.certificates]
        bundle = b"\n".join(Path(path).read_bytes() for path in dict.fromkeys(paths) if os.path.isfile(path))
        bundle = b"\n".join(dict.fromkeys(re.findall(rb"(?s)-----BEGIN .+?-----END [A-Z ]+-----", bundle))) + b"\n"
        path = self._cache.path("index", f"{hashlib.sha256(bundle).hexdigest()[:16]}.pem")
        write_if_changed(path, bundle)
        return str(path)

    def environment(self) -> dict[str, str]:
        """Return the variables for uv, git and the conda solver: the same network set-up, and nothing that would change
        a resolution.
        """
        env = {name: text for name, text in os.environ.items() if not name.startswith(("UV_", "PIP_"))}
        env |= {"SSL_CERT_FILE": self.certificates, "UV_HTTP_TIMEOUT": str(self.timeout), "UV_HTTP_RETRIES": "2"}
        if self.config.proxy:
            env |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), self.config.proxy)
        if self.config.client_certificate:
            env["SSL_CLIENT_CERT"] = self.config.client_certificate
        if self.config.trusted_hosts:
            env["UV_INSECURE_HOST"] = " ".join(self.config.trusted_hosts)
        return env

    @contextmanager
    def _explained(self, url: str) -> Iterator[None]:
        # The library's own messages quote whole URLs, so none is passed on.
        try:
            yield
        except requests.exceptions.SSLError:
            raise SourceError(f"{host(url)}: its certificate is not trusted; name yours in SSL_CERT_FILE") from None
        except requests.exceptions.ProxyError:
            raise Unreachable(f"{host(url)} cannot be reached through the proxy") from None
        except requests.RequestException as error:
            connected = isinstance(error.args and error.args[0], ProtocolError)
            if isinstance(error, requests.ConnectionError) and not connected and "Read timed out" not in str(error):
                raise Unreachable(f"{host(url)} cannot be reached") from None
            raise SourceError(f"{host(url)} stalled for {self.timeout} s or broke off its answer") from None

    def request(
        self,
        url: str,
        *,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        allow: tuple[int, ...] = (),
        stream: bool = False,
        body: object = None,
        retry: bool = True,
    ) -> requests.Response:
        """Return a response with status 200 or one of those allowed."""
        self._stop.check()
        parts, proxy, has_token = urlsplit(url), self.config.proxy, "Authorization" in (headers or {})
        trusted = {host(url), parts.hostname}.intersection(self.config.trusted_hosts)
        with self._explained(url):
            response = (self._session if retry else self._impatient).request(
                method,
                without_credentials(url),
                headers=headers,
                auth=_as_given if has_token else self._credentials.get((parts.scheme, host(url))),
                json=body,
                verify=parts.scheme == "http" or (not trusted and self.certificates),
                cert=self.config.client_certificate,
                proxies={"http": proxy, "https": proxy} if proxy else None,
                timeout=(min(10, self.timeout), self.timeout),
                stream=stream,
            )
        # A query may hold a signature or a token.
        _log.debug("%s %s: %d", method, without_credentials(url).partition("?")[0], response.status_code)
        if response.status_code not in (200, *allow):
            response.close()
            refused = response.status_code in (401, 403, 407)
            advice = "check the credentials that pip or uv has for it" if refused else "try again later"
            raise SourceError(f"{host(url)} answered {response.status_code}; {advice}")
        return response

    @contextmanager
    def anonymous(self, url: str, headers: Mapping[str, str]) -> Iterator[requests.Response]:
        """Make one GET for a stranger: without the user's credentials, and without following a redirect."""
        self._stop.check()
        proxy = self.config.proxy
        with self._explained(url):
            # A session of its own has no cookies.
            response = requests.get(
                url,
                headers={"Accept-Encoding": "identity", **headers},
                auth=_as_given,
                verify=self.certificates,
                proxies={"http": proxy, "https": proxy} if proxy else None,
                timeout=(min(10, self.timeout), self.timeout),
                stream=True,
                allow_redirects=False,
            )
            with response:
                yield response

    def save(
        self,
        opened: Opener,
        path: Path,
        *,
        has_hash: bool,
        watch: Callable[[requests.Response, int], None] | None = None,
    ) -> None:
        """Go on where a connection broke off. `watch` gets the response and the file's size, before each piece.

        Without a hash to check afterwards, or the server's word that the file is the same, it starts over instead.
        """
        path.write_bytes(b"")
        furthest, fruitless, tag, size = 0, 0, "", ""
        while True:
            have = path.stat().st_size if has_hash or tag else 0
            try:
                with opened(
                    {"Range": f"bytes={have}-", **({"If-Range": tag} if tag else {})} if have else {}
                ) as response:
                    # A server that ignores the range, or whose file has changed, sends it all again.
                    if response.status_code != 206:
                        tag, size = _tag_of(response), response.headers.get("Content-Length", "")
                    elif not have:
                        raise SourceError(f"{host(response.url)} sent a part of a file, when asked for all of it")
                    elif not (size := _size_if_it_goes_on(response, have, tag, size)):
                        path.write_bytes(b"")
                        raise SourceError(f"{host(response.url)} sent a part of another file than before")
                    with path.open("ab" if response.status_code == 206 else "wb") as file:
                        for piece in response.iter_content(1 << 16):
                            self._stop.check()
                            if watch:
                                watch(response, file.tell() + len(piece))
                            file.write(piece)
                    if response.status_code == 206 and str(path.stat().st_size) != size:
                        raise SourceError(f"{host(response.url)} sent only a part of a file")
                return
            except SourceError:
                fruitless = 0 if path.stat().st_size > furthest else fruitless + 1
                furthest = max(furthest, path.stat().st_size)
                if not furthest or fruitless >= _FRUITLESS_TRIES:
                    raise
                time.sleep(fruitless)

    def download(self, url: str, path: Path, sha256: str | None, headers: Mapping[str, str] | None = None) -> str:
        """Save a file, check it against its hash if one is known, and return the hash."""

        @contextmanager
        def opened(more: Mapping[str, str]) -> Iterator[requests.Response]:
            wanted = {**(headers or {}), "Accept-Encoding": "identity", **more}
            with self.request(url, headers=wanted, allow=(206,), stream=True) as response, self._explained(url):
                yield response

        self.save(opened, path, has_hash=bool(sha256))
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if sha256 and found != sha256:
            raise SourceError(f"{host(url)} served {path.name} with the wrong hash, so it was not used")
        return found
