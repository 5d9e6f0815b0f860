import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.lab import closed_port

from harness.base.errors import InputError, SourceError, Unreachable
from harness.sources.clients import Sources

CONTENT = bytes(range(256)) * 1024


class DroppingHandler(BaseHTTPRequestHandler):
    """Breaks off each response after 100,000 bytes.

    /tagged has an ETag. /changing has another ETag for each later part. /shifted says that each part starts at 0.
    /part sends a part even when asked for everything.
    """

    def log_message(self, *_):
        pass

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        self.server.tokens.append(self.headers.get("Authorization"))
        is_partial = start > 0 or self.path == "/part"
        self.send_response(206 if is_partial else 200)
        if self.path in ("/tagged", "/shifted"):
            self.send_header("ETag", '"one"')
        if self.path == "/changing":
            self.send_header("ETag", '"later"' if start else '"first"')
        if start:
            stated_start = 0 if self.path == "/shifted" else start
            self.send_header("Content-Range", f"bytes {stated_start}-{len(CONTENT) - 1}/{len(CONTENT)}")
        self.send_header("Content-Length", str(len(CONTENT) - start))
        self.end_headers()
        self.wfile.write(CONTENT[start : start + 100_000])


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), DroppingHandler) as server:
        server.tokens = []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_survives_dropped_connections_and_keeps_its_token(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login somebody password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    url = f"http://127.0.0.1:{server.server_port}/a"
    sha256 = hashlib.sha256(CONTENT).hexdigest()
    Sources().web.download(url, tmp_path / "a", sha256, {"Authorization": "Bearer mine"})
    assert (tmp_path / "a").read_bytes() == CONTENT
    assert set(server.tokens) == {"Bearer mine"}


def test_without_a_hash_only_parts_of_one_tagged_file_are_joined(server, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    web = Sources().web
    address = f"http://127.0.0.1:{server.server_port}"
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


@pytest.mark.parametrize("setting", ["0", "1.5", "soon"])
def test_a_timeout_that_is_no_whole_number_of_seconds_is_refused(monkeypatch, setting):
    monkeypatch.setenv("REPRO_TIMEOUT", setting)
    with pytest.raises(InputError, match="REPRO_TIMEOUT"):
        Sources()


def test_an_error_names_the_host_but_no_path_or_password(desk):
    host = f"127.0.0.1:{closed_port()}"
    with pytest.raises(Unreachable) as caught:
        Sources().web.request(f"http://ann:secret@{host}/token")
    assert str(caught.value) == f"{host} cannot be reached"


def test_credentials_go_only_to_the_port_that_they_were_given_for(desk, server, index):
    web = Sources().web
    web.remember_credentials(index.url.replace("://", "://ann:secret@"))
    web.request(f"http://127.0.0.1:{server.server_port}/a", stream=True).close()
    assert server.tokens == [None]


def test_tools_get_the_network_settings_but_not_the_users_other_options(desk, monkeypatch):
    monkeypatch.setenv("PIP_PROXY", "proxy.invalid:3128")
    monkeypatch.setenv("PIP_TRUSTED_HOST", "index.invalid")
    monkeypatch.setenv("UV_PRERELEASE", "allow")
    env = Sources().web.environment()
    assert (env["HTTPS_PROXY"], env["UV_INSECURE_HOST"]) == ("http://proxy.invalid:3128", "index.invalid")
    assert not env.keys() & {"UV_PRERELEASE", "PIP_INDEX_URL"}
