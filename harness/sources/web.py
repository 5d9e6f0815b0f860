"""The HTTP client that every source uses: one set of certificates, credentials, timeouts and error messages."""

import hashlib
import logging
import os
import re
import ssl
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

import certifi
import requests
from urllib3.exceptions import InsecureRequestWarning, ProtocolError

from harness.base.errors import InputError, SourceError, Unreachable, without_credentials
from harness.base.host.cache import Cache
from harness.base.host.disk import write_if_changed
from harness.base.host.threads import Stop, in_background

from .config import IndexConfig
from .http_session import Session, no_auth, retrying_session

T = TypeVar("T")
# Makes a GET request for one file, with these further headers.
Opener = Callable[[Mapping[str, str]], AbstractContextManager[requests.Response]]
# Is called before each chunk of a download is written, with the response and the size that the file will then have.
ChunkCallback = Callable[[requests.Response, int], None]

# How long an optional source (a registry, PyTorch's index) gets to answer before its fallback is used.
_OPTIONAL_SOURCE_SECONDS = 4
_MAX_CONNECT_SECONDS = 10
# How often in a row a download may break off without getting further than before.
_MAX_TRIES_WITHOUT_PROGRESS = 3
_CHUNK_BYTES = 1 << 16

_PEM_BLOCK = re.compile(rb"(?s)-----BEGIN .+?-----END [A-Z ]+-----")
# `bytes 100-199/200`
_CONTENT_RANGE = re.compile(r"bytes (?P<start>\d+)-\d+/(?P<total>\d+)")

_log = logging.getLogger(__name__)


def host(url: str) -> str:
    """Return a URL's host and port. Messages show only this, since the path may also hold a token."""
    return urlsplit(url).netloc.rpartition("@")[2]


def call_with_short_timeout(url: str, ask: Callable[[], T]) -> T:
    """Call `ask`, and raise Unreachable if it takes more than a few seconds. This is for optional sources."""
    try:
        # A DNS look-up that stalls ignores socket timeouts, so this needs a thread.
        return in_background(ask).result(_OPTIONAL_SOURCE_SECONDS)
    except TimeoutError:
        raise Unreachable(f"{host(url)} gave no answer in {_OPTIONAL_SOURCE_SECONDS} s") from None


def _read_timeout_setting() -> int:
    setting = os.environ.get("REPRO_TIMEOUT") or "30"
    if not setting.isdecimal() or int(setting) == 0:
        raise InputError(f'REPRO_TIMEOUT must be a whole number of seconds above 0, not "{setting}"')
    return int(setting)


def _never_connected(error: requests.RequestException) -> bool:
    """Tell a failure to connect from a connection that broke. requests raises ConnectionError for both."""
    if not isinstance(error, requests.ConnectionError):
        return False
    if error.args and isinstance(error.args[0], ProtocolError):
        return False
    return "Read timed out" not in str(error)


def _strong_validator(response: requests.Response) -> str:
    """Return the ETag or date that identifies this exact content, or "". A weak ETag does not promise equal bytes."""
    validator = response.headers.get("ETag") or response.headers.get("Last-Modified", "")
    if validator.startswith("W/"):
        return ""
    return validator


