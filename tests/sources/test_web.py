import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.base.errors import SourceError
from harness.sources.clients import Sources

CONTENT = bytes(range(256)) * 1024


class Dropping(BaseHTTPRequestHandler):
    """Breaks off each answer after 100,000 bytes."""

    def log_message(self, *words):
        pass

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        self.server.tokens.append(self.headers.get("Authorization"))
        self.send_response(206 if start or self.path == "/part" else 200)
        if self.path in ("/tagged", "/shifted"):
            self.send_header("ETag", '"one"')
        if self.path == "/changing":
            self.send_header("ETag", '"later"' if start else '"first"')
        if start:
            self.send_header(
                "Content-Range", f"bytes {start * (self.path != '/shifted')}-{len(CONTENT) - 1}/{len(CONTENT)}"
            )
        self.send_header("Content-Length", str(len(CONTENT) - start))
        self.end_headers()
        self.wfile.write(CONTENT[start : start + 100_000])


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Dropping) as server:
        server.tokens = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_survives_dropped_connections_and_keeps_its_token(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login somebody password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    url, sha256 = f"http://127.0.0.1:{server.server_port}/a", hashlib.sha256(CONTENT).hexdigest()
    Sources().web.download(url, tmp_path / "a", sha256, {"Authorization": "Bearer mine"})
    assert (tmp_path / "a").read_bytes() == CONTENT
    assert set(server.tokens) == {"Bearer mine"}


def test_without_a_hash_only_parts_of_one_tagged_file_are_joined(server, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    web, address = Sources().web, f"http://127.0.0.1:{server.server_port}"
    assert web.download(address + "/tagged", tmp_path / "a", None) == hashlib.sha256(CONTENT).hexdigest()
    with pytest.raises(SourceError, match="broke off"):
        web.download(address + "/untagged", tmp_path / "a", None)
    with pytest.raises(SourceError, match="sent a part"):
        web.download(address + "/part", tmp_path / "a", None)


@pytest.mark.parametrize("path", ["/changing", "/shifted"])
def test_a_part_of_another_file_or_place_is_not_joined(server, tmp_path, monkeypatch, path):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with pytest.raises(SourceError):
        Sources().web.download(f"http://127.0.0.1:{server.server_port}{path}", tmp_path / "a", None)
