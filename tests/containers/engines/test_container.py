import socket
import threading

import pytest

from harness.base.errors import MachineError, Stopped
from harness.base.host.threads import Stop
from harness.containers.engines.attachment import Attachment
from harness.containers.engines.container import STDERR, STDOUT, Container, NoReply


class ScriptedStream:
    def __init__(self, *frames):
        self._frames = frames

    def send(self, data):
        pass

    def frames(self):
        return iter(self._frames)


class SilentStream(ScriptedStream):
    def __init__(self):
        super().__init__()
        self._disconnected = threading.Event()

    def frames(self):
        self._disconnected.wait(60)
        yield from ()

    def disconnect(self):
        self._disconnected.set()


def container_printing(*frames, **options):
    return Container(ScriptedStream(*frames), Stop(), "id", **options)


def test_an_answer_is_joined_from_its_pieces_without_stderr():
    container = container_printing((STDOUT, b"an"), (STDERR, b"noise\n"), (STDOUT, b"swer\n"))
    assert container.ask([], 60) == b"answer\n"
    assert not container.is_ready


def test_a_container_that_says_ready_takes_another_request():
    container = container_printing((STDOUT, b"first\nready\nsec"), (STDOUT, b"ond\nready\n"))
    assert [container.ask([], 60), container.ask([], 60)] == [b"first\n", b"second\n"]
    assert container.is_ready


def test_half_a_line_is_no_answer_and_stderr_gives_the_cause():
    with pytest.raises(NoReply, match=r"without a report: it crashed$"):
        container_printing((STDOUT, b"half"), (STDERR, b"it crashed\n")).ask([], 60)


def test_lack_of_memory_is_named_as_the_cause():
    with pytest.raises(NoReply, match=r"raise limits\.memory"):
        container_printing((STDERR, b"Killed"), was_out_of_memory=lambda: True).ask([], 60)


def test_an_endless_line_is_cut_off(monkeypatch):
    monkeypatch.setattr("harness.containers.engines.container._MOST_LINE_BYTES", 5)
    with pytest.raises(MachineError, match="was cut off"):
        container_printing((STDOUT, b"123456"), (STDOUT, b"\n")).ask([], 60)


def test_a_silent_container_is_given_up_on():
    with pytest.raises(MachineError, match="gave no answer in 0 s"):
        Container(SilentStream(), Stop(), "id").ask([], 0)


def test_an_interruption_is_not_blamed_on_the_container():
    stop = Stop()
    stop.set()
    with pytest.raises(Stopped):
        Container(ScriptedStream(), stop, "id").ask([], 60)


def test_dockers_frames_are_split_by_channel_and_half_a_header_ends_them():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(b"\1\0\0\0\0\0\0\3out" + b"\2\0\0\0\0\0\0\2er" + b"\1\0\0")
        theirs.shutdown(socket.SHUT_WR)
        assert list(Attachment(ours).frames()) == [(STDOUT, b"out"), (STDERR, b"er")]


def test_a_request_to_a_container_that_has_ended_gets_no_reply():
    ours, theirs = socket.socketpair()
    theirs.close()
    with ours, pytest.raises(NoReply):
        Container(Attachment(ours), Stop(), "id").ask([b"request\n"], 60)
