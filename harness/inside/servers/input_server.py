"""Serve a recipe's inputs on the run's loopback: as the Hub, as a proxy, and at their own ports if they are local.

A request for a listed file that the host has not fetched yet is logged as missed. The run then ends, and the host
fetches the file.
"""

from __future__ import annotations

import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from ..events import BUCKET_HOST, INPUTS, MISSED, SERVICES, UNSERVED, VIEWER_HOST
from .hub import Hub, Response, UnknownInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_LOOPBACK = "127.0.0.1"
_LOCAL_HOSTS = ("localhost", _LOOPBACK, "::1", "repro")
_FIRST_UNPRIVILEGED_PORT = 1024
_CERTIFICATE = SERVICES + "/server.pem"
_AUTHORITY = SERVICES + "/authority.pem"


def _append_line(path: str, text: str) -> None:
    with open(path, "a") as file:
        file.write(json.dumps(text) + "\n")


def _origin_of(url: str) -> tuple[str, str, int]:
    """Return a URL's scheme, host and port. Every name for this machine becomes 127.0.0.1."""
    parts = urlsplit(url)
    host = parts.hostname or ""
    if host in _LOCAL_HOSTS:
        host = _LOOPBACK
    default_port = 443 if parts.scheme == "https" else 80
    return parts.scheme, host, parts.port or default_port


def _url_key(url: str) -> tuple[object, str]:
    """Return a key that is equal for the different ways to write one URL."""
    parts = urlsplit(url)
    target = parts.path or "/"
    if parts.query:
        target += "?" + parts.query
    return _origin_of(url), unquote(target)


def _is_converted_dataset(url: str) -> bool:
    """Return whether `load_dataset` is asking for a converted copy of a dataset, which it does not need."""
    parts = urlsplit(url)
    if parts.hostname == BUCKET_HOST:
        return parts.path.startswith("/huggingface-nlp/cache/datasets/")
    return parts.hostname == VIEWER_HOST


def _requested_range(header: str, size: int) -> tuple[int, int] | None:
    """Return the start and the exclusive end that a Range header asks for, or None if it asks for no single range."""
    # "bytes=2-5" is bytes 2 to 5 inclusive, "bytes=2-" is from 2 to the end, and "bytes=-5" is the last five.
    match = re.fullmatch(r"bytes=(\d*)-(\d*)", header)
    if not match:
        return None
    first, last = match.groups()
    if first and last:
        return int(first), min(size, int(last) + 1)
    if first:
        return int(first), size
    if last:
        return max(0, size - int(last)), size
    return None


