"""Which failed look-ups are reported. The modules are made up, so nothing touches the network."""

import errno
import socket
from contextlib import suppress
from types import SimpleNamespace

import pytest

from harness.inside.watchers.missing_resources import MissingResources


def failing_with(error):
    def fail(*_):
        raise error

    return fail


@pytest.fixture
def reported(watcher_channel, patches, received):
    MissingResources(watcher_channel).install()
    return lambda: [tuple(resource.values()) for _, resource in received()]


@pytest.fixture
def watched_socket_module(reported, patches):
    def build(error):
        client = type("socket", (), {"connect": failing_with(error), "connect_ex": lambda *_: error.errno})
        constants = {name: value for name, value in vars(socket).items() if name.isupper()}
        module = SimpleNamespace(**constants, gaierror=socket.gaierror, getaddrinfo=failing_with(error), socket=client)
        patches["socket"](module)
        return module

    return build


def test_a_failed_lookup_is_reported_and_so_is_its_first_retry(watched_socket_module, reported):
    module = watched_socket_module(socket.gaierror(socket.EAI_AGAIN, ""))
    for _ in range(3):
        with pytest.raises(socket.gaierror):
            module.getaddrinfo(b"a.invalid", 80)
    assert reported() == [("network", "a.invalid", False), ("network", "a.invalid", True)]


@pytest.mark.parametrize(
    ("error_number", "arguments"),
    [
        pytest.param(socket.EAI_SERVICE, ("a.invalid", "nonsense"), id="wrong usage"),
        pytest.param(socket.EAI_NONAME, ("a.invalid", 0, 0, 0, 0, socket.AI_NUMERICHOST), id="a test for an address"),
        pytest.param(socket.EAI_NONAME, ("datasets-server.127.0.0.1", 80), id="the optional dataset viewer"),
    ],
)
def test_a_lookup_that_needs_no_network_is_not_reported(watched_socket_module, reported, error_number, arguments):
    module = watched_socket_module(socket.gaierror(error_number, ""))
    with pytest.raises(socket.gaierror):
        module.getaddrinfo(*arguments)
    assert reported() == []


@pytest.mark.parametrize("method", ["connect", "connect_ex"])
@pytest.mark.parametrize(
    ("socket_type", "address", "error_number", "expected"),
    [
        (socket.SOCK_STREAM, ("192.0.2.1", 80), errno.ENETUNREACH, [("network", "192.0.2.1", False)]),
        (socket.SOCK_STREAM, ("127.0.0.1", 5432), errno.ECONNREFUSED, [("port", "5432", False)]),
        (socket.SOCK_STREAM, ("::1", 80), errno.EADDRNOTAVAIL, []),
        (socket.SOCK_STREAM, "a-unix-socket", errno.ECONNREFUSED, []),
        (socket.SOCK_DGRAM, ("192.0.2.1", 80), errno.ENETUNREACH, []),
    ],
)
def test_only_a_failed_tcp_connection_is_reported(
    watched_socket_module, reported, method, socket_type, address, error_number, expected
):
    client = watched_socket_module(OSError(error_number, "")).socket()
    client.type = socket_type
    with suppress(OSError):
        getattr(client, method)(address)
    assert reported() == expected


def test_only_a_program_that_is_not_found_is_reported(reported, patches):
    shutil = SimpleNamespace(which={"sh": "/bin/sh"}.get)
    patches["shutil"](shutil)
    shutil.which("sh")
    shutil.which("ffmpeg")
    assert reported() == [("program", "ffmpeg", False)]
