import base64
import hashlib
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from harness.base.errors import InputError, SourceError
from harness.sources.clients import Sources
from harness.sources.registry import Registry

CONFIG = {"architecture": "amd64", "created": "2024-06-01", "config": {"Env": ["PYTHON_VERSION=3.12.4"]}}
LOGIN = base64.b64encode(b"ann:secret").decode()


class RegistryHandler(BaseHTTPRequestHandler):
    """Sends the answers of a `FakeRegistry`."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        status, body = self.server.answer(self.path, self.headers.get("Authorization"))
        self.send_response(status)
        self.send_header("WWW-Authenticate", f'Bearer realm="http://{self.server.host}/token",service="test"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET


class FakeRegistry(HTTPServer):
    """Serves images at /v2/python, but not at /v2/library/python, to clients that have fetched a token."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RegistryHandler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.content = {}
        self.logins = []
        self.paths = []

    def answer(self, path, authorization):
        self.paths.append(path)
        if path == "/token?service=test":
            self.logins.append(authorization)
            return 200, b'{"token": "granted"}'
        if authorization != "Bearer granted":
            return 401, b""
        reference = path.rpartition("/")[2]
        if path.startswith("/v2/python/") and reference in self.content:
            return 200, self.content[reference]
        return 404, b""

    def add(self, content):
        if not isinstance(content, bytes):
            content = json.dumps(content).encode()
        digest = "sha256:" + hashlib.sha256(content).hexdigest()
        self.content[digest] = content
        return {"digest": digest, "size": len(content)}

    def push(self, tag="3.12-slim", **config):
        """Add an image for amd64 with two layers, and return the digest of its index."""
        manifest = {"config": self.add(CONFIG | config), "layers": [self.add(b"bottom"), self.add(b"top")]}
        other_platform = {"digest": "missing", "platform": {"os": "windows", "architecture": "amd64"}}
        our_platform = self.add(manifest) | {"platform": {"os": "linux", "architecture": "amd64"}}
        digest = self.add({"manifests": [other_platform, our_platform]})["digest"]
        self.content[tag] = self.content[digest]
        return digest


@pytest.fixture
def server(desk, monkeypatch):
    monkeypatch.setenv("DOCKER_CONFIG", str(desk.write("docker/config.json", "{}").parent))
    monkeypatch.setenv("HOME", str(desk.folder))
    with FakeRegistry() as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def registry(server):
    return Registry(server.host, Sources().web)


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("mirror.invalid/proxy", "https://mirror.invalid"),
        ("localhost.invalid", "https://localhost.invalid"),
        ("ann:secret@localhost:5000", "http://localhost:5000"),
    ],
)
def test_only_a_registry_on_loopback_goes_without_tls(address, url):
    assert Registry(address, Sources().web).url == url


def test_an_address_that_is_no_host_is_refused():
    with pytest.raises(InputError, match="REPRO_REGISTRY"):
        Registry("ftp://mirror.invalid", Sources().web)


def test_a_tag_is_resolved_to_a_digest_and_a_full_version(server, registry):
    digest = server.push()
    base = registry.current("3.12", "x86_64")
    assert (base.digest, base.python, base.size, base.prerelease) == (digest, "3.12.4", 9, "")
    assert registry.repository == f"{server.host}/python"


def test_a_prerelease_keeps_its_suffix(server, registry):
    server.push("3.15.0rc1-slim", config={"Env": ["PYTHON_VERSION=3.15.0rc1"]})
    base = registry.current("3.15.0rc1", "x86_64")
    assert (base.python, base.prerelease) == ("3.15.0", "rc1")


def test_an_image_without_a_version_or_a_real_date_counts_as_recent(server, registry):
    server.push(config=None, created="1970-01-01")
    assert registry.current("3.12", "x86_64").python == "3.12.99"


def test_layers_are_pulled_in_order_without_asking_for_a_manifest_again(server, registry, tmp_path):
    server.push()
    base = registry.current("3.12", "x86_64")
    server.paths.clear()
    assert [path.read_bytes() for path in registry.pull(base, tmp_path)] == [b"bottom", b"top"]
    assert not any("/manifests/" in path for path in server.paths)


@pytest.mark.parametrize("content", [CONFIG, b"top"], ids=["configuration", "layer"])
def test_content_with_the_wrong_hash_is_refused(server, registry, tmp_path, content):
    server.push()
    server.content[server.add(content)["digest"]] = b"{}"
    with pytest.raises(SourceError, match="wrong hash"):
        registry.pull(registry.current("3.12", "x86_64"), tmp_path)


@pytest.mark.parametrize(
    ("image", "arch", "message"),
    [
        ({"tag": "3.11-slim"}, "x86_64", "does not have python 3.12-slim"),
        ({}, "aarch64", "has no python:3.12-slim for aarch64"),
        ({"created": "2023-06-12T00:00:00Z"}, "x86_64", "glibc is too old"),
        ({"config": "not a mapping"}, "x86_64", "does not answer as a registry does"),
    ],
)
def test_an_image_that_cannot_be_used_is_refused(server, registry, image, arch, message):
    server.push(**image)
    with pytest.raises(SourceError, match=message):
        registry.current("3.12", arch)


def test_credentials_in_the_address_are_used_to_get_the_token(server):
    server.push()
    Registry(f"ann:secret@{server.host}", Sources().web).current("3.12", "x86_64")
    assert server.logins == [f"Basic {LOGIN}"]


def test_docker_login_is_used_to_get_the_token(server, registry, desk):
    desk.write("docker/config.json", json.dumps({"auths": {server.host: {"auth": LOGIN}}}))
    server.push()
    registry.current("3.12", "x86_64")
    assert server.logins == [f"Basic {LOGIN}"]
