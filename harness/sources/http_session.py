"""Our adjustments to the requests library: retries, one TLS context for many connections, and .netrc."""

import ssl
from functools import cache
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry, create_urllib3_context

_CONNECTIONS_PER_HOST = 32


def no_auth(request: requests.PreparedRequest) -> requests.PreparedRequest:
    """Leave a request's headers as they are. Without any `auth`, requests would add credentials from .netrc."""
    return request


class Session(requests.Session):
    """A session that keeps our Authorization header after a redirect on the same host.

    By default, requests replaces it with the credentials from .netrc.
    """

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        must_strip = self.should_strip_auth(response.request.url, prepared_request.url)  # type: ignore[no-untyped-call]
        if must_strip or "Authorization" not in prepared_request.headers:
            super().rebuild_auth(prepared_request, response)  # type: ignore[no-untyped-call]


@cache
def _shared_tls_context(bundle: str) -> ssl.SSLContext:
    """Return a TLS context that trusts a bundle of certificates, and reads it only once.

    urllib3 would read the bundle again for each connection, which takes a tenth of a second.
    """
    context = create_urllib3_context()
    context.load_verify_locations(bundle)
    vars(context)["load_verify_locations"] = lambda *_: None
    return context


class _SharedContextAdapter(HTTPAdapter):
    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        address, settings = super().build_connection_pool_key_attributes(request, verify, cert)
        # A trusted host and a client certificate each change the context, so they cannot share it.
        if isinstance(verify, str) and not cert:
            settings["ssl_context"] = _shared_tls_context(verify)
        return address, settings


def retrying_session() -> Session:
    """Make a session that retries when a server is overloaded, but not when the connection fails."""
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
    session = Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, _SharedContextAdapter(max_retries=retry, pool_maxsize=_CONNECTIONS_PER_HOST))
    return session