class _Server(ThreadingHTTPServer):
    """Listens for one local origin. The server whose `origin` is None is both the Hub and the proxy."""

    request_queue_size = 128

    def __init__(self, inputs: dict[str, Any], address: tuple[str, int], origin: str | None) -> None:
        super().__init__(address, _Handler)
        self.inputs = inputs
        self.origin = origin
        self.hub = Hub(inputs["repos"])
        self.url_inputs = {_url_key(url_input["url"]): url_input for url_input in inputs["urls"]}

    def handle_error(self, *_: Any) -> None:
        """Print nothing when a client disconnects."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def log_message(self, *_: Any) -> None:
        pass

    def setup(self) -> None:
        super().setup()
        self._origin = self.server.origin
        if self._origin and self._origin.startswith("https"):
            self._start_tls()

    def _start_tls(self) -> None:
        import ssl

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(_CERTIFICATE)
        try:
            self.request = context.wrap_socket(self.request, server_side=True)
        except OSError:
            _append_line(UNSERVED, f"{self._origin}, whose client does not trust SSL_CERT_FILE")
            raise
        super().setup()

    def do_CONNECT(self) -> None:
        """Accept a tunnel as a proxy does, and then play the part of the remote host."""
        self._origin = "https://" + self.path
        _, host, _ = _origin_of(self._origin)
        if host not in self.server.inputs["hosts"]:
            self._refuse(host)
            return
        self.send_response(200)
        self.end_headers()
        self._start_tls()
        self.close_connection = False

    def do_GET(self) -> None:
        try:
            response = self._find_response()
        except UnknownInput as error:
            self._refuse(str(error))
            return
        if response.file and self._must_be_fetched(response.file):
            _append_line(MISSED, f"{response.input_key}/{response.file['path']}")
            response = Response(503, {}, b"This file is being fetched. Run the probe again.")
        self._send(response)

    do_HEAD = do_POST = do_PUT = do_DELETE = do_PATCH = do_GET

    def _must_be_fetched(self, file: dict[str, Any]) -> bool:
        if file["sha256"]:
            return False
        # The listing is enough to answer a HEAD request, if it has the file's size and hash.
        return self.command == "GET" or file["size"] is None or not file["oid"]

    def _refuse(self, requested: str) -> None:
        _append_line(UNSERVED, requested)
        self._send(Response(403, {}, b"The run has no network, and this is not among the recipe's inputs."))

    def _requested_url(self) -> str:
        # A client sends a whole URL to a proxy, and only the path to a server.
        is_whole_url = "://" in self.path.partition("?")[0][: len("https://")]
        if is_whole_url:
            return self.path
        return (self._origin or "") + self.path

    def _find_response(self) -> Response:
        body_length = int(self.headers.get("Content-Length") or 0)
        body = self.rfile.read(body_length).decode(errors="replace")
        url = self._requested_url()
        if self.command in ("GET", "HEAD"):
            url_input = self.server.url_inputs.get(_url_key(url))
            if url_input:
                return Response(200, {"Content-Type": url_input["type"]}, file=url_input["files"][0])
        if _is_converted_dataset(url):
            return Response(404, {})
        parts = urlsplit(url)
        if parts.hostname not in (None, self.server.inputs["hub_host"]):
            raise UnknownInput(f"url: {url}")
        if body.startswith("{"):
            return self.server.hub.respond(parts.path, json.loads(body))
        return self.server.hub.respond(parts.path, parse_qs(parts.query or body))

    def _send_headers(self, status: int, headers: dict[str, str], content_length: int) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(content_length)}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, response: Response) -> None:
        headers = {**response.headers, "Accept-Ranges": "bytes"}
        if response.file:
            self._send_file(response.file, response.status, headers)
            return
        self._send_headers(response.status, headers, len(response.body))
        if self.command != "HEAD":
            self.wfile.write(response.body)

    def _send_file(self, file: dict[str, Any], status: int, headers: dict[str, str]) -> None:
        size = file["size"]
        requested_range = _requested_range(self.headers.get("Range", ""), size)
        start, end = requested_range or (0, size)
        if requested_range:
            if start >= end:
                self._send_headers(416, {**headers, "Content-Range": f"bytes */{size}"}, 0)
                return
            status = 206
            headers = {**headers, "Content-Range": f"bytes {start}-{end - 1}/{size}"}
        self._send_headers(status, headers, end - start)
        if self.command != "HEAD" and end > start:
            with open(f"{INPUTS}/{file['sha256']}", "rb") as content:
                self.connection.sendfile(content, start, end - start)


def _client_environment(server_url: str) -> dict[str, str]:
    """Return the variables that send a probe's HTTP clients to our server."""
    proxies = {"http_proxy": server_url, "https_proxy": server_url, "no_proxy": ",".join(_LOCAL_HOSTS)}
    return {
        **proxies,
        **{name.upper(): value for name, value in proxies.items()},
        "SSL_CERT_FILE": _AUTHORITY,
        "REQUESTS_CA_BUNDLE": _AUTHORITY,
        "CURL_CA_BUNDLE": _AUTHORITY,
        "HF_ENDPOINT": server_url,
        # These turn off requests that the clients make by themselves, and that no script asked for.
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_HUB_DISABLE_XET": "1",
        "DISABLE_SAFETENSORS_CONVERSION": "1",
    }


def _local_servers(inputs: dict[str, Any]) -> list[_Server]:
    """Listen at the port of each input whose URL is on this machine, since clients do not use the proxy for those."""
    servers = []
    for scheme, host, port in {_origin_of(url_input["url"]) for url_input in inputs["urls"]}:
        if host == _LOOPBACK and port >= _FIRST_UNPRIVILEGED_PORT:
            servers.append(_Server(inputs, (host, port), origin=f"{scheme}://{host}:{port}"))
    return servers


def start(inputs: dict[str, Any]) -> int:
    """Start the server in a child with its own session, point this process's environment at it, and return its pid."""
    for path, pem in ((_CERTIFICATE, inputs["certificate"]), (_AUTHORITY, inputs["authority"])):
        with open(path, "w") as file:
            file.write(pem)
    local_servers = _local_servers(inputs)
    proxy = _Server(inputs, (_LOOPBACK, 0), origin=None)
    os.environ.update(_client_environment(f"http://{_LOOPBACK}:{proxy.server_port}"))
    child = os.fork()
    if child:
        for server in (*local_servers, proxy):
            server.socket.close()
        return child
    try:
        os.setsid()
        for standard_descriptor in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), standard_descriptor)
        for server in local_servers:
            threading.Thread(target=server.serve_forever, daemon=True).start()
        proxy.serve_forever()
    finally:
        os._exit(1)
