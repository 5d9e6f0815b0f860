"""Install the watchers, and let the supervisor ask for stacks. A .pth file calls this in every process of a rank."""

from __future__ import annotations

import faulthandler
import os

from ..events import RANK_VARIABLE, RECORD_TESTS, WATCH_WARNINGS, read_request
from . import torch_hooks
from .channel import Channel
from .missing_resources import MissingResources
from .uncaught_errors import UncaughtErrors

# A real-time signal, so that the probe can still use SIGUSR1 and SIGUSR2.
STACK_SIGNAL = 57


class Watchers:
    """The parts of this process's watchers that the probe's runner uses too."""

    def __init__(self, folder: str) -> None:
        self.channel = Channel(folder)
        self.uncaught_errors = UncaughtErrors(self.channel)
        self._folder = folder
        self.is_paused = False
        """True while a fork server is being made, and in that server. It is no process of the rank."""

    def enable_stack_dumps(self) -> None:
        """Write this process's stacks to a file when it crashes, and when it gets STACK_SIGNAL."""
        if self.is_paused:
            return
        try:
            path = f"{self._folder}/stacks/{os.getpid()}"
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError:
            return
        faulthandler.enable(descriptor, all_threads=True)
        faulthandler.register(STACK_SIGNAL, descriptor, all_threads=True)

    def move_to(self, folder: str) -> None:
        """Watch a process that a fork server has made, for the rank with this folder."""
        self._folder = folder
        self.channel.move_to(folder)
        self.enable_stack_dumps()


_installed: Watchers | None = None


def install(folder: str = "") -> Watchers | None:
    """Install the watchers once, and return them. Return None if the rank's folder does not exist."""
    global _installed
    folder = folder or os.environ[RANK_VARIABLE]
    if _installed or not os.path.isdir(folder):
        return _installed

    _installed = Watchers(folder)
    _installed.enable_stack_dumps()
    # A forked child would otherwise write its stack into its parent's file.
    os.register_at_fork(after_in_child=_installed.enable_stack_dumps)
    _installed.uncaught_errors.install()
    MissingResources(_installed.channel).install()
    torch_hooks.install()
    if os.path.exists(WATCH_WARNINGS):
        from . import warning_watch

        warning_watch.install(_installed.channel)
    if os.path.exists(RECORD_TESTS):
        from . import test_results

        test_results.install(read_request()["tests"])
    return _installed
