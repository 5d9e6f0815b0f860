"""The input server, on a loopback port of its own. It never forwards a request."""

import http.client
import threading

import pytest

from harness.inside.servers import input_server, run_servers

FETCHED = {"path": "rows.csv", "size": 10, "oid": None, "sha256": "digits"}
UNFETCHED = {"path": "large.bin", "size": 99, "oid": "1" * 40, "sha256": None}
URL = "http://data.invalid/my%20rows.csv"
INPUTS = {
    "repos": [{"name": "org/model", "revision": None, "commit": "c", "files": [UNFETCHED], "card": {}, "key": "key"}],
    "urls": [{"url": URL, "type": "text/csv", "files": [FETCHED]}],
    "hosts": ["data.invalid"],
    "hub_host": "hub.invalid",
}


@pytest.fixture
def ask(tmp_path, monkeypatch):
    (tmp_path / "digits").write_text("0123456789")
    monkeypatch.setattr(input_server, "INPUTS", str(tmp_path))
    for module in (input_server, run_servers):
        monkeypatch.setattr(module, "MISSED", str(tmp_path / "missed"))
        monkeypatch.setattr(module, "UNSERVED", str(tmp_path / "unserved"))

    with input_server._Server(INPUTS, ("127.0.0.1", 0), origin=None) as server:

        def send(method, target, **headers):
            threading.Thread(target=server.handle_request, daemon=True).start()
            connection = http.client.HTTPConnection("127.0.0.1", server.server_port, timeout=60)
            connection.request(method, target, headers=headers)
            response = connection.getresponse()
            response.body = response.read()
            connection.close()
            return response

        yield send


def logged(key):
    return run_servers.RunServers().describe()[key]


@pytest.mark.parametrize(
    ("header", "status", "content_range", "body"),
    [
        ("", 200, None, b"0123456789"),
        ("bytes=-", 200, None, b"0123456789"),
        ("bytes=2-4", 206, "bytes 2-4/10", b"234"),
        ("bytes=8-", 206, "bytes 8-9/10", b"89"),
        ("bytes=8-99", 206, "bytes 8-9/10", b"89"),
        ("bytes=-3", 206, "bytes 7-9/10", b"789"),
        ("bytes=10-", 416, "bytes */10", b""),
    ],
)
def test_a_range_of_a_file_is_served(ask, header, status, content_range, body):
    response = ask("GET", URL, Range=header)
    assert (response.status, response.headers["Content-Range"], response.body) == (status, content_range, body)


def test_a_url_matches_with_its_default_port_and_other_quoting(ask):
    assert ask("GET", "http://data.invalid:80/my%20r%6Fws.csv").status == 200


@pytest.mark.parametrize(("method", "status", "missed"), [("HEAD", 200, []), ("GET", 503, ["key/large.bin"])])
def test_a_file_is_fetched_only_when_its_content_is_needed(ask, method, status, missed):
    assert ask(method, "/org/model/resolve/main/large.bin").status == status
    assert logged("missed") == missed


@pytest.mark.parametrize(
    ("method", "target", "unserved"),
    [
        ("GET", "http://other.invalid/a", "url: http://other.invalid/a"),
        ("POST", URL, f"url: {URL}"),
        ("CONNECT", "other.invalid:443", "other.invalid"),
    ],
)
def test_what_is_not_an_input_is_refused_and_logged(ask, method, target, unserved):
    assert ask(method, target).status == 403
    assert logged("unserved") == [unserved]


def test_the_optional_dataset_viewer_is_not_logged_as_missing(ask):
    assert ask("GET", "http://datasets-server.127.0.0.1/info").status == 404
    assert logged("unserved") == []