class _ResumableDownload:
    """Saves one file, and continues with a range request where a connection broke off."""

    def __init__(self, opener: Opener, path: Path, stop: Stop, *, has_hash: bool, watch: ChunkCallback | None) -> None:
        self._opener = opener
        self._path = path
        self._stop = stop
        self._has_hash = has_hash
        self._watch = watch
        # These two are as the server's headers gave them, and empty while unknown.
        self._validator = ""
        self._total_size = ""

    def run(self) -> None:
        self._path.write_bytes(b"")
        largest_size = 0
        tries_without_progress = 0
        while True:
            try:
                self._try_once()
                return
            except SourceError:
                size = self._saved_size()
                if size > largest_size:
                    largest_size = size
                    tries_without_progress = 0
                else:
                    tries_without_progress += 1
                if largest_size == 0 or tries_without_progress >= _MAX_TRIES_WITHOUT_PROGRESS:
                    raise
                time.sleep(tries_without_progress)

    def _saved_size(self) -> int:
        return self._path.stat().st_size

    def _try_once(self) -> None:
        can_resume = self._has_hash or self._validator
        offset = self._saved_size() if can_resume else 0
        headers = {}
        if offset:
            headers["Range"] = f"bytes={offset}-"
            if self._validator:
                headers["If-Range"] = self._validator

        with self._opener(headers) as response:
            if response.status_code == HTTPStatus.PARTIAL_CONTENT:
                self._append_part(response, offset)
            else:
                # A server that ignores the range, or whose file has changed, sends everything again.
                self._validator = _strong_validator(response)
                self._total_size = response.headers.get("Content-Length", "")
                self._write(response, mode="wb")

    def _append_part(self, response: requests.Response, offset: int) -> None:
        if not offset:
            raise SourceError(f"{host(response.url)} sent a part of a file, when asked for all of it")
        self._total_size = self._total_size_if_continues(response, offset)
        if not self._total_size:
            self._path.write_bytes(b"")
            raise SourceError(f"{host(response.url)} sent a part that does not continue the interrupted download")
        self._write(response, mode="ab")
        if str(self._saved_size()) != self._total_size:
            raise SourceError(f"{host(response.url)} sent only a part of a file")

    def _total_size_if_continues(self, response: requests.Response, offset: int) -> str:
        """Return the file's total size if this part is of the same file and starts at `offset`, and otherwise ""."""
        content_range = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
        if not content_range or int(content_range["start"]) != offset:
            return ""
        if self._total_size not in ("", content_range["total"]):
            return ""
        if _strong_validator(response) not in ("", self._validator):
            return ""
        return content_range["total"]

    def _write(self, response: requests.Response, mode: str) -> None:
        with self._path.open(mode) as file:
            for chunk in response.iter_content(_CHUNK_BYTES):
                self._stop.check()
                if self._watch:
                    self._watch(response, file.tell() + len(chunk))
                file.write(chunk)


