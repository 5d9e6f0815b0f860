"""Serve a recipe's inputs on the run's loopback: as the Hub, as a proxy, and at their own ports if they are local.

A listed file that has not been fetched yet is noted as missed. The run then ends, and the host fetches the file.
"""

from __future__ import annotations

import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from ..events import BUCKET_HOST, INPUTS, MISSED, SERVICES, UNSERVED, VIEWER_HOST
from .hub import Answer, Hub, UnknownInput

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_LOCAL = ("localhost", "127.0.0.1", "::1", "repro")
_CERTIFICATE, _AUTHORITY = SERVICES + "/server.pem", SERVICES + "/authority.pem"


def _note(path: str, text: str) -> None:
    with open(path, "a") as file:
        file.write(json.dumps(text) + "\n")


def _place(address: str) -> tuple[str, str, int, str]:
    parts = urlsplit(address)
    host = "127.0.0.1" if parts.hostname in _LOCAL else parts.hostname or ""
    port = parts.port or (443 if parts.scheme == "https" else 80)
    return parts.scheme, host, port, unquote((parts.path or "/") + ("?" + parts.query if parts.query else ""))


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, inputs: dict[str, Any], address: tuple[str, int], origin: str | None) -> None:
        """Listen for one origin. `origin` is None for the one that is both the Hub and the proxy."""
        super().__init__(address, _Handler)
        self.inputs, self.origin, self.hub = inputs, origin, Hub(inputs["repos"])
        self.urls = {_place(one["url"]): one for one in inputs["urls"]}

    def handle_error(self, *_: Any) -> None:
        """Say nothing when a client hangs up."""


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
            self._secure()

    def _secure(self) -> None:
        import ssl

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(_CERTIFICATE)
        try:
            self.request = context.wrap_socket(self.request, server_side=True)
        except OSError:
            _note(UNSERVED, f"{self._origin}, whose client does not trust SSL_CERT_FILE")
            raise
        super().setup()

    def do_CONNECT(self) -> None:
        self._origin = "https://" + self.path
        if _place(self._origin)[1] not in self.server.inputs["hosts"]:
            self._refuse(_place(self._origin)[1])
            return
        self.send_response(200)
        self.end_headers()
        self._secure()
        self.close_connection = False

    def _refuse(self, wanted: str) -> None:
        _note(UNSERVED, wanted)
        self._send(Answer(403, {}, b"The run has no network, and this is not among the recipe's inputs."))

    def _answer(self) -> Answer:
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0)).decode(errors="replace")
        address = self.path if "://" in self.path.partition("?")[0][:8] else (self._origin or "") + self.path
        named = self.server.urls.get(_place(address)) if self.command in ("GET", "HEAD") else None
        if named:
            return Answer(200, {"Content-Type": named["type"]}, file=named["files"][0])
        parts = urlsplit(address)
        is_converted = parts.hostname == BUCKET_HOST and parts.path.startswith("/huggingface-nlp/cache/datasets/")
        if is_converted or parts.hostname == VIEWER_HOST:
            return Answer(404, {})
        if parts.hostname not in (None, self.server.inputs["hub_host"]):
            raise UnknownInput(f"url: {address}")
        return self.server.hub.answer(
            parts.path, json.loads(body) if body[:1] == "{" else parse_qs(parts.query or body)
        )

    def do_GET(self) -> None:
        try:
            answer = self._answer()
        except UnknownInput as wanted:
            self._refuse(str(wanted))
            return
        file = answer.file
        if file and not file["sha256"] and (self.command == "GET" or file["size"] is None or not file["oid"]):
            _note(MISSED, f"{answer.pin}/{file['path']}")
            answer = Answer(503, {}, b"This file is being fetched. Run the probe again.")
        self._send(answer)

    do_HEAD = do_POST = do_PUT = do_DELETE = do_PATCH = do_GET

    def _send(self, answer: Answer) -> None:
        size = answer.file["size"] if answer.file else len(answer.body)
        first, end, status, headers = 0, size, answer.status, {**answer.headers, "Accept-Ranges": "bytes"}
        wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if answer.file and wanted and (wanted[1] or wanted[2]):
            first = int(wanted[1]) if wanted[1] else max(0, size - int(wanted[2]))
            end = min(size, int(wanted[2]) + 1) if wanted[1] and wanted[2] else size
            status, first = (206, first) if first < end else (416, end)
            headers["Content-Range"] = f"bytes {first}-{end - 1}/{size}" if status == 206 else f"bytes */{size}"
        self.send_response(status)
        for name, text in {**headers, "Content-Length": str(end - first)}.items():
            self.send_header(name, text)
        self.end_headers()
        if self.command == "HEAD":
            return
        if not answer.file:
            self.wfile.write(answer.body)
        elif end > first:
            with open(f"{INPUTS}/{answer.file['sha256']}", "rb") as content:
                self.connection.sendfile(content, first, end - first)


def _environment(address: str) -> dict[str, str]:
    proxies = {"http_proxy": address, "https_proxy": address, "no_proxy": ",".join(_LOCAL)}
    return {
        **proxies,
        **{name.upper(): text for name, text in proxies.items()},
        **dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"), _AUTHORITY),
        "HF_ENDPOINT": address,
        # The clients' own calls home, which no script asked for.
        **dict.fromkeys(("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_XET", "DISABLE_SAFETENSORS_CONVERSION"), "1"),
    }


def start(inputs: dict[str, Any]) -> int:
    """Serve from a child in a session of its own, point this process's environment at it, and return its pid."""
    for path, text in ((_CERTIFICATE, inputs["certificate"]), (_AUTHORITY, inputs["authority"])):
        with open(path, "w") as file:
            file.write(text)
    places = {_place(one["url"])[:3] for one in inputs["urls"]}
    servers = [
        _Server(inputs, (host, port), f"{scheme}://{host}:{port}")
        for scheme, host, port in places
        if host == "127.0.0.1" and port >= 1024
    ]
    servers.append(_Server(inputs, ("127.0.0.1", 0), None))
    os.environ.update(_environment(f"http://127.0.0.1:{servers[-1].server_port}"))
    child = os.fork()
    if child:
        for server in servers:
            server.socket.close()
        return child
    try:
        os.setsid()
        for descriptor in range(3):
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        for server in servers[:-1]:
            threading.Thread(target=server.serve_forever, daemon=True).start()
        servers[-1].serve_forever()
    finally:
        os._exit(1)
