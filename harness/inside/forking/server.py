"""A fork server: a copy of a process that has done its imports, and forks a new rank or launcher on request.

    server ─ waiter ─ new rank

The waiter does what a shim does for a rank that starts normally: it reports the rank's process id, and how it exited.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import sys

from ..events import RANK_VARIABLE
from ..processes import become_rank, report_exit
from . import registry
from .registry import ServerInfo

# Above every descriptor that a run may have open.
_DESCRIPTOR_LIMIT = 4096


class Forked(BaseException):
    """Raised in a process that a server has just forked. It unwinds the stack of the run that left the server."""

    def __init__(self, environment: dict[str, str], server: ServerInfo) -> None:
        self.environment = environment
        self.server = server

    @property
    def folder(self) -> str:
        """The folder for the events of the new rank or launcher."""
        return self.environment.get(RANK_VARIABLE, registry.LAUNCHER_FOLDER)


def ask(server: ServerInfo, folder: str, environment: dict[str, str]) -> bool:
    """Ask a server to fork the rank or launcher that has this folder. Return False if it cannot."""
    if not server.fits(environment):
        return False
    registry.save(folder + "/environment", environment)
    try:
        pipe = os.open(server.pipe, os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    os.write(pipe, folder.encode() + b"\n")
    os.close(pipe)
    return True


def _fork_quietly() -> int:
    """Fork without Python's warning about native threads, which the probe must not see."""
    filters = getattr(sys.modules.get("warnings"), "filters", [])
    filters.insert(0, ("ignore", None, DeprecationWarning, None, 0))
    try:
        return os.fork()
    finally:
        del filters[0]


def start(info: ServerInfo) -> bool:
    """Leave a copy of this process behind as a server. Return False if the process has threads that a copy would lack.

    In each process that the server forks later, this call raises `Forked`.
    """
    decision_reader, decision_writer = os.pipe()
    child = _fork_quietly()
    if child == 0:
        os.close(decision_writer)
        _detach_and_serve(info, decision_reader)
    os.close(decision_reader)
    # Threads are counted after the fork, since a library such as OpenBLAS stops its own for one, and restarts them.
    is_single_threaded = len(os.listdir("/proc/self/task")) == 1
    if is_single_threaded:
        os.write(decision_writer, b"y")
    os.close(decision_writer)
    os.waitpid(child, 0)
    return is_single_threaded


def _detach_and_serve(info: ServerInfo, decision_reader: int) -> None:
    """Become a process that is not the probe's child, and holds none of its files. Only `Forked` leaves this call."""
    try:
        if os.read(decision_reader, 1):
            os.setsid()
            _fork_server(info)
    except Forked:
        raise
    except BaseException:
        pass
    os._exit(0)


def _fork_server(info: ServerInfo) -> None:
    """Fork the server, and return once it is registered."""
    ready_reader, ready_writer = os.pipe()
    if os.fork():
        os.close(ready_writer)
        os.read(ready_reader, 1)
        return
    info.pid = os.getpid()
    os.mkdir(info.folder)
    os.mkfifo(info.pipe)
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    # It is opened for writing too, so that we never read an end of file.
    requests = os.open(info.pipe, os.O_RDWR)
    registry.save(info.info_file, vars(info))
    os.closerange(3, requests)
    os.closerange(requests + 1, _DESCRIPTOR_LIMIT)
    _serve(info, requests)


def _serve(info: ServerInfo, requests: int) -> None:
    # With this signal ignored, the kernel reaps the waiters.
    child_handler = _signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)
    while True:
        for folder in os.read(requests, 4096).decode().split():
            if os.fork() == 0:
                os.close(requests)
                _signal.signal(_signal.SIGCHLD, child_handler or _signal.SIG_DFL)
                _fork_and_wait(info, folder)


def _fork_and_wait(info: ServerInfo, folder: str) -> None:
    """As the waiter, fork the new rank or launcher, and exit when it has."""
    os.setsid()
    child = os.fork()
    if child == 0:
        become_rank(folder)
        raise Forked(registry.load(folder + "/environment"), info)
    report_exit(child, folder)
    os._exit(0)