class Web:
    """An HTTP client with the user's proxy, certificates and index credentials.

    A failure raises SourceError, whose message names the host but never the whole URL.
    """

    def __init__(self, config: IndexConfig, cache: Cache, stop: Stop) -> None:
        self.config = config
        self.timeout = _read_timeout_setting()
        self._cache = cache
        self._stop = stop
        # The user and password for each scheme and host.
        self._credentials: dict[tuple[str, str], tuple[str, str]] = {}
        for url in (*config.extras, config.index):
            self.remember_credentials(url)
        self._session = retrying_session()
        self._session_without_retries = Session()
        if config.trusted_hosts:
            warnings.simplefilter("ignore", InsecureRequestWarning)

    def remember_credentials(self, url: str) -> None:
        """If a URL holds a user or password, use them for later requests with the same scheme, host and port."""
        parts = urlsplit(url)
        if parts.username or parts.password:
            user = unquote(parts.username or "")
            password = unquote(parts.password or "")
            self._credentials[parts.scheme, host(url)] = (user, password)

    @cached_property
    def certificates(self) -> str:
        """The path of one bundle with the public, the system's and the user's certificates.

        With only the user's bundle, a private index would work, but the public sources would not.
        """
        paths = [certifi.where(), ssl.get_default_verify_paths().cafile or "", *self.config.certificates]
        contents = [Path(path).read_bytes() for path in dict.fromkeys(paths) if os.path.isfile(path)]
        distinct_blocks = dict.fromkeys(_PEM_BLOCK.findall(b"\n".join(contents)))
        bundle = b"\n".join(distinct_blocks) + b"\n"
        bundle_path = self._cache.path("index", f"{hashlib.sha256(bundle).hexdigest()[:16]}.pem")
        write_if_changed(bundle_path, bundle)
        return str(bundle_path)

    def environment(self) -> dict[str, str]:
        """Return the environment for uv, git and the conda solver.

        It has our network settings, and none of the user's variables that could change a resolution.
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

    def _proxies(self) -> dict[str, str] | None:
        if not self.config.proxy:
            return None
        return {"http": self.config.proxy, "https": self.config.proxy}

    def _connect_and_read_timeouts(self) -> tuple[int, int]:
        return min(_MAX_CONNECT_SECONDS, self.timeout), self.timeout

    def _verify_setting(self, url: str) -> str | bool:
        """Return the `verify` argument for requests: our bundle, or False for a host that the user trusts."""
        parts = urlsplit(url)
        if parts.scheme == "http":
            # Plain HTTP needs no bundle. True keeps the check on, in case of a redirect to HTTPS.
            return True
        if host(url) in self.config.trusted_hosts or parts.hostname in self.config.trusted_hosts:
            return False
        return self.certificates

    @contextmanager
    def _translated_errors(self, url: str) -> Iterator[None]:
        # The library's own messages quote whole URLs, so none is passed on.
        try:
            yield
        except requests.exceptions.SSLError:
            advice = "set SSL_CERT_FILE to a file with your CA certificate"
            raise SourceError(f"{host(url)}: its certificate is not trusted; {advice}") from None
        except requests.exceptions.ProxyError:
            raise Unreachable(f"{host(url)} cannot be reached through the proxy") from None
        except requests.RequestException as error:
            if _never_connected(error):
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
        """Send a request with the user's credentials. Raises SourceError unless the status is 200 or in `allow`."""
        self._stop.check()
        session = self._session if retry else self._session_without_retries
        stored_credentials = self._credentials.get((urlsplit(url).scheme, host(url)))
        has_token = "Authorization" in (headers or {})
        auth = no_auth if has_token else stored_credentials
        with self._translated_errors(url):
            response = session.request(
                method,
                without_credentials(url),
                headers=headers,
                auth=auth,
                json=body,
                verify=self._verify_setting(url),
                cert=self.config.client_certificate,
                proxies=self._proxies(),
                timeout=self._connect_and_read_timeouts(),
                stream=stream,
            )
        status = response.status_code
        # The query may hold a signature or a token.
        url_without_query = without_credentials(url).partition("?")[0]
        _log.debug("%s %s: %d", method, url_without_query, status)
        if status == HTTPStatus.OK or status in allow:
            return response
        response.close()
        if status in (401, 403, 407):
            raise SourceError(f"{host(url)} answered {status}; check the credentials that pip or uv has for it")
        raise SourceError(f"{host(url)} answered {status}; try again later")

    @contextmanager
    def get_anonymously(self, url: str, headers: Mapping[str, str]) -> Iterator[requests.Response]:
        """GET an untrusted URL, without the user's credentials and without following a redirect."""
        self._stop.check()
        with self._translated_errors(url):
            # `requests.get` makes a new session, which has no cookies.
            response = requests.get(
                url,
                headers={"Accept-Encoding": "identity", **headers},
                auth=no_auth,
                verify=self.certificates,
                proxies=self._proxies(),
                timeout=self._connect_and_read_timeouts(),
                stream=True,
                allow_redirects=False,
            )
            with response:
                yield response

    def save(self, opener: Opener, path: Path, *, has_hash: bool, watch: ChunkCallback | None = None) -> None:
        """Save a response to a file, and continue where a connection broke off.

        Parts are joined only if the caller checks a hash afterwards (`has_hash`), or if the server confirms that the
        file is the same. Otherwise the download starts again.
        """
        _ResumableDownload(opener, path, self._stop, has_hash=has_hash, watch=watch).run()

    def download(self, url: str, path: Path, sha256: str | None, headers: Mapping[str, str] | None = None) -> str:
        """Save a file, check it against its hash if that is known, and return its hash."""

        @contextmanager
        def opener(range_headers: Mapping[str, str]) -> Iterator[requests.Response]:
            all_headers = {**(headers or {}), "Accept-Encoding": "identity", **range_headers}
            response = self.request(url, headers=all_headers, allow=(HTTPStatus.PARTIAL_CONTENT,), stream=True)
            with response, self._translated_errors(url):
                yield response

        self.save(opener, path, has_hash=bool(sha256))
        with path.open("rb") as file:
            actual_sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        if sha256 and actual_sha256 != sha256:
            raise SourceError(f"{host(url)} served {path.name} with the wrong hash, so it was not used")
        return actual_sha256
