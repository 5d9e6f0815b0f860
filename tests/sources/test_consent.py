from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import unquote

import pytest

from harness.base.errors import InputError, SourceError
from harness.sources.clients import Sources
from harness.sources.consent import Consent, get_untrusted


class RedirectingHandler(BaseHTTPRequestHandler):
    """Redirects /to/X to X, and /loop to itself."""

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append((self.path, self.headers.get("Authorization")))
        self.send_response(200 if self.path == "/file" else 302)
        self.send_header("Location", unquote(self.path.removeprefix("/to/")))
        self.end_headers()


@pytest.fixture
def server(desk):
    with HTTPServer(("127.0.0.1", 0), RedirectingHandler) as server:
        server.requests = []
        server.host = f"127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def fetch(url, permit=lambda url: {}, web=None):
    with get_untrusted(web or Sources().web, url, permit, {}) as response:
        return response.status_code


@pytest.mark.parametrize("flag", ["Files.invalid", "files.invalid:8000", "https://files.invalid:8000/any/path"])
def test_a_host_may_be_allowed_by_its_name_or_a_url(flag):
    Consent([flag]).check("https://files.invalid:8000/a", "the input")


@pytest.mark.parametrize(
    ("flag", "url"),
    [
        ("files.invalid", "https://sub.files.invalid/a"),
        ("files.invalid", "https://files.invalid@other.invalid/a"),
        ("files.invalid:8000", "https://files.invalid:9000/a"),
        ("files.invalid", "ssh://files.invalid/a"),
    ],
)
def test_any_other_host_port_or_protocol_is_refused(flag, url):
    with pytest.raises(InputError, match="add --fetch"):
        Consent([flag]).check(url, "the input")


def test_a_redirect_is_not_followed_unless_it_is_permitted(server):
    def permit(url):
        if url == f"http://{server.host}/file":
            raise InputError("refused")
        return {}

    with pytest.raises(InputError, match="refused"):
        fetch(f"http://{server.host}/to//file", permit)
    assert server.requests == [("/to//file", None)]


def test_the_users_credentials_are_never_sent(server, desk, monkeypatch):
    monkeypatch.setenv("NETRC", str(desk.write("netrc", "machine 127.0.0.1 login ann password secret")))
    web = Sources().web
    web.remember_credentials(f"http://ann:secret@{server.host}")
    assert fetch(f"http://{server.host}/to//file", web=web) == 200
    assert server.requests == [("/to//file", None), ("/file", None)]


def test_a_redirect_to_an_address_with_a_user_is_refused(server):
    with pytest.raises(SourceError, match="with a user name"):
        fetch(f"http://{server.host}/to/http://ann@{server.host}/file")
    assert len(server.requests) == 1


def test_a_loop_of_redirects_ends(server):
    with pytest.raises(SourceError, match="redirects"):
        fetch(f"http://{server.host}/loop")
    assert len(server.requests) == 10
