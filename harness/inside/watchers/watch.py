"""Hooks for every Python process of a rank, installed by a .pth file: stacks on demand, stray errors and more."""

from __future__ import annotations

import faulthandler
import os

from ..events import RANK_VARIABLE, RECORD_TESTS, WATCH_WARNINGS, read_request
from . import hooks
from .channel import Channel
from .missing_resources import MissingResources
from .uncaught_errors import UncaughtErrors

TYPE_CHECKING = False
if TYPE_CHECKING:
    pass

# A real-time signal, so that SIGUSR1 and SIGUSR2 stay the probe's own.
STACK_SIGNAL = 57


class Watch:
    def __init__(self, folder: str) -> None:
        self.channel = Channel(folder)
        self.strays = UncaughtErrors(self.channel)


_installed: list[Watch] = []


def install() -> Watch | None:
    folder = os.environ[RANK_VARIABLE]
    if not _installed and os.path.isdir(folder):
        _register(folder)
        # A forked child would otherwise write its stack into its parent's file.
        os.register_at_fork(after_in_child=lambda: _register(folder))
        watch = Watch(folder)
        _installed.append(watch)
        hooks.install()
        watch.strays.install()
        MissingResources(watch.channel).install()
        if os.path.exists(WATCH_WARNINGS):
            from . import warning_watch

            warning_watch.install(watch.channel)
        if os.path.exists(RECORD_TESTS):
            from . import test_results

            test_results.install(read_request()["tests"])
    return _installed[0] if _installed else None


def _register(folder: str) -> None:
    try:
        descriptor = os.open(f"{folder}/stacks/{os.getpid()}", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    except OSError:
        return
    faulthandler.enable(descriptor, all_threads=True)
    faulthandler.register(STACK_SIGNAL, descriptor, all_threads=True)
